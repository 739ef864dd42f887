/* A file's space on the disk, copies, and aligned memory. */
#include "../files/sandbox.h"

#include <string.h>

enum { PAGE = BERTH_FILE_ALIGNMENT };

static struct op op;

static berth_handle *file_with_traffic(berth_port *port, const char *name, size_t size)
{
    berth_handle *file = file_open(port, at(name), READ_WRITE | BERTH_FILE_CREATE);
    void *data = traffic_make(size + 1, 0);
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), data, size, 0));
    free(data);
    return file;
}

static char *read_range(berth_handle *file, uint64_t offset, size_t size)
{
    char *data = zeros(size);
    memset(data, 1, size);
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(file, op_ticket(&op), data, size, offset)).bytes, size);
    return data;
}

static void check_zeros(berth_handle *file, uint64_t offset, size_t size)
{
    char *data = read_range(file, offset, size);
    CHECK(!data[0] && memcmp(data, data + 1, size - 1) == 0);
    free(data);
}

static void check_copied(berth_handle *file, uint64_t offset, size_t size, uint64_t from_offset)
{
    char *data = read_range(file, offset, size);
    traffic_check(data, size, from_offset);
    free(data);
}

static berth_handle *open_unbuffered(berth_port *port, const char *name)
{
    berth_completion opening = file_try_open(port, at(name), READ_WRITE | BERTH_FILE_UNBUFFERED);
    if (opening.status == BERTH_NOT_SUPPORTED)
        sandbox_skip("the file system has no unbuffered files");
    CHECK_OK(opening.status);
    return opening.opened;
}

TEST_IN_SANDBOX(storage, reserving_grows_a_file_and_changes_no_data)
{
    berth_handle *file = file_with_traffic(port, "file", 1000);
    if (AWAIT(&op, berth_file_reserve(file, op_ticket(&op), 0, 10)).status == BERTH_NOT_SUPPORTED) {
        close_and_wait(file);
        sandbox_skip("the file system cannot promise space");
    }
    CHECK_OK(op.result.status);
    CHECK_EQ(file_size(file), 1000);
    AWAIT_OK(&op, berth_file_reserve(file, op_ticket(&op), 500, MIB));
    CHECK_EQ(file_size(file), MIB + 500);
    file_check(file, 1000, 0);
    check_zeros(file, 1000, MIB - 500);
}

TEST_IN_SANDBOX(storage, hole_reads_as_zeros_and_keeps_the_size)
{
    berth_handle *file = file_with_traffic(port, "file", MIB);
    AWAIT(&op, berth_file_punch_hole(file, op_ticket(&op), 100, MIB / 2));
    if (op.result.status == BERTH_NOT_SUPPORTED) {
        file_check(file, MIB, 0);
        close_and_wait(file);
        sandbox_skip("the file system has no holes");
    }
    CHECK_OK(op.result.status);
    AWAIT_OK(&op, berth_file_punch_hole(file, op_ticket(&op), MIB - 1, MIB));
    CHECK_EQ(file_size(file), MIB);
    file_check(file, 100, 0);
    check_zeros(file, 100, MIB / 2);
    file_check(file, MIB / 2 - 101, MIB / 2 + 100);
    check_zeros(file, MIB - 1, 1);
}

TEST_IN_SANDBOX(storage, zeroing_is_like_writing_zeros)
{
    berth_handle *file = file_with_traffic(port, "file", 3 * MIB);
    CHECK_EQ(AWAIT_OK(&op, berth_file_zero(file, op_ticket(&op), 7, 2 * MIB + 1)).bytes,
             2 * MIB + 1);
    AWAIT_OK(&op, berth_file_zero(file, op_ticket(&op), 3 * MIB - 5, 10));
    AWAIT_OK(&op, berth_file_zero(file, op_ticket(&op), 9 * MIB, 0));
    CHECK_EQ(file_size(file), 3 * MIB + 5);
    file_check(file, 7, 0);
    check_zeros(file, 7, 2 * MIB + 1);
    file_check(file, MIB - 13, 2 * MIB + 8);
    check_zeros(file, 3 * MIB - 5, 10);

    berth_handle *unbuffered = open_unbuffered(port, "file");
    size_t unit = berth_file_alignment(unbuffered);
    CHECK_INVALID(berth_file_zero(unbuffered, op_ticket(&op), unit, unit / 2));
    AWAIT_OK(&op, berth_file_zero(unbuffered, op_ticket(&op), 2 * MIB + PAGE, unit));
    check_zeros(file, 2 * MIB + PAGE, unit);
    file_check(file, 10, 2 * MIB + PAGE + unit);
}

