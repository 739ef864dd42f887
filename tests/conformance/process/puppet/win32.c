#include "puppet.h"

#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define TEXT_MAX 32768

/* The C library's own way of taking the command line apart. */
#ifdef _MSC_VER
#include <corecrt_startup.h>

static wchar_t **wide_arguments(int *count)
{
    _configure_wide_argv(_crt_argv_unexpanded_arguments);
    *count = __argc;
    return __wargv;
}
#else
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __wgetmainargs(int *count, wchar_t ***arguments, wchar_t ***environment, int expands,
                   int *startup);

static wchar_t **wide_arguments(int *count)
{
    wchar_t **arguments, **environment;
    __wgetmainargs(count, &arguments, &environment, 0, &(int){0});
    return arguments;
}
#endif

const int puppet_stop_signal = SIGBREAK;

static char *narrow(const wchar_t *text)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *made = malloc((size_t)size);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, made, size, NULL, NULL);
    return made;
}

char **puppet_arguments(char **given)
{
    for (int i = 0; i < 3; i++)
        _setmode(i, _O_BINARY);
    int count;
    wchar_t **arguments = wide_arguments(&count);
    for (int i = 0; i < count && given[i]; i++)
        given[i] = narrow(arguments[i]);
    return given;
}

const char *puppet_variable(const char *name)
{
    static wchar_t wide[TEXT_MAX], value[TEXT_MAX];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, TEXT_MAX);
    value[0] = L'\0';
    SetLastError(0);
    return GetEnvironmentVariableW(wide, value, TEXT_MAX) || !GetLastError() ? narrow(value) : NULL;
}

const char *puppet_directory(void)
{
    static wchar_t path[TEXT_MAX];
    GetCurrentDirectoryW(TEXT_MAX, path);
    return narrow(path);
}

bool puppet_start_sleeper(void)
{
    static wchar_t path[TEXT_MAX];
    GetModuleFileNameW(NULL, path, TEXT_MAX);
    return _wspawnl(_P_NOWAIT, path, L"berth-puppet", L"sleep", NULL) != -1;
}

bool puppet_has_pipe(unsigned long value)
{
    return GetFileType((HANDLE)(uintptr_t)value) == FILE_TYPE_PIPE;
}

bool puppet_write(int descriptor, const char *text)
{
    return _write(descriptor, text, (unsigned)strlen(text)) > 0;
}

double puppet_processor_time(void)
{
    FILETIME began, ended, system, user;
    GetProcessTimes(GetCurrentProcess(), &began, &ended, &system, &user);
    return ((double)system.dwLowDateTime + user.dwLowDateTime) / 1e7;
}

void puppet_sleep(unsigned seconds)
{
    Sleep(seconds * 1000);
}
