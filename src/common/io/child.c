/* Child processes. */
#include "io/child.h"

#include "base/arguments.h"
#include "core/core.h"
#include "io/datagram.h"
#include "io/handle.h"
#include "threads/threads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Passed handles ---- */

#define MOVABLE                                                                                    \
    (BRT_ON(PIPE) | BRT_ON(FILE) | BRT_ON(LOCAL) | BRT_ON(TCP) | BRT_ON(TCP_LISTENER) | BRT_ON(UDP))

const brt_passed *brt_passing_find(const brt_passing *self, uint32_t number)
{
    for (size_t i = 0; i < self->count; i++) {
        if (self->each[i].number == number) {
            return &self->each[i];
        }
    }
    return NULL;
}

static bool has_reserved(const brt_passing *self, const berth_handle *handle)
{
    for (size_t i = 0; i < self->count; i++) {
        if (self->each[i].handle == handle) {
            return true;
        }
    }
    return false;
}

/* The child could not read the datagrams that berth has already taken from a socket. */
static berth_status check_idle(berth_handle *handle)
{
    if (brt_move_is_blocked(handle)) {
        return BERTH_IN_USE;
    }
    if (handle->is.kind != BRT_HANDLE_UDP) {
        return BERTH_OK;
    }
    berth_status status = brt_unread_pack(handle);
    const brt_unread *unread = brt_unread_of(handle);
    return status ? status : unread->at == unread->end ? BERTH_OK : BERTH_IN_USE;
}

static berth_status copy_handle(brt_passing *self, brt_passed *passed, berth_handle *handle)
{
    berth_status status = brt_handle_lock(handle, MOVABLE | BRT_ON(LAYER));
    if (status) {
        return status;
    }
    passed->is = handle->is;
    if (handle->is.kind == BRT_HANDLE_LAYER || (handle->is.file_flags & BERTH_FILE_UNBUFFERED)) {
        return brt_handle_unlock_with(handle, BERTH_NOT_SUPPORTED);
    }
    bool is_first = !has_reserved(self, handle);
    status = is_first ? check_idle(handle) : BERTH_OK;
    if (!status) {
        status = brt_passed_copy(passed, brt_load_relaxed(&handle->native), self->highest);
    }
    if (!status && is_first) {
        brt_move_reserve(handle);
        passed->handle = handle;
    }
    return brt_handle_unlock_with(handle, status);
}

static berth_status add(brt_passing *self, const berth_port *port, const berth_passed *given)
{
    if (brt_passing_find(self, given->number) ||
        (given->handle && berth_handle_port(given->handle) != port)) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_passed *passed = &self->each[self->count];
    passed->number = given->number;
    berth_status status = given->handle ? copy_handle(self, passed, given->handle)
                                        : brt_passed_copy(passed, given->native, self->highest);
    self->count += !status;
    return status;
}

/* Checks and copies the objects, and reserves their handles. `self` starts all zero. However this
 * ends, the caller takes the handles and frees `self`. */
static berth_status passing_begin(brt_passing *self, berth_port *port, const berth_passed *given,
                                  size_t count)
{
    self->highest = BERTH_STANDARD_ERROR;
    for (size_t i = 0; i < count; i++) {
        self->highest = given[i].number > self->highest ? given[i].number : self->highest;
    }
    if (self->highest >= BERTH_PASSED_MAX) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (count && !(self->each = calloc(count, sizeof *self->each))) {
        return BERTH_NO_MEMORY;
    }
    berth_status status = BERTH_OK;
    for (size_t i = 0; !status && i < count; i++) {
        status = add(self, port, &given[i]);
    }
    return status;
}

/* Moves the reserved handles to `handles`, which has room for BERTH_PASSED_MAX, and gives their
 * number. A command may be freed as soon as its start has begun. */
static size_t passing_take_handles(brt_passing *self, berth_handle **handles)
{
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->each[i].handle) {
            handles[count++] = self->each[i].handle;
            self->each[i].handle = NULL;
        }
    }
    return count;
}

