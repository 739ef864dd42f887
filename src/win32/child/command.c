/* From a command to what CreateProcess takes. */
#include "child/child.h"
#include "sys/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

/* ---- The command line ---- */

#define BATCH_LINE_MAX 8191

/* No AutoRun commands, no delayed expansion, and only the outermost quotes are removed. */
#define BATCH_PREFIX L"cmd.exe /d /v:off /s /c \""

typedef struct writer {
    wchar_t *line;
    size_t length; /* it goes on counting past the end */
} writer;

static void put(writer *self, wchar_t character, size_t times)
{
    for (; times; times--, self->length++) {
        if (self->length < BRT_COMMAND_LINE_MAX) {
            self->line[self->length] = character;
        }
    }
}

static void put_text(writer *self, const wchar_t *text, bool quoted)
{
    put(self, L'"', quoted);
    for (; *text; text++) {
        put(self, *text, 1);
    }
    put(self, L'"', quoted);
}

/* Some C libraries expand wildcards, unless they are in quotes. */
static bool needs_quotes(const wchar_t *text)
{
    return !*text || wcspbrk(text, L" \t\n\v\"'*?");
}

/* The first argument has no escapes: it runs from quote to quote. */
static bool put_name(writer *self, const wchar_t *text)
{
    put_text(self, text, needs_quotes(text));
    return !wcschr(text, L'"');
}

/* Backslashes are themselves, except before a quote. */
static bool put_argument(writer *self, const wchar_t *text)
{
    if (!needs_quotes(text)) {
        put_text(self, text, false);
        return true;
    }
    put(self, L'"', 1);
    size_t backslashes = 0;
    for (; *text; text++) {
        put(self, L'\\', *text == L'"' ? backslashes + 1 : 0);
        put(self, *text, 1);
        backslashes = *text == L'\\' ? backslashes + 1 : 0;
    }
    put(self, L'\\', backslashes);
    put(self, L'"', 1);
    return true;
}

/* A script's own lines parse an argument again, with or without its quotes, so no escape is safe.
 * If it passes one on, a backslash before the closing quote would join it to the next. */
static bool put_batch_argument(writer *self, const wchar_t *text)
{
    bool quoted = !*text;
    for (const wchar_t *at = text; *at; at++) {
        if (*at < L' ' || wcschr(L"\"%!^&|<>", *at)) {
            return false;
        }
        quoted |= *at > L'~' || wcschr(L" ,;=()*?'", *at);
    }
    put_text(self, text, quoted);
    return !quoted || !*text || text[wcslen(text) - 1] != L'\\';
}

static DWORD put_widened(writer *self, const char *text, bool (*put_one)(writer *, const wchar_t *))
{
    wchar_t *wide;
    DWORD code = brt_widen(text, &wide);
    if (!code && !put_one(self, wide)) {
        code = ERROR_INVALID_PARAMETER;
    }
    free(wide);
    return code;
}

static DWORD put_rest(writer *self, char *const *arguments,
                      bool (*put_one)(writer *, const wchar_t *))
{
    DWORD code = 0;
    while (!code && *++arguments) {
        put(self, L' ', 1);
        code = put_widened(self, *arguments, put_one);
    }
    return code;
}

static DWORD finish(writer *self, size_t limit)
{
    put(self, L'\0', 1);
    return self->length > limit ? ERROR_INSUFFICIENT_BUFFER : 0;
}

DWORD brt_command_line(char *const *arguments, wchar_t *line)
{
    writer self = {0};
    self.line = line;
    DWORD code = put_widened(&self, arguments[0], put_name);
    code = code ? code : put_rest(&self, arguments, put_argument);
    return code ? code : finish(&self, BRT_COMMAND_LINE_MAX);
}

DWORD brt_batch_command_line(const wchar_t *script, char *const *arguments, wchar_t *line)
{
    if (wcspbrk(script, L"\"%")) {
        return ERROR_INVALID_PARAMETER;
    }
    writer self = {0};
    self.line = line;
    put_text(&self, BATCH_PREFIX, false);
    put_text(&self, script, true);
    DWORD code = put_rest(&self, arguments, put_batch_argument);
    put(&self, L'"', 1);
    return code ? code : finish(&self, BATCH_LINE_MAX);
}

/* ---- Finding the program ---- */

typedef struct candidate {
    wchar_t text[BRT_PROGRAM_MAX];
    size_t length; /* BRT_PROGRAM_MAX once it has become too long */
} candidate;

static void append(candidate *self, const wchar_t *text, size_t length)
{
    if (self->length + length >= BRT_PROGRAM_MAX) {
        self->length = BRT_PROGRAM_MAX;
        return;
    }
    wmemcpy(self->text + self->length, text, length);
    self->length += length;
    self->text[self->length] = L'\0';
}

