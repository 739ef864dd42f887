/* An actor: one file. Several scribes at once write to regions of their own and read back what they
 * wrote. The last to finish appends, flushes, measures, truncates and closes. Some files are
 * unbuffered, and then each transfer is of whole blocks. */
#include "soak.h"

#include <string.h>

#define SCRIBES 4
#define REGION ((size_t)1 << 15)

typedef struct scribe {
    soak_op op;
    soak_random random;
    uint64_t region, offset, turns_left;
    size_t size;
    const uint8_t *source;
    berth_buffer pieces[SOAK_PIECES];
    uint8_t *data; /* aligned, in `room` */
    uint8_t room[REGION + BERTH_FILE_ALIGNMENT];
} scribe;

typedef struct file {
    soak_actor actor;
    soak_handle file;
    soak_op op;
    atomic_int scribes_left;
    bool doomed, finished, unbuffered;
    uint64_t size;
    scribe scribes[SCRIBES];
} file;

static void started(file *self, soak_op *op, berth_status status)
{
    if (!soak_started(op, status)) {
        soak_close(&self->file);
    }
}

/* Gives false if a close or the shutdown has ended the actor's work. */
static bool succeeded(soak_op *op, const berth_completion *completion, uint64_t bytes)
{
    if (soak_interrupted(op, completion)) {
        soak_close(&((file *)op->context)->file);
        return false;
    }
    soak_expect(op, completion, BERTH_OK);
    SOAK_CHECK(completion->bytes == bytes);
    return true;
}

static void on_measured(soak_op *op, const berth_completion *completion)
{
    file *self = op->context;
    if (succeeded(op, completion, self->size)) {
        self->finished = true;
        soak_close(&self->file);
    }
}

static void on_settled(soak_op *op, const berth_completion *completion)
{
    file *self = op->context;
    if (succeeded(op, completion, 0)) {
        started(self, op,
                berth_file_size(self->file.handle, soak_on(op, &self->file, on_measured), NULL));
    }
}

static void on_appended(soak_op *op, const berth_completion *completion)
{
    file *self = op->context;
    if (!succeeded(op, completion, REGION)) {
        return;
    }
    self->size += REGION;
    /* Flushes are rare because a disk would set the pace of the whole soak. */
    if (soak_one_in(&self->actor.random, 16)) {
        started(self, op,
                berth_file_flush(self->file.handle, soak_on(op, &self->file, on_settled)));
    } else {
        started(self, op,
                berth_file_size(self->file.handle, soak_on(op, &self->file, on_measured), NULL));
    }
}

static void on_truncated(soak_op *op, const berth_completion *completion)
{
    file *self = op->context;
    if (self->unbuffered) {
        on_settled(op, completion);
    } else if (succeeded(op, completion, 0)) {
        started(self, op,
                berth_file_append(self->file.handle, soak_on(op, &self->file, on_appended),
                                  soak_pattern, REGION));
    }
}

static void scribe_finished(file *self)
{
    if (self->doomed) {
        soak_close(&self->file);
    } else if (atomic_fetch_sub(&self->scribes_left, 1) == 1) {
        soak_op *op = &self->op;
        self->size = soak_below(&self->actor.random, REGION * SCRIBES * 2);
        started(self, op,
                berth_file_truncate(self->file.handle, soak_on(op, &self->file, on_truncated),
                                    self->size));
    }
}

static void divide(scribe *own)
{
    size_t unit = berth_file_alignment(((file *)own->op.context)->file.handle);
    soak_divide(&own->random, own->data, own->size / unit, own->pieces);
    for (size_t i = 0, at = 0; i < SOAK_PIECES; at += own->pieces[i++].size) {
        own->pieces[i] = (berth_buffer){own->data + at, own->pieces[i].size * unit};
    }
}

static void write_next(void *argument);
static void read_back(void *argument);

static void on_read(soak_op *op, const berth_completion *completion)
{
    scribe *own = BERTH_CONTAINER_OF(op, scribe, op);
    if (completion->status == BERTH_TIMED_OUT) {
        read_back(own);
    } else if (succeeded(op, completion, own->size)) {
        soak_verify(op, own->data, own->size, (size_t)(own->source - soak_pattern));
        soak_add(&soak_total.bytes, own->size);
        soak_dawdle(&own->random);
        soak_somewhere(&own->random, write_next, own);
    }
}

