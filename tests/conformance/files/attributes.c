/* Describing a path, and setting its mode and times. */
#include "probes.h"
#include "sandbox.h"

#include <string.h>

#define IN_2001 INT64_C(1000000000123456700)
#define IN_2033 INT64_C(2000000000765432100)

TEST_IN_SANDBOX(attributes, path_is_described_as_its_handle_is)
{
    make_file(ODD_NAME, 321);
    berth_file_info info = info_at(ODD_NAME, 0);
    CHECK(info.type == BERTH_FILE_TYPE_FILE && info.size == 321 && info.links == 1);
    struct op op = {0};
    berth_file_info of_handle;
    berth_handle *file = file_open(port, at(ODD_NAME), BERTH_FILE_READ);
    AWAIT_OK(&op, berth_file_size(file, op_ticket(&op), &of_handle));
    CHECK(of_handle.type == info.type && of_handle.size == info.size);
    CHECK_EQ(of_handle.mode, info.mode);
    CHECK_EQ(of_handle.modified, info.modified);
    CHECK(!memcmp(info.id, of_handle.id, sizeof info.id));
    berth_file_info of_directory = info_at("", 0);
    CHECK(of_directory.type == BERTH_FILE_TYPE_DIRECTORY && of_directory.size == 0);
    CHECK(memcmp(info.id, of_directory.id, sizeof info.id) != 0);
    AWAIT_STATUS(&op, berth_file_describe(port, op_ticket(&op), NULL, at("missing"), 0, &info),
                 BERTH_NOT_FOUND);
}

TEST_IN_SANDBOX(attributes, mode_is_set_at_creation_and_later)
{
    struct op op = {0};
    const char *path = at(ODD_NAME);
    uint32_t flags = BERTH_FILE_WRITE | BERTH_FILE_CREATE;
    uint32_t mode = lack_of(PRIVATE_READ_ONLY) ? 0444 : 0400;
    AWAIT_OK(&op, berth_file_open_with_mode(port, op_ticket(&op), NULL, path, flags, mode));
    berth_handle *file = op.result.opened;
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), "a", 1, 0));
    close_and_wait(file);
    CHECK_EQ(info_at(ODD_NAME, 0).mode, on_windows() ? 0444 : mode);
    AWAIT_OK(&op, berth_file_set_mode(port, op_ticket(&op), NULL, path, 0751));
    CHECK_EQ(info_at(ODD_NAME, 0).mode, on_windows() ? 0666 : 0751);
    AWAIT_OK(&op, berth_file_open_with_mode(port, op_ticket(&op), NULL, path, flags, 0400));
    close_and_wait(op.result.opened);
    CHECK_EQ(info_at(ODD_NAME, 0).mode, on_windows() ? 0666 : 0751);
    AWAIT_OK(&op, berth_file_set_mode(port, op_ticket(&op), NULL, path, 0444));
    CHECK_EQ(info_at(ODD_NAME, 0).mode, 0444);
    AWAIT_OK(&op, berth_file_set_mode(port, op_ticket(&op), NULL, path, 0666));
    AWAIT_OK(&op, berth_directory_create(port, op_ticket(&op), NULL, at("private"), 0700));
    CHECK_EQ(info_at("private", 0).mode & 0777, on_windows() ? 0777 : 0700);
    AWAIT_STATUS(&op, berth_file_set_mode(port, op_ticket(&op), NULL, at("missing"), 0600),
                 BERTH_NOT_FOUND);
}

TEST_IN_SANDBOX(attributes, each_time_is_set_or_kept)
{
    make_file(ODD_NAME, 0);
    make_directory("directory");
    const char *names[] = {ODD_NAME, "directory"};
    struct op op = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = at(names[i]);
        AWAIT_OK(&op, berth_file_set_times(port, op_ticket(&op), NULL, path, IN_2033, IN_2001));
        berth_file_info info = info_at(names[i], 0);
        CHECK_EQ(info.accessed, IN_2033);
        CHECK_EQ(info.modified, IN_2001);
        AWAIT_OK(&op, berth_file_set_times(port, op_ticket(&op), NULL, path, BERTH_TIME_KEEP, 100));
        info = info_at(names[i], 0);
        CHECK_EQ(info.accessed, IN_2033);
        CHECK_EQ(info.modified, 100);
    }
}

TEST_IN_SANDBOX(attributes, bad_arguments_are_refused)
{
    struct op op = {0};
    berth_ticket *ticket = op_ticket(&op);
    berth_file_info info;
    const char *path = at("a");
    CHECK_INVALID(berth_file_describe(port, ticket, NULL, path, 0, NULL));
    CHECK_INVALID(berth_file_describe(port, ticket, NULL, path, BERTH_FILE_READ, &info));
    CHECK_INVALID(berth_file_describe(port, ticket, NULL, NULL, 0, &info));
    CHECK_INVALID(berth_file_set_mode(port, ticket, NULL, path, 010000));
    CHECK_INVALID(berth_file_open_with_mode(port, ticket, NULL, path, BERTH_FILE_READ, 010000));
    CHECK_INVALID(berth_file_set_times(port, ticket, NULL, path, BERTH_TIME_KEEP, BERTH_TIME_KEEP));
}