/* Closes the handles if the start has begun, or else gives them back. The copies keep the objects
 * open, so no reference has to. */
static void passing_conclude(berth_handle *const *handles, size_t count, bool started)
{
    for (size_t i = 0; i < count; i++) {
        brt_move_conclude(handles[i], started);
        if (started) {
            brt_handle_drop(handles[i]);
        }
    }
}

/* It may be called twice. */
static void passing_free(brt_passing *self)
{
    for (size_t i = 0; i < self->count; i++) {
        brt_passed_close(&self->each[i]);
    }
    free(self->each);
    *self = (brt_passing){0};
}

/* ---- Commands ----
 * A command is one block: the struct, then its arrays, then their text. */

#define KNOWN_FLAGS (BERTH_PROCESS_GROUP | BERTH_PROCESS_EMPTY_ENVIRONMENT | BERTH_PROCESS_DETACHED)

#define NAME_MAX_BYTES 255
#define VALUE_SIZE sizeof "=-9223372036854775808"

static berth_status check_stdio(berth_spawn_part part, berth_stdio kind, const char *path,
                                uint32_t flags)
{
    if (kind == BERTH_STDIO_FILE || (kind == BERTH_STDIO_APPEND && part != BERTH_SPAWN_INPUT)) {
        return brt_text_check(path, BERTH_PATH_MAX);
    }
    return brt_unless(!path && (kind == BERTH_STDIO_INHERIT || kind == BERTH_STDIO_DISCARD ||
                                (kind == BERTH_STDIO_PIPE && !(flags & BERTH_PROCESS_DETACHED)) ||
                                (kind == BERTH_STDIO_MERGE && part == BERTH_SPAWN_ERROR)));
}

static berth_status check(const berth_process_options *options)
{
    uint32_t flags = options->flags;
    if (!options->arguments || !options->arguments[0] || (flags & ~(uint32_t)KNOWN_FLAGS) ||
        ((flags & BERTH_PROCESS_DETACHED) && (flags & BERTH_PROCESS_GROUP))) {
        return BERTH_INVALID_ARGUMENT;
    }
    for (const char *const *change = options->environment; change && *change; change++) {
        if (!**change || **change == '=') {
            return BERTH_INVALID_ARGUMENT;
        }
    }
    const berth_status found[] = {
        brt_text_check(options->program ? options->program : options->arguments[0], BERTH_PATH_MAX),
        options->directory ? brt_text_check(options->directory, BERTH_PATH_MAX) : BERTH_OK,
        check_stdio(BERTH_SPAWN_INPUT, options->input, options->input_path, flags),
        check_stdio(BERTH_SPAWN_OUTPUT, options->output, options->output_path, flags),
        check_stdio(BERTH_SPAWN_ERROR, options->error, options->error_path, flags),
    };
    berth_status status = BERTH_OK;
    for (size_t i = 0; !status && i < sizeof found / sizeof *found; i++) {
        status = found[i];
    }
    return status;
}

static bool is_name_or_null(const char *name)
{
    return !name || (!brt_text_check(name, NAME_MAX_BYTES) && !strchr(name, '='));
}

static berth_status check_extras(const brt_spawn_request *request)
{
    const berth_process_extras *extras = &request->extras;
    const berth_stdio kinds[] = {request->options.input, request->options.output,
                                 request->options.error};
    bool valid = is_name_or_null(extras->user) && is_name_or_null(extras->id_variable) &&
                 extras->passed_count <= (extras->passed ? BERTH_PASSED_MAX : 0);
    for (size_t i = 0; valid && i < extras->passed_count; i++) {
        uint32_t number = extras->passed[i].number;
        valid = is_name_or_null(extras->passed[i].variable) &&
                (number >= BRT_STDIO_COUNT || kinds[number] == BERTH_STDIO_INHERIT);
    }
    return brt_unless(valid);
}