static void read_back(void *argument)
{
    scribe *own = argument;
    file *self = own->op.context;
    berth_handle *handle = self->file.handle;
    berth_ticket *ticket = soak_on(&own->op, &self->file, on_read);
    memset(own->data, 0, own->size);
    if (soak_one_in(&own->random, 8)) {
        soak_set_deadline(&own->op, soak_delay(&own->random));
    }
    divide(own);
    started(self, &own->op,
            soak_one_in(&own->random, 3)
                ? berth_file_readv(handle, ticket, own->pieces, SOAK_PIECES, own->offset)
                : berth_file_read(handle, ticket, own->data, own->size, own->offset));
}

static void on_written(soak_op *op, const berth_completion *completion)
{
    scribe *own = BERTH_CONTAINER_OF(op, scribe, op);
    if (succeeded(op, completion, own->size)) {
        soak_somewhere(&own->random, read_back, own);
    }
}

static void write_next(void *argument)
{
    scribe *own = argument;
    file *self = own->op.context;
    if (own->turns_left-- == 0) {
        scribe_finished(self);
        return;
    }
    size_t unit = berth_file_alignment(self->file.handle);
    own->size = soak_size(&own->random, REGION / unit) * unit;
    own->offset = own->region + soak_below(&own->random, (REGION - own->size) / unit + 1) * unit;
    own->source = soak_pattern + soak_below(&own->random, SOAK_PATTERN_SIZE - own->size);
    memcpy(own->data, own->source, own->size);
    divide(own);
    berth_handle *handle = self->file.handle;
    berth_ticket *ticket = soak_on(&own->op, &self->file, on_written);
    bool durable = soak_one_in(&own->random, 200);
    started(self, &own->op,
            durable ? berth_file_write_durable(handle, ticket, own->data, own->size, own->offset)
            : soak_one_in(&own->random, 3)
                ? berth_file_writev(handle, ticket, own->pieces, SOAK_PIECES, own->offset)
                : berth_file_write(handle, ticket, own->data, own->size, own->offset));
}

static void on_opened(soak_op *op, const berth_completion *completion)
{
    file *self = op->context;
    if (soak_interrupted(op, completion)) {
        SOAK_CHECK(!completion->opened);
        return;
    }
    if (self->unbuffered && completion->status == BERTH_NOT_SUPPORTED) {
        self->finished = true; /* the file system has no such mode */
        return;
    }
    soak_expect(op, completion, BERTH_OK);
    SOAK_CHECK(completion->bytes == 0);
    soak_attach(&self->file, completion->opened);
    /* This is not one of the file's handlers, and the first scribe may close it at any moment. */
    berth_handle_retain(completion->opened);
    for (size_t i = 0; i < SCRIBES; i++) {
        write_next(&self->scribes[i]);
    }
    berth_handle_release(completion->opened);
}

static void begin(soak_actor *actor)
{
    file *self = (file *)actor;
    soak_enrol_handle(actor, &self->file, "file's close");
    soak_enrol(actor, &self->op, "open, truncate, append, flush or size", self);
    self->doomed = soak_one_in(&actor->random, 4);
    soak_store(&self->scribes_left, SCRIBES);
    for (size_t i = 0; i < SCRIBES; i++) {
        scribe *own = &self->scribes[i];
        soak_enrol(actor, &own->op, "file read or write", self);
        own->random = soak_split(&actor->random);
        own->data = own->room + (0 - (uintptr_t)own->room) % BERTH_FILE_ALIGNMENT;
        own->region = i * REGION;
        own->turns_left = soak_size(&actor->random, 24);
    }
    char path[BERTH_PATH_MAX + 1];
    soak_scratch_path(actor->slot, path);
    uint32_t flags = BERTH_FILE_READ | BERTH_FILE_WRITE | BERTH_FILE_CREATE | BERTH_FILE_TRUNCATE;
    self->unbuffered = soak_one_in(&actor->random, 3);
    flags |= self->unbuffered ? BERTH_FILE_UNBUFFERED : 0;
    soak_op *op = &self->op;
    soak_started(op, berth_file_open(soak_load(&soak.port), soak_owned(op, NULL, on_opened), op,
                                     path, flags));
}

static void audit(soak_actor *actor)
{
    const file *self = (file *)actor;
    SOAK_CHECK(self->finished || self->doomed || soak_load(&soak.stopping));
}

const soak_kind soak_file = {"file", sizeof(file), begin, audit};
