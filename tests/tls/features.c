/* What a program can ask for beyond the defaults. */
#include "scene.h"

#include <stdlib.h>
#include <string.h>

static const char *presented(struct scene *scene, const char *host)
{
    return info_of(scene_converse(scene, host).client)->peer_subject;
}

TEST_WITH_VERSIONS(features, server_chooses_the_protocol)
{
    scene_server(scene, (berth_tls_options){.protocols = "h2,http/1.1"});
    CHECK_STR(info_of(scene_converse(scene, "localhost").client)->protocol, "");
    scene_client(scene, (berth_tls_options){.protocols = "x,http/1.1,h2"});
    struct tcp_pair pair = scene_converse(scene, "localhost");
    CHECK_STR(info_of(pair.client)->protocol, "h2");
    CHECK_STR(info_of(pair.server)->protocol, "h2");
    scene_client(scene, (berth_tls_options){.protocols = "imap"});
    pair = scene_connect(scene, "localhost");
    check_failure(pair.client, BERTH_HANDSHAKE_REFUSED, "no application protocol");
    check_failure(pair.server, BERTH_HANDSHAKE_REFUSED, "no application protocol");
}

TEST_WITH_VERSIONS(features, each_name_gets_its_certificate)
{
    const berth_tls_certificate all[] = {
        test_leaf()->files,
        certificate_make((struct request){"any", .names = "DNS:*.a.test", test_root()})->files,
        certificate_make((struct request){"www", .names = "DNS:www.a.test", test_root()})->files,
        certificate_make((struct request){"late", .names = "DNS:www.a.test", test_root()})->files,
    };
    scene_server(scene, (berth_tls_options){.certificates = all, COUNT_OF(all)});
    CHECK_STR(presented(scene, "www.a.test"), "CN=www");
    CHECK_STR(presented(scene, "mail.a.test"), "CN=any");
    CHECK_STR(presented(scene, "localhost"), "CN=leaf");
    CHECK_STR(presented(scene, "127.0.0.1"), "CN=leaf");
}

TEST_WITH_VERSIONS(features, session_is_resumed_with_the_same_host_only)
{
    CHECK(!info_of(scene_converse(scene, "localhost").client)->resumed);
    for (int i = 0; i < 3; i++) {
        struct tcp_pair pair = scene_converse(scene, "localhost");
        CHECK(info_of(pair.client)->resumed && info_of(pair.server)->resumed);
        CHECK_STR(info_of(pair.server)->server_name, "localhost");
        close_and_wait(pair.client);
    }
    check_failure(scene_connect(scene, "other.test").client, BERTH_CERTIFICATE_WRONG_NAME, "");
    scene->listener = tcp_listener_open(scene->port, &scene->address);
    CHECK(!info_of(scene_converse(scene, "localhost").client)->resumed);
}

TEST_WITH_VERSIONS(features, new_certificate_spares_open_streams_and_a_bad_one_changes_nothing)
{
    struct tcp_pair open = scene_converse(scene, "localhost");
    const struct certificate *next =
        certificate_make((struct request){"next", .names = "DNS:a.test,DNS:b.test", test_root()});
    CHECK_OK(berth_tls_set_certificates(scene->server, &next->files, 1, NULL));
    CHECK_STR(presented(scene, "a.test"), "CN=next");
    const berth_tls_certificate mixed[] = {test_leaf()->files,
                                           {next->files.chain_file, test_leaf()->files.key_file}};
    CHECK_STATUS(berth_tls_set_certificates(scene->server, mixed, 2, NULL),
                 BERTH_CERTIFICATE_UNUSABLE);
    CHECK_STR(presented(scene, "b.test"), "CN=next");
    check_carries(open.client, open.server);
    check_carries(open.server, open.client);
}

struct replacer {
    berth_tls *server;
    const berth_tls_certificate *files;
    struct latch stop;
};

static void replace_until_stopped(void *argument)
{
    struct replacer *self = argument;
    while (!latch_wait(&self->stop, 1, 1))
        CHECK_OK(berth_tls_set_certificates(self->server, self->files, 1, NULL));
}

TEST_WITH_SCENE(features, certificates_are_replaced_during_handshakes)
{
    struct replacer replacer = {.server = scene->server, &test_leaf()->files};
    struct thread *thread = thread_start(replace_until_stopped, &replacer);
    for (int i = 0; i < 20; i++) {
        scene_client(scene, (berth_tls_options){0});
        CHECK_STR(presented(scene, "localhost"), "CN=leaf");
    }
    latch_raise(&replacer.stop);
    thread_join(thread);
}