static berth_status request_read(const berth_process_options *options,
                                 const berth_process_extras *extras, brt_spawn_request *request)
{
    berth_status status = brt_options_read(options, &request->options, sizeof request->options);
    status = status ? status : brt_options_read(extras, &request->extras, sizeof request->extras);
    status = status ? status : check(&request->options);
    return status ? status : check_extras(request);
}

static size_t size_of(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

/* Gives the count, and adds the size of the text to `size`. */
static size_t measure(const char *const *texts, size_t *size)
{
    size_t count = 0;
    for (; texts && texts[count]; count++) {
        *size += size_of(texts[count]);
    }
    return count;
}

static char *keep(const char *text, char **room)
{
    if (!text) {
        return NULL;
    }
    char *kept = memcpy(*room, text, size_of(text));
    *room += size_of(text);
    return kept;
}

static void keep_all(const char *const *texts, size_t count, char **kept, char **room)
{
    for (size_t i = 0; i < count; i++) {
        kept[i] = keep(texts[i], room);
    }
    kept[count] = NULL;
}

/* The variables of `extras` are changes too, and come last. That of the child's id only removes an
 * inherited one, since the child alone can fill it in. */
static void add_variables(brt_command *self, const berth_process_extras *extras, char **room)
{
    for (size_t i = 0; i < extras->passed_count; i++) {
        const char *name = extras->passed[i].variable;
        if (name) {
            self->changes[self->change_count++] = *room;
            *room += 1 + snprintf(*room, strlen(name) + VALUE_SIZE, "%s=%" PRId64, name,
                                  (int64_t)brt_passed_value(&self->passing.each[i]));
        }
    }
    self->id_variable = keep(extras->id_variable, room);
    if (self->id_variable) {
        self->changes[self->change_count++] = self->id_variable;
    }
    self->changes[self->change_count] = NULL;
}

static brt_command *copy(const brt_spawn_request *request, const brt_passing *passing)
{
    const berth_process_options *options = &request->options;
    const berth_process_extras *extras = &request->extras;
    const berth_stdio kinds[] = {options->input, options->output, options->error};
    const char *paths[] = {options->input_path, options->output_path, options->error_path};
    size_t size = size_of(options->program) + size_of(options->directory) + size_of(paths[0]) +
                  size_of(paths[1]) + size_of(paths[2]) + size_of(extras->user) +
                  size_of(extras->id_variable);
    for (size_t i = 0; i < extras->passed_count; i++) {
        size += size_of(extras->passed[i].variable) + VALUE_SIZE;
    }
    size_t arguments = measure(options->arguments, &size);
    size_t changes = measure(options->environment, &size);
    size_t change_room = changes + extras->passed_count + 2;
    brt_command *self =
        malloc(sizeof *self + (arguments + 1 + change_room) * sizeof(char *) + size);
    if (!self) {
        return NULL;
    }
    char **arrays = (char **)(void *)(self + 1);
    *self = (brt_command){.arguments = arrays,
                          .changes = arrays + arguments + 1,
                          .change_count = changes,
                          .flags = options->flags,
                          .passing = *passing};
    char *room = (char *)(self->changes + change_room);
    keep_all(options->arguments, arguments, self->arguments, &room);
    keep_all(options->environment, changes, self->changes, &room);
    add_variables(self, extras, &room);
    self->user = keep(extras->user, &room);
    self->program = options->program ? keep(options->program, &room) : self->arguments[0];
    self->directory = keep(options->directory, &room);
    for (size_t i = 0; i < BRT_STDIO_COUNT; i++) {
        self->stdio[i].kind = kinds[i];
        self->stdio[i].path = keep(paths[i], &room);
    }
    return self;
}

/* It takes over `passing`, unless it gives null for lack of memory. A null command may be freed. */
static brt_command *command_make(const brt_spawn_request *request, brt_passing *passing)
{
    brt_command *self = copy(request, passing);
    if (!self || !(self->environment = brt_environment_copy())) {
        free(self);
        return NULL;
    }
    *passing = (brt_passing){0};
    return self;
}

static void command_free(brt_command *command)
{
    if (command) {
        passing_free(&command->passing);
        free(command->environment);
        free(command);
    }
}

/* ---- A running child ----
 * What can be done with a child that has started. */

/* Where an exit has to be polled for, the pause is this fraction of the time since the child's
 * start or last signal. */
#define PAUSE_SHARE 8
#define PAUSE_MIN (200 * BERTH_MICROSECOND)
#define PAUSE_MAX (100 * BERTH_MILLISECOND)

static const brt_identity pipe_identity = {.kind = BRT_HANDLE_PIPE};

void brt_child_init(brt_child *child, const brt_command *command)
{
    child->has_group = command->flags & BERTH_PROCESS_GROUP;
    child->quiet_since = berth_now();
    for (size_t i = 0; i < BRT_STDIO_COUNT; i++) {
        child->piped[i] = command->stdio[i].kind == BERTH_STDIO_PIPE;
        child->pipes[i] = -1;
    }
}

void brt_child_close_pipes(brt_child *child, berth_port *port)
{
    for (size_t i = 0; i < BRT_STDIO_COUNT; i++) {
        if (child->pipes[i] != -1) {
            port->backend->sync_calls->discard(child->pipes[i], pipe_identity);
        }
    }
}

static berth_status take_pipe(berth_handle *process, size_t index, berth_handle **pipe)
{
    brt_child *child = brt_child_of(process);
    if (index >= BRT_STDIO_COUNT || !child->piped[index]) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (child->pipes[index] == -1) {
        return BERTH_IN_USE;
    }
    berth_status status =
        brt_handle_attach(process->home.port, pipe_identity, child->pipes[index], pipe);
    if (!status) {
        child->pipes[index] = -1;
    }
    return status;
}

berth_status berth_process_take_pipe(berth_handle *process, berth_standard stream,
                                     berth_handle **pipe)
{
    berth_status status = brt_may_open(berth_handle_port(process), pipe);
    status = status ? status : brt_handle_lock(process, BRT_ON(PROCESS));
    if (status) {
        return status;
    }
    status = take_pipe(process, (size_t)stream, pipe);
    return brt_handle_unlock_with(process, status);
}

static brt_next child_advance(brt_op *op, brt_result result)
{
    if (result.status != BRT_LATER) {
        return brt_step_advance(op, result);
    }
    berth_time pause = (berth_now() - brt_child_of(brt_op_handle(op))->quiet_since) / PAUSE_SHARE;
    pause = pause < PAUSE_MIN ? PAUSE_MIN : pause;
    return brt_op_pause(op, pause < PAUSE_MAX ? pause : PAUSE_MAX, BERTH_OK);
}

static const brt_provider wait_provider = {
    .name = "process_wait",
    .handles = BRT_ON(PROCESS),
    .queue = BRT_INBOUND,
    BRT_SYSTEM_STEPS(brt_system_child_wait),
    .start = brt_step_start,
    .advance = child_advance,
};

berth_status berth_process_wait(berth_handle *process, berth_ticket *ticket)
{
    return brt_start_plain(process, ticket, &wait_provider);
}

berth_status berth_process_usage(berth_handle *process, berth_usage *usage)
{
    if (!usage) {
        return BERTH_INVALID_ARGUMENT;
    }
    *usage = (berth_usage){0};
    berth_status status = brt_handle_lock(process, BRT_ON(PROCESS));
    return status ? status : brt_handle_unlock_with(process, brt_child_usage(process, usage));
}

berth_status berth_process_signal(berth_handle *process, berth_process_scope scope, int number)
{
    berth_status status = brt_handle_lock(process, BRT_ON(PROCESS));
    if (status) {
        return status;
    }
    brt_child *child = brt_child_of(process);
    bool descendants = scope == BERTH_PROCESS_WITH_DESCENDANTS && child->has_group;
    status = brt_unless((descendants || scope == BERTH_PROCESS_ALONE) && number >= 1 &&
                        number <= BERTH_SIGNAL_MAX);
    if (!status) {
        child->quiet_since = berth_now();
        status = brt_child_signal(process, descendants, number);
    }
    return brt_handle_unlock_with(process, status);
}

berth_status berth_process_stop(berth_handle *process, berth_process_scope scope)
{
    return berth_process_signal(process, scope, BERTH_SIGTERM);
}

berth_status berth_process_kill(berth_handle *process, berth_process_scope scope)
{
    return berth_process_signal(process, scope, BERTH_SIGKILL);
}

/* ---- Spawning ----
 * Starting a child. Loading a program can wait for a disk, so a file thread does it. */

typedef struct spawn_args {
    brt_command *command;
    berth_handle *opened;
} spawn_args;

BRT_KEYED_ARGS(spawn_args, args_of);

/* The handle is made first, so that nothing can fail once the child runs. */
static brt_result start_child(berth_port *port, spawn_args *args)
{
    if (!(args->command->flags & BERTH_PROCESS_DETACHED)) {
        brt_identity is = {.kind = BRT_HANDLE_PROCESS};
        berth_status status = brt_handle_attach(port, is, -1, &args->opened);
        if (status) {
            return brt_outcome((int)status, 0);
        }
    }
    brt_result result = brt_child_start(args->command, args->opened);
    if (result.status && args->opened) {
        brt_handle_discard(args->opened);
    }
    return result;
}

static void perform(brt_work *work, brt_worker *worker)
{
    brt_op *op = brt_op_of_work(work);
    brt_result result = start_child(worker->port, args_of(op));
    passing_free(&args_of(op)->command->passing); /* here, since a close may wait */
    brt_op_report(op, result);
}

static brt_next start(brt_op *op)
{
    return brt_blocking_submit(&brt_op_port(op)->threads->files, op, perform);
}

/* A child that has started is reported as a success, even if a cancel came meanwhile. */
static brt_next spawn_advance(brt_op *op, brt_result result)
{
    op->done = result.bytes;
    return brt_op_end(op, result.status, result.native_error);
}

static void clean_up(brt_op *op)
{
    command_free(args_of(op)->command);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = args_of(op)->opened;
}

static const brt_provider spawn_provider = {
    .name = "process_spawn",
    .start = start,
    .advance = spawn_advance,
    .withdraw = brt_step_withdraw,
    .clean_up = clean_up,
    .describe = describe,
};

static berth_status start_request(berth_port *port, brt_op *op, void *key,
                                  const brt_spawn_request *request)
{
    brt_passing passing = {0};
    berth_handle *handles[BERTH_PASSED_MAX];
    berth_status status =
        passing_begin(&passing, port, request->extras.passed, request->extras.passed_count);
    size_t count = passing_take_handles(&passing, handles);
    if (!status && !(args_of(op)->command = command_make(request, &passing))) {
        status = BERTH_NO_MEMORY;
    }
    passing_free(&passing);
    brt_worker *worker = brt_port_ref(port);
    status = brt_start_on_port(port, op, key, status);
    passing_conclude(handles, count, !status);
    brt_port_unref(port, worker);
    return status;
}

berth_status berth_process_spawn_with(berth_port *port, berth_ticket *ticket, void *key,
                                      const berth_process_options *options,
                                      const berth_process_extras *extras)
{
    berth_status status = brt_op_claim(ticket, &spawn_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *args_of(op) = (spawn_args){0};
    brt_spawn_request request;
    status = brt_port_check(port);
    status = status ? status : request_read(options, extras, &request);
    return status ? brt_op_refuse(op, status) : start_request(port, op, key, &request);
}

berth_status berth_process_spawn(berth_port *port, berth_ticket *ticket, void *key,
                                 const berth_process_options *options)
{
    return berth_process_spawn_with(port, ticket, key, options, NULL);
}
