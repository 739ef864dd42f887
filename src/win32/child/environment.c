/* A block is sorted by name, and case does not tell names apart. */
#include "child/environment.h"

#include "sys/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

/* Winsock and the cryptographic providers do not load without it. */
#define ESSENTIAL L"SystemRoot"
#define PWD_IS L"PWD="

/* Of several with one name, the one with the highest `order` holds. */
typedef struct entry {
    const wchar_t *text;
    size_t order;
} entry;

static const wchar_t *next_entry(const wchar_t *text)
{
    return text + wcslen(text) + 1;
}

void *brt_environment_copy(void)
{
    wchar_t *block = GetEnvironmentStringsW();
    if (!block) {
        return NULL;
    }
    const wchar_t *end = block;
    while (*end) {
        end = next_entry(end);
    }
    size_t count = (size_t)(end - block) + 1;
    wchar_t *copy = malloc(count * sizeof *copy);
    if (copy) {
        wmemcpy(copy, block, count);
    }
    FreeEnvironmentStringsW(block);
    return copy;
}

/* A name may begin with '=': that is how each drive's current directory is passed on. */
static int name_length(const wchar_t *text)
{
    return 1 + (int)wcscspn(text + 1, L"=");
}

static int compare_names(const wchar_t *first, const wchar_t *second)
{
    return CompareStringOrdinal(first, name_length(first), second, name_length(second), TRUE) -
           CSTR_EQUAL;
}

static int compare_entries(const void *first, const void *second)
{
    const entry *a = first;
    const entry *b = second;
    int by_name = compare_names(a->text, b->text);
    return by_name ? by_name : (a->order > b->order) - (a->order < b->order);
}

const wchar_t *brt_environment_find(const wchar_t *block, const wchar_t *name)
{
    for (; *block; block = next_entry(block)) {
        if (!compare_names(block, name) && block[name_length(block)]) {
            return block + name_length(block) + 1;
        }
    }
    return NULL;
}

static DWORD join(entry *entries, size_t count, wchar_t **block)
{
    qsort(entries, count, sizeof *entries, compare_entries);
    size_t size = 2; /* an empty block has two terminators too */
    for (size_t i = 0; i < count; i++) {
        size += wcslen(entries[i].text) + 1;
    }
    wchar_t *end = *block = calloc(size, sizeof **block);
    for (size_t i = 0; end && i < count; i++) {
        const wchar_t *text = entries[i].text;
        bool replaced = i + 1 < count && !compare_names(text, entries[i + 1].text);
        if (!replaced && text[name_length(text)]) {
            wmemcpy(end, text, wcslen(text) + 1);
            end += wcslen(text) + 1;
        }
    }
    return end ? 0 : ERROR_NOT_ENOUGH_MEMORY;
}

/* Windows has no PWD, but Git Bash and MSYS set one, with these slashes, and make takes it on
 * trust. */
static wchar_t *pwd_entry(const wchar_t *directory)
{
    size_t name = wcslen(PWD_IS);
    wchar_t *text = calloc(name + wcslen(directory) + 1, sizeof *text);
    if (!text) {
        return NULL;
    }
    wmemcpy(text, PWD_IS, name + 1);
    for (size_t i = 0; directory[i]; i++) {
        text[name + i] = directory[i] == L'\\' ? L'/' : directory[i];
    }
    return text;
}

/* `pwd` takes the place of an inherited one, unless it is null. */
static DWORD merge(const brt_command *command, wchar_t *const *changes, const wchar_t *pwd,
                   wchar_t **block)
{
    size_t room = command->change_count + 2;
    for (const wchar_t *text = command->environment; *text; text = next_entry(text)) {
        room++;
    }
    entry *entries = calloc(room, sizeof *entries);
    if (!entries) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    size_t count = 0;
    bool inherits = !(command->flags & BERTH_PROCESS_EMPTY_ENVIRONMENT);
    for (const wchar_t *text = command->environment; *text; text = next_entry(text)) {
        if (inherits || !compare_names(text, ESSENTIAL)) {
            entries[count] = (entry){pwd && !compare_names(text, pwd) ? pwd : text, count};
            count++;
        }
    }
    wchar_t cap[ARRAYSIZE(BRT_QUOTA_VARIABLE) + 16];
    uint32_t quota = inherits ? brt_cpu_quota() : 0;
    if (quota) {
        (void)swprintf(cap, ARRAYSIZE(cap), BRT_QUOTA_VARIABLE L"=%u", (unsigned)quota);
        entries[count] = (entry){cap, count};
        count++;
    }
    for (size_t i = 0; i < command->change_count; i++, count++) {
        entries[count] = (entry){changes[i], count};
    }
    DWORD code = join(entries, count, block);
    free(entries);
    return code;
}

DWORD brt_environment_of(const brt_command *command, const wchar_t *directory, wchar_t **block)
{
    *block = NULL;
    wchar_t **changes = (wchar_t **)calloc(command->change_count + 1, sizeof *changes);
    if (!changes) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    wchar_t *pwd = directory ? pwd_entry(directory) : NULL;
    DWORD code = directory && !pwd ? ERROR_NOT_ENOUGH_MEMORY : 0;
    for (size_t i = 0; !code && i < command->change_count; i++) {
        code = brt_widen(command->changes[i], &changes[i]);
    }
    code = code ? code : merge(command, changes, pwd, block);
    free(pwd);
    for (size_t i = 0; i < command->change_count; i++) {
        free(changes[i]);
    }
    free((void *)changes);
    return code;
}