TEST_IN_SANDBOX(storage, range_is_copied_up_to_the_end_of_its_source)
{
    enum { SIZE = 3 * MIB + 9 };
    berth_handle *from = file_with_traffic(port, "from", SIZE),
                 *to = file_with_traffic(port, "to", 100);
    AWAIT_OK(&op, berth_file_copy_range(to, op_ticket(&op), 50, from, 3, GIB));
    CHECK(op.result.bytes == SIZE - 3 && op.result.handle == to);
    CHECK_EQ(file_size(to), SIZE + 47);
    file_check(to, 50, 0);
    check_copied(to, 50, SIZE - 3, 3);
    AWAIT_STATUS(&op, berth_file_copy_range(to, op_ticket(&op), 0, from, SIZE, 1),
                 BERTH_END_OF_STREAM);

    berth_handle *same = file_open(port, at("from"), READ_WRITE);
    AWAIT_STATUS(&op, berth_file_copy_range(same, op_ticket(&op), 99, from, 0, 100),
                 BERTH_INVALID_ARGUMENT);
    file_check(from, SIZE, 0);
    AWAIT_OK(&op, berth_file_copy_range(from, op_ticket(&op), 100, from, 0, 100));
    check_copied(from, 100, 100, 0);

    struct op close = {0};
    CHECK_OK(berth_file_copy_range(to, op_ticket(&op), 0, same, 200, GIB));
    AWAIT_OK(&close, berth_close(same, op_ticket(&close)));
    CHECK_EQ(op_await(&op).bytes, SIZE - 200);
    check_copied(to, 0, SIZE - 200, 200);
}

TEST_IN_SANDBOX(storage, range_is_copied_from_and_to_unbuffered_files)
{
    berth_handle *plain = file_with_traffic(port, "plain", 0);
    close_and_wait(file_with_traffic(port, "odd", 2 * PAGE + 10));
    berth_handle *check = file_with_traffic(port, "empty", 0);
    berth_handle *odd = open_unbuffered(port, "odd"), *empty = open_unbuffered(port, "empty");
    CHECK_EQ(AWAIT_OK(&op, berth_file_copy_range(plain, op_ticket(&op), 0, odd, 0, MIB)).bytes,
             2 * PAGE + 10);
    file_check(plain, 2 * PAGE + 10, 0);
    AWAIT_STATUS(&op, berth_file_copy_range(empty, op_ticket(&op), 0, odd, 0, MIB),
                 BERTH_INVALID_ARGUMENT);
    CHECK_EQ(file_size(empty), 0);
    CHECK_INVALID(berth_file_copy_range(empty, op_ticket(&op), 0, plain, 1, PAGE));
    AWAIT_OK(&op, berth_file_copy_range(empty, op_ticket(&op), 0, plain, 0, 2 * PAGE));
    file_check(check, 2 * PAGE, 0);
}

static berth_completion copy(berth_port *port, const char *from, const char *to)
{
    return AWAIT(&op, berth_file_copy(port, op_ticket(&op), NULL, at(from), at(to)));
}

TEST_IN_SANDBOX(storage, file_is_copied_with_its_mode_and_replaces_nothing)
{
    berth_handle *from = file_with_traffic(port, ODD_NAME, MIB + 1);
    AWAIT_OK(&op, berth_file_write(from, op_ticket(&op), "x", 1, 5 * MIB));
    AWAIT_OK(&op, berth_file_truncate(from, op_ticket(&op), 7 * MIB));
    close_and_wait(from);
    AWAIT_OK(&op, berth_file_set_mode(port, op_ticket(&op), NULL, at(ODD_NAME), 0750));
    CHECK_OK(copy(port, ODD_NAME, "copy").status);
    CHECK_EQ(op.result.bytes, 7 * MIB);
    berth_handle *made = file_open(port, at("copy"), BERTH_FILE_READ);
    file_check(made, MIB + 1, 0);
    check_zeros(made, MIB + 1, 4 * MIB - 1);
    char *mark = read_range(made, 5 * MIB, 1);
    CHECK_EQ(*mark, 'x');
    free(mark);
    check_zeros(made, 5 * MIB + 1, 2 * MIB - 1);
    CHECK_EQ(info_at("copy", 0).mode, info_at(ODD_NAME, 0).mode);

    make_file("empty", 0);
    make_directory("folder");
    CHECK_STATUS(copy(port, "empty", "copy").status, BERTH_EXISTS);
    CHECK_STATUS(copy(port, "copy", "copy").status, BERTH_EXISTS);
    CHECK_STATUS(copy(port, "copy", "folder").status, BERTH_EXISTS);
    CHECK_EQ(file_size(made), 7 * MIB);
    CHECK_STATUS(copy(port, "absent", "new").status, BERTH_NOT_FOUND);
    CHECK_STATUS(copy(port, "folder", "new").status, BERTH_IS_DIRECTORY);
    CHECK(copy(port, "empty", "new").status == BERTH_OK && op.result.bytes == 0);
}

