/* The buffered reader. */
#include "../io/scratch.h"

#include <stdlib.h>
#include <string.h>

static berth_reader reader;
static struct op op;

static void say(struct link link, const char *text)
{
    struct op send = {0};
    AWAIT_OK(&send, berth_send(link.writer, op_ticket(&send), text, strlen(text)));
}

static void check_bytes(const void *data, uint64_t size, const char *want)
{
    CHECK_EQ(size, strlen(want));
    CHECK_MSG(!size || !memcmp(data, want, (size_t)size), "'%.*s' is not '%s'", (int)size,
              (const char *)data, want);
}

static void check_read(berth_status started, const char *want)
{
    berth_completion done = AWAIT_OK(&op, started);
    check_bytes(done.buffer, done.bytes, want);
}

static void check_buffered(const char *want)
{
    check_bytes(berth_reader_peek(&reader).data, berth_reader_peek(&reader).size, want);
}

TEST_WITH_LINKS(reader, reads_lines_sizes_and_delimiters_and_shows_what_is_left)
{
    CHECK_OK(berth_reader_init(&reader, link.reader, NULL));
    say(link, "one\r\n\ntw\ro\n12345a--b---|rest");
    close_and_wait(link.writer);
    berth_completion line = AWAIT_OK(&op, berth_reader_read_line(&reader, op_ticket(&op), 3));
    CHECK_STR(line.buffer, "one");
    CHECK(line.handle == link.reader);
    check_read(berth_reader_read_line(&reader, op_ticket(&op), 0), "");
    check_read(berth_reader_read_line(&reader, op_ticket(&op), 9), "tw\ro");
    check_read(berth_reader_read_exact(&reader, op_ticket(&op), 0), "");
    check_read(berth_reader_read_exact(&reader, op_ticket(&op), 5), "12345");
    check_read(berth_reader_read_until(&reader, op_ticket(&op), "--|", 3, 5), "a--b-");
    check_read(berth_reader_fill(&reader, op_ticket(&op), 4), "rest");
    CHECK_INVALID(berth_reader_consume(&reader, 5));
    CHECK_OK(berth_reader_consume(&reader, 1));
    AWAIT_STATUS(&op, berth_reader_read_line(&reader, op_ticket(&op), 9), BERTH_END_OF_STREAM);
    AWAIT_STATUS(&op, berth_reader_read_exact(&reader, op_ticket(&op), SIZE_MAX),
                 BERTH_END_OF_STREAM);
    check_buffered("est");
    CHECK_OK(berth_reader_clear(&reader));
}

TEST_WITH_LINKS(reader, finds_a_delimiter_that_arrives_a_byte_at_a_time)
{
    berth_buffer_pool *one_byte;
    CHECK_OK(berth_buffer_pool_create(link.port, 1, 1, &one_byte));
    CHECK_OK(berth_reader_init(&reader, link.reader, one_byte));
    say(link, "xabababcline\r\n");
    check_read(berth_reader_read_until(&reader, op_ticket(&op), "ababc", 5, 3), "xab");
    check_read(berth_reader_read_line(&reader, op_ticket(&op), 4), "line");
    CHECK_EQ(berth_buffer_pool_available(one_byte), 1);
    CHECK_OK(berth_reader_clear(&reader));
}

TEST_WITH_LINKS(reader, input_beyond_the_limit_fails_at_once_and_stays)
{
    CHECK_OK(berth_reader_init(&reader, link.reader, NULL));
    say(link, "12345");
    AWAIT_STATUS(&op, berth_reader_read_line(&reader, op_ticket(&op), 4), BERTH_TOO_LARGE);
    AWAIT_STATUS(&op, berth_reader_read_until(&reader, op_ticket(&op), "56", 2, 3),
                 BERTH_TOO_LARGE);
    say(link, "6\n");
    AWAIT_STATUS(&op, berth_reader_read_line(&reader, op_ticket(&op), 5), BERTH_TOO_LARGE);
    check_read(berth_reader_read_until(&reader, op_ticket(&op), "2", 1, 1), "1");
    check_read(berth_reader_read_line(&reader, op_ticket(&op), 4), "3456");
    CHECK_OK(berth_reader_clear(&reader));
}

TEST_WITH_LINKS(reader, cancel_or_timeout_loses_no_byte)
{
    enum { SIZE = 100000 };
    CHECK_OK(berth_reader_init(&reader, link.reader, NULL));
    char *sent = traffic_make(SIZE, 0);
    struct op send = {0};
    for (size_t at = 0; at < SIZE; at += 1000) {
        berth_with_timeout(op_ticket(&op), at % 2000 ? 50 * BERTH_MICROSECOND : BERTH_FOREVER);
        CHECK_OK(berth_reader_read_exact(&reader, &op.ticket, SIZE + 1));
        AWAIT_OK(&send, berth_send(link.writer, op_ticket(&send), sent + at, 1000));
        if (at % 2000 == 0)
            CHECK_OK(op_cancel(&op));
        CHECK_STATUS(op_await(&op).status, at % 2000 ? BERTH_TIMED_OUT : BERTH_CANCELLED);
    }
    CHECK(!memcmp(AWAIT_OK(&op, berth_reader_read_exact(&reader, op_ticket(&op), SIZE)).buffer,
                  sent, SIZE));
    free(sent);
    CHECK_OK(berth_reader_clear(&reader));
}

