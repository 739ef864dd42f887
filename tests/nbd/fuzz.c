/* libFuzzer's entry to berth-nbd's parser: tools/test fuzz. The input is all that a client sends.
 */
#include "protocol.h"

#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DISK_SIZE (UINT64_C(1) << 32)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void promise(bool kept, const char *what)
{
    if (!kept) {
        fprintf(stderr, "broken: %s\n", what);
        abort();
    }
}

/* Each answer is a head of 20 bytes, whose last two count the data behind it. */
static void check_answers(const nbd_handshake *h)
{
    size_t at = 0;
    promise(h->answer_size <= sizeof h->answer, "an answer fits");
    if (h->option == 1) /* EXPORT_NAME has an answer of its own kind */
        return;
    while (at + 20 <= h->answer_size)
        at += 20 + (size_t)(h->answer[at + 18] << 8 | h->answer[at + 19]);
    promise(at == h->answer_size, "answers are whole");
}

/* Returns how many bytes it took. */
static size_t negotiate(nbd_handshake *h, const uint8_t *data, size_t size)
{
    size_t taken = 0;
    for (nbd_greet(h, DISK_SIZE); h->wanted && h->wanted <= size - taken;) {
        memcpy(h->input, data + taken, h->wanted);
        taken += h->wanted;
        ASAN_POISON_MEMORY_REGION(h->input + h->wanted, sizeof h->input - h->wanted);
        nbd_negotiate(h);
        ASAN_UNPOISON_MEMORY_REGION(h->input, sizeof h->input);
        check_answers(h);
        promise(h->wanted <= sizeof h->input, "what is wanted fits");
        promise(!h->wanted == (h->phase == NBD_TRANSMISSION || h->phase == NBD_ENDED),
                "nothing is wanted once the negotiation is over, and only then");
    }
    return taken;
}

static void check_request(const nbd_request *r, const uint8_t *bytes)
{
    promise(r->payload <= NBD_PAYLOAD_MAX, "a payload is bounded");
    if (r->command == NBD_DISCONNECT) {
        promise(r->is_last, "nothing follows a disconnect");
        return;
    }
    uint8_t reply[NBD_REPLY_SIZE];
    nbd_write_reply(reply, r);
    promise(!memcmp(reply + 8, bytes + 8, 8), "a reply has its request's cookie");
    if (r->error)
        return;
    promise(!r->is_last, "a good request has a next one");
    promise(r->offset <= DISK_SIZE && r->offset + r->size <= DISK_SIZE, "a range is in the disk");
    promise(r->command <= NBD_TRIM || r->command == NBD_WRITE_ZEROES, "a command is known");
    promise(r->command > NBD_WRITE || r->size <= NBD_PAYLOAD_MAX, "a transfer is bounded");
    promise(r->payload == (r->command == NBD_WRITE ? r->size : 0), "only a write has a payload");
}

/* Requests are tried whatever became of the negotiation, so that more inputs reach them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static nbd_handshake h;
    for (size_t at = negotiate(&h, data, size); size - at >= NBD_REQUEST_SIZE;
         at += NBD_REQUEST_SIZE) {
        nbd_request r = nbd_read_request(data + at, DISK_SIZE);
        check_request(&r, data + at);
    }
    return 0;
}