TEST_WITH_VERSIONS(features, starts_on_a_connection_that_has_been_used)
{
    struct tcp_pair pair = scene_tcp(scene);
    struct op op = {0};
    char start[3];
    check_carries(pair.client, pair.server);
    check_carries(pair.server, pair.client);
    CHECK_OK(berth_tls_connect(scene->client, pair.client, "localhost", &pair.client));
    AWAIT_OK(&op, berth_recv(pair.server, op_ticket(&op), start, sizeof start));
    CHECK_OK(
        berth_tls_accept_after(scene->server, pair.server, start, op.result.bytes, &pair.server));
    check_carries(pair.client, pair.server);
    check_carries(pair.server, pair.client);
}

TEST_WITH_SCENE(features, runs_inside_itself)
{
    struct tcp_pair pair = scene_connect(scene, "localhost");
    struct op op = {0};
    CHECK_OK(berth_tls_connect(scene->client, pair.client, "127.0.0.1", &pair.client));
    CHECK_OK(berth_tls_accept(scene->server, pair.server, &pair.server));
    void *data = traffic_make(MIB, 0);
    CHECK_OK(berth_send(pair.client, op_ticket(&op), data, MIB));
    CHECK_OK(berth_close_draining(pair.client, NULL, AN_HOUR));
    CHECK_EQ(traffic_receive_to_end(pair.server, 0), MIB);
    CHECK_OK(op_await(&op).status);
    free(data);
}

TEST_WITH_SCENE(features, buffered_reader_and_writer_work_over_it)
{
    struct tcp_pair pair = scene_connect(scene, "localhost");
    struct op op = {0};
    berth_reader reader;
    berth_writer writer;
    berth_completion line;
    CHECK_OK(berth_reader_init(&reader, pair.server, NULL));
    CHECK_OK(berth_writer_init(&writer, pair.client, 100));
    CHECK_OK(berth_writer_write(&writer, "one\r\ntwo\n", 9));
    AWAIT_OK(&op, berth_writer_flush(&writer, op_ticket(&op)));
    CHECK_STR(AWAIT_OK(&op, berth_reader_read_line(&reader, op_ticket(&op), 100)).buffer, "one");
    CHECK_STATUS(berth_reader_read_line(&reader, berth_with_inline(op_ticket(&op), &line), 100),
                 BERTH_DONE);
    CHECK_STR(line.buffer, "two");
    CHECK_OK(berth_reader_read_line(&reader, op_ticket(&op), 100));
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_reader_clear(&reader));
    CHECK_OK(berth_writer_clear(&writer));
}

static void update_keys(SSL *ssl, void *asked)
{
    *(int *)asked = SSL_key_update(ssl, SSL_KEY_UPDATE_REQUESTED);
}

TEST_WITH_SCENE(features, openssl_is_open_to_the_program)
{
    CHECK(
        SSL_CTX_set_ciphersuites(berth_tls_ssl_ctx(scene->server), "TLS_CHACHA20_POLY1305_SHA256"));
    struct tcp_pair pair = scene_converse(scene, "localhost");
    CHECK_STR(info_of(pair.client)->cipher, "TLS_CHACHA20_POLY1305_SHA256");
    int asked = 0;
    CHECK_OK(berth_tls_visit_ssl(pair.client, update_keys, &asked));
    CHECK_EQ(asked, 1);
    check_carries(pair.client, pair.server);
    check_carries(pair.server, pair.client);
}

static void check_not_made(berth_tls_options options, berth_status status, const char *subject,
                           const char *words)
{
    berth_tls *tls;
    berth_tls_reason reason;
    options.size = sizeof options;
    CHECK_STATUS(berth_tls_create_server(&options, &tls, &reason), status);
    CHECK_MSG(!tls && strstr(reason.text, subject) && strstr(reason.text, words), "%s",
              reason.text);
}

static void check_bad_files(const char *chain, const char *key, berth_status status,
                            const char *subject, const char *words)
{
    const berth_tls_certificate files = {chain, key};
    check_not_made((berth_tls_options){.certificates = &files, 1}, status, subject, words);
}

