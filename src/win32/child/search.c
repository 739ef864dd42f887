#include "child/search.h"

#include "sys/path.h"

#include <stdlib.h>
#include <wchar.h>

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