TEST_WITH_LINKS(reader, buffered_bytes_complete_inline_until_the_stream_is_closed)
{
    berth_completion result;
    CHECK_OK(berth_reader_init(&reader, link.reader, NULL));
    say(link, "0123456789012345678901234567890123456789");
    AWAIT_OK(&op, berth_reader_fill(&reader, op_ticket(&op), 40));
    for (int i = 0; i < 39; i++) {
        CHECK_STATUS(
            berth_reader_read_exact(&reader, berth_with_inline(op_ticket(&op), &result), 1),
            BERTH_DONE);
        CHECK(result.bytes == 1 && *(char *)result.buffer == '0' + i % 10);
    }
    CHECK_OK(berth_reader_read_exact(&reader, berth_with_inline(op_ticket(&op), &result), 2));
    CHECK_STATUS(berth_reader_read_exact(&reader, &(berth_ticket){0}, 1), BERTH_IN_USE);
    CHECK_STATUS(berth_reader_consume(&reader, 1), BERTH_IN_USE);
    CHECK_STATUS(berth_reader_clear(&reader), BERTH_IN_USE);
    check_buffered("");

    berth_handle_retain(link.reader);
    CHECK_OK(berth_close(link.reader, NULL));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_STATUS(berth_reader_read_exact(&reader, berth_with_inline(op_ticket(&op), &result), 1),
                 BERTH_CLOSING);
    berth_handle_release(link.reader);
    check_buffered("9");
    CHECK_OK(berth_reader_clear(&reader));
}

TEST(reader, refuses_bad_arguments_and_is_cancelled_by_a_shutdown)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    CHECK_INVALID(berth_reader_init(NULL, link.reader, NULL));
    CHECK_INVALID(berth_reader_init(&reader, NULL, NULL));
    CHECK_INVALID(berth_reader_read_line(&reader, op_ticket(&op), 1));
    CHECK_INVALID(berth_reader_read_line(NULL, op_ticket(&op), 1));
    CHECK_OK(berth_reader_init(&reader, group_open(port), NULL));
    CHECK_INVALID(berth_reader_read_line(&reader, op_ticket(&op), 1));
    CHECK_OK(berth_reader_init(&reader, link.reader, NULL));
    CHECK_INVALID(berth_reader_read_until(&reader, op_ticket(&op), "", 0, 1));
    CHECK_INVALID(
        berth_reader_read_until(&reader, op_ticket(&op), &reader, BERTH_DELIMITER_MAX + 1, 1));
    CHECK_OK(berth_reader_read_line(&reader, op_ticket(&op), 1));
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_reader_clear(&reader));
}

/* A search that began anew would find the byte that is changed here behind the reader's back. */
TEST(reader, looks_at_each_byte_once_even_across_retries)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    CHECK_OK(berth_reader_init(&reader, link.reader, NULL));
    say(link, "abc");
    AWAIT_STATUS(&op, berth_reader_read_line(&reader, op_ticket(&op), 2), BERTH_TOO_LARGE);
    ((char *)berth_reader_peek(&reader).data)[1] = '\n';
    say(link, "d\n");
    check_read(berth_reader_read_line(&reader, op_ticket(&op), 9), "a\ncd");
    CHECK_OK(berth_reader_clear(&reader));
    CHECK_OK(berth_port_destroy(port));
}

static void read_a_file(uint32_t flags)
{
    enum { SIZE = 200000, PART = 70001, MORE = 5000 };
    berth_port *port = port_with_workers(2);
    struct scratch scratch;
    berth_handle *writable = scratch_create(port, &scratch, SIZE);
    berth_handle *file = file_open(port, scratch.path, BERTH_FILE_READ | flags);
    CHECK_OK(berth_reader_init(&reader, file, NULL));
    size_t at = 0;
    for (; at + PART <= SIZE; at += PART) {
        AWAIT_OK(&op, berth_reader_read_exact(&reader, op_ticket(&op), PART));
        traffic_check(op.result.buffer, PART, at);
    }
    size_t rest = SIZE - at + MORE;
    AWAIT_STATUS(&op, berth_reader_read_exact(&reader, op_ticket(&op), rest), BERTH_END_OF_STREAM);
    CHECK_EQ(berth_reader_peek(&reader).size, SIZE - at);

    void *more = traffic_make(MORE, SIZE);
    AWAIT_OK(&op, berth_file_write(writable, op_ticket(&op), more, MORE, SIZE));
    AWAIT_OK(&op, berth_file_flush(writable, op_ticket(&op)));
    traffic_check(AWAIT_OK(&op, berth_reader_read_exact(&reader, op_ticket(&op), rest)).buffer,
                  rest, at);
    CHECK_OK(berth_reader_read_exact(&reader, op_ticket(&op), 1));
    close_and_wait(file);
    CHECK(op_await(&op).status == BERTH_END_OF_STREAM || op.result.status == BERTH_CANCELLED);
    CHECK_OK(berth_reader_clear(&reader));
    close_and_wait(writable);
    scratch_finish(port, &scratch);
    free(more);
}

TEST_CALLING(reader, reads_a_file_to_its_end_and_goes_on_if_it_grows, read_a_file(0))
TEST_CALLING(reader, reads_a_file_to_its_end_and_goes_on_if_it_grows__unbuffered,
             read_a_file(BERTH_FILE_UNBUFFERED))