TEST(features, bad_settings_are_refused_with_the_file_and_the_reason)
{
    const berth_status unusable = BERTH_CERTIFICATE_UNUSABLE;
    const char *chain = test_leaf()->files.chain_file, *key = test_leaf()->files.key_file;
    const char *other_key = test_root()->files.key_file;
    struct scratch absent;
    scratch_name(&absent);
    check_bad_files(absent.path, key, BERTH_NOT_FOUND, absent.path, "no such file");
    check_bad_files(chain, absent.path, BERTH_NOT_FOUND, absent.path, "no such file");
    check_bad_files(key, key, unusable, key, "PEM certificates");
    check_bad_files(chain, chain, unusable, chain, "no PEM key");
    check_bad_files(chain, other_key, unusable, other_key, "not the key");
    check_bad_files(chain, NULL, BERTH_INVALID_ARGUMENT, "", "invalid");
    berth_tls_certificate files =
        certificate_make((struct request){"p", .password = "word"})->files;
    check_bad_files(files.chain_file, files.key_file, unusable, files.key_file, "encrypted");
    files = certificate_make((struct request){"weak", .rsa_bits = 1024})->files;
    check_bad_files(files.chain_file, files.key_file, unusable, files.chain_file, "too small");
    check_not_made((berth_tls_options){.ca_file = absent.path}, BERTH_NOT_FOUND, absent.path, "");
    check_not_made((berth_tls_options){.ca_file = key}, unusable, key, "no PEM certificate");
    const char *const lists[] = {"", "h2,", ",h2", "h2, http/1.1"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        check_not_made((berth_tls_options){.protocols = lists[i]}, BERTH_INVALID_ARGUMENT, lists[i],
                       "protocols");
    certificates_remove();
}

enum { ROOMS = 3, PIECE = 1000, TRAFFIC = 300 * PIECE };

/* An echo with two receives pending, which changes rooms at each piece. It has no lock, so the
 * thread sanitizer checks the hand-over. */
struct player {
    berth_handle *stream;
    berth_context *rooms[ROOMS];
    uint64_t pieces, received;
    berth_ticket tickets[2];
    char data[2][PIECE];
    struct latch closed;
};

static void on_left(const berth_completion *done)
{
    struct player *player = done->key;
    CHECK(berth_context_current() == player->rooms[player->pieces % ROOMS]);
    latch_raise(&player->closed);
}

static void on_piece(const berth_completion *done)
{
    struct player *player = done->key;
    char *data = player->data[player->pieces % 2];
    CHECK(berth_context_current() == player->rooms[player->pieces % ROOMS]);
    if (player->received == TRAFFIC) {
        CHECK_STATUS(done->status, BERTH_END_OF_STREAM);
        if (done->ticket != &player->tickets[player->pieces % 2])
            CHECK_OK(berth_close(player->stream, berth_with_callback(done->ticket, on_left)));
        return;
    }
    CHECK_OK(done->status);
    CHECK(done->ticket == &player->tickets[player->pieces % 2]);
    traffic_check(data, done->bytes, player->received);
    player->received += done->bytes;
    CHECK_OK(berth_send_copy(player->stream, data, done->bytes));
    CHECK_OK(berth_handle_move(player->stream, player->rooms[++player->pieces % ROOMS]));
    CHECK_OK(berth_recv(player->stream, done->ticket, data, PIECE));
}

TEST_WITH_WORKERS(features, stream_moves_between_serial_contexts_in_the_midst_of_records)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct player player = {0};
    struct op op = {0};
    for (size_t i = 0; i < ROOMS; i++)
        CHECK_OK(berth_context_create_serial(port, NULL, &player.rooms[i]));
    CHECK_OK(berth_handle_set_key(pair.server, &player));
    CHECK_OK(berth_handle_move(pair.server, player.rooms[0]));
    struct link link = {port, pair.client, pair.server};
    link_cover(&link);
    player.stream = link.reader;
    for (size_t i = 0; i < 2; i++) {
        berth_ticket_init(&player.tickets[i], on_piece);
        CHECK_OK(berth_recv(player.stream, &player.tickets[i], player.data[i], PIECE));
    }
    for (size_t sent = 0; sent < TRAFFIC; sent += TRAFFIC / 10) {
        send_traffic(link.writer, TRAFFIC / 10, sent);
        receive_traffic(link.writer, TRAFFIC / 10, sent);
    }
    AWAIT_OK(&op, berth_half_close(link.writer, op_ticket(&op)));
    check_ended(link.writer);
    close_and_wait(link.writer);
    LATCH_AWAIT(&player.closed, 1);
    for (size_t i = 0; i < ROOMS; i++)
        CHECK_OK(berth_context_destroy(player.rooms[i]));
    CHECK_OK(berth_port_destroy(port));
}