TEST_IN_SANDBOX(storage, cancelled_copy_leaves_a_whole_file_or_none)
{
    close_and_wait(file_with_traffic(port, "from", 8 * MIB));
    for (size_t i = 0; i < 20; i++) {
        const char *name = numbered("copy", i);
        CHECK_OK(berth_file_copy(port, op_ticket(&op), NULL, at("from"), at(name)));
        sleep_ms((unsigned)i % 2);
        op_cancel(&op);
        if (op_await(&op).status == BERTH_CANCELLED)
            CHECK_STATUS(file_try_open(port, at(name), BERTH_FILE_READ).status, BERTH_NOT_FOUND);
        else
            CHECK(op.result.status == BERTH_OK && info_at(name, 0).size == 8 * MIB);
    }
}

TEST_IN_SANDBOX(storage, space_is_that_of_the_file_system)
{
    make_file("file", 1);
    berth_space_info folder = {0}, file = {0};
    AWAIT_OK(&op, berth_file_space(port, op_ticket(&op), NULL, at(""), &folder));
    CHECK_EQ(op.result.bytes, folder.available);
    CHECK(folder.available && folder.available <= folder.free && folder.free <= folder.total);
    AWAIT_OK(&op, berth_file_space(port, op_ticket(&op), NULL, at("file"), &file));
    CHECK_EQ(file.total, folder.total);
    AWAIT_STATUS(&op, berth_file_space(port, op_ticket(&op), NULL, at("absent"), &file),
                 BERTH_NOT_FOUND);
}

TEST_IN_SANDBOX(storage, bad_arguments_and_missing_access_are_refused)
{
    berth_handle *file = file_with_traffic(port, "file", 10), *group = group_open(port);
    berth_handle *reader = file_open(port, at("file"), BERTH_FILE_READ | BERTH_FILE_DEVICE);
    berth_handle *writer = file_open(port, at("file"), BERTH_FILE_WRITE);
    berth_ticket *ticket = op_ticket(&op);
    berth_status (*calls[])(berth_handle *, berth_ticket *, uint64_t, uint64_t) = {
        berth_file_reserve, berth_file_punch_hole, berth_file_zero};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        CHECK_INVALID(calls[i](NULL, ticket, 0, 1));
        CHECK_INVALID(calls[i](group, ticket, 0, 1));
        CHECK_INVALID(calls[i](file, NULL, 0, 1));
        CHECK_INVALID(calls[i](file, ticket, 1, INT64_MAX));
        CHECK_INVALID(calls[i](file, ticket, 2, UINT64_MAX));
        AWAIT_STATUS(&op, calls[i](reader, ticket, 0, 1), BERTH_ACCESS_DENIED);
    }
    CHECK_INVALID(berth_file_copy_range(file, ticket, 0, NULL, 0, 1));
    CHECK_INVALID(berth_file_copy_range(file, ticket, 0, group, 0, 1));
    CHECK_INVALID(berth_file_copy_range(group, ticket, 0, reader, 0, 1));
    CHECK_INVALID(berth_file_copy_range(file, NULL, 5, reader, 0, 1));
    AWAIT_STATUS(&op, berth_file_copy_range(reader, ticket, 5, file, 0, 1), BERTH_ACCESS_DENIED);
    AWAIT_STATUS(&op, berth_file_copy_range(file, ticket, 5, writer, 0, 1), BERTH_ACCESS_DENIED);
    CHECK_INVALID(berth_file_copy(port, ticket, NULL, at("file"), NULL));
    CHECK_INVALID(berth_file_space(port, ticket, NULL, at(""), NULL));
    CHECK_INVALID(berth_file_open(port, ticket, NULL, at("file"),
                                  BERTH_FILE_READ | BERTH_FILE_WRITE_THROUGH));
    CHECK_INVALID(berth_file_open(port, ticket, NULL, at("file"),
                                  READ_WRITE | BERTH_FILE_TRUNCATE | BERTH_FILE_DEVICE));
    CHECK(berth_file_alignment(reader) == 1 && !berth_file_alignment(group) &&
          !berth_file_alignment(NULL));
    file_check(file, 10, 0);
    close_and_wait(reader);
}

TEST(storage, aligned_memory_is_aligned)
{
    for (size_t alignment = 1; alignment <= MIB; alignment *= 2) {
        char *memory = berth_aligned_alloc(alignment, 3), *none = berth_aligned_alloc(alignment, 0);
        CHECK(memory && none && (uintptr_t)memory % alignment == 0);
        memory[2] = 1;
        berth_aligned_free(memory);
        berth_aligned_free(none);
    }
    berth_aligned_free(NULL);
    CHECK(!berth_aligned_alloc(0, 1) && !berth_aligned_alloc(24, 1) &&
          !berth_aligned_alloc(PAGE, SIZE_MAX));
}
