/* A command is one block: the struct, then its arrays, then their text. */
#include "io/child/command.h"

#include "base/arguments.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

static berth_status check_extras(const brt_request *request)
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

berth_status brt_request_read(const berth_process_options *options,
                              const berth_process_extras *extras, brt_request *request)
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

static brt_command *copy(const brt_request *request, const brt_passing *passing)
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

brt_command *brt_command_make(const brt_request *request, brt_passing *passing)
{
    brt_command *self = copy(request, passing);
    if (!self || !(self->environment = brt_environment_copy())) {
        free(self);
        return NULL;
    }
    *passing = (brt_passing){0};
    return self;
}

void brt_command_free(brt_command *command)
{
    if (command) {
        brt_passing_free(&command->passing);
        free(command->environment);
        free(command);
    }
}