static void append_directory(candidate *self, const wchar_t *text, size_t length)
{
    append(self, text, length);
    if (length && !wcschr(L"\\/", text[length - 1])) {
        append(self, L"\\", 1);
    }
}

static bool is_relative(const wchar_t *path)
{
    return path[0] != L'\\' && path[0] != L'/' && path[1] != L':';
}

/* Making the path normal drops its last dots and spaces, which would hide a batch file. */
static bool exists(const candidate *self, wchar_t *found)
{
    DWORD length = self->length < BRT_PROGRAM_MAX
                       ? GetFullPathNameW(self->text, BRT_PROGRAM_MAX, found, NULL)
                       : 0;
    DWORD attributes =
        length && length < BRT_PROGRAM_MAX ? GetFileAttributesW(found) : INVALID_FILE_ATTRIBUTES;
    return attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

static bool has_extension(const wchar_t *name)
{
    const wchar_t *dot = wcsrchr(name, L'.');
    return dot && !wcspbrk(dot, L"\\/");
}

/* `folder` has `length` characters, which may be none. */
static bool find_in(const wchar_t *directory, const wchar_t *folder, size_t length,
                    const wchar_t *name, wchar_t *found)
{
    static const wchar_t *const extensions[] = {L".com", L".exe", L".bat", L".cmd"};
    candidate self = {0};
    if (directory && is_relative(length ? folder : name)) {
        append_directory(&self, directory, wcslen(directory));
    }
    append_directory(&self, folder, length);
    append(&self, name, wcslen(name));
    if (has_extension(name) && exists(&self, found)) {
        return true;
    }
    size_t stem = self.length;
    for (size_t i = 0; i < ARRAYSIZE(extensions); i++) {
        self.length = stem;
        append(&self, extensions[i], wcslen(extensions[i]));
        if (exists(&self, found)) {
            return true;
        }
    }
    /* In PATH, a file with no extension is usually a script for another system. */
    self.length = stem;
    append(&self, L"", 0);
    return !length && exists(&self, found);
}

/* An entry in quotes may have a semicolon in it. */
static bool search(const wchar_t *directory, const wchar_t *rest, const wchar_t *name,
                   wchar_t *found)
{
    while (rest && *rest) {
        bool quoted = *rest == L'"';
        const wchar_t *folder = rest + quoted;
        size_t length = wcscspn(folder, quoted ? L"\"" : L";");
        if (length && find_in(directory, folder, length, name, found)) {
            return true;
        }
        rest = wcschr(folder + length, L';');
        rest = rest ? rest + 1 : NULL;
    }
    return false;
}

DWORD brt_program_find(const char *program, const wchar_t *directory, const wchar_t *search_path,
                       wchar_t *found)
{
    wchar_t *name;
    DWORD code = brt_widen(program, &name);
    if (code) {
        return code;
    }
    bool located = wcspbrk(name, L"\\/:") ? find_in(directory, L"", 0, name, found)
                                          : search(directory, search_path, name, found);
    free(name);
    return located ? 0 : ERROR_FILE_NOT_FOUND;
}

/* A \\?\ path keeps its last dots and spaces. */
bool brt_is_batch_file(const wchar_t *found)
{
    size_t length = wcslen(found);
    while (length && (found[length - 1] == L'.' || found[length - 1] == L' ')) {
        length--;
    }
    return length > 4 && (!_wcsnicmp(found + length - 4, L".bat", 4) ||
                          !_wcsnicmp(found + length - 4, L".cmd", 4));
}

static bool has_beside(const wchar_t *found, size_t folder, const wchar_t *name)
{
    wchar_t path[BRT_PROGRAM_MAX + MAX_PATH];
    wmemcpy(path, found, folder);
    wmemcpy(path + folder, name, wcslen(name) + 1);
    return GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES;
}

/* The shells in Git's `bin` start those in its `usr/bin`. */
bool brt_is_cygwin_program(const wchar_t *found)
{
    const wchar_t *slash = wcsrchr(found, L'\\');
    size_t folder = slash ? (size_t)(slash - found) + 1 : 0;
    bool shell = !_wcsicmp(found + folder, L"bash.exe") || !_wcsicmp(found + folder, L"sh.exe");
    return has_beside(found, folder, L"msys-2.0.dll") ||
           has_beside(found, folder, L"cygwin1.dll") ||
           (shell && has_beside(found, folder, L"..\\usr\\bin\\msys-2.0.dll"));
}

/* ---- The environment ----
 * A block is sorted by name, and case does not tell names apart. */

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
    /* The child's job hides this process's cap, and cannot repeat it: a nested job's rate is a
     * share of its parent's, so the child would get that share twice over. */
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
