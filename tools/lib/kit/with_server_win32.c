/* with-server SERVER CLIENT: starts the first command, and runs the second with --port and the port
 * in the server's banner. Both end with this program. It does not use berth, which is on trial. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define PATIENCE_MS 120000

static void check(BOOL succeeded, const char *problem)
{
    if (!succeeded) {
        (void)fprintf(stderr, "with-server: %s (error %lu)\n", problem, GetLastError());
        exit(1);
    }
}

static HANDLE start(char *command, HANDLE output)
{
    STARTUPINFOA startup = {.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = output,
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION child;
    check(CreateProcessA(NULL, command, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child),
          "cannot start a program");
    CloseHandle(child.hThread);
    return child.hProcess;
}

static DWORD WINAPI give_up_later(void *unused)
{
    (void)unused;
    Sleep(PATIENCE_MS);
    check(FALSE, "timed out");
    return 0;
}

int main(int argc, char **argv)
{
    check(argc == 3, "needs two commands");
    HANDLE job = CreateJobObjectA(NULL, NULL);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    check(SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits) &&
              AssignProcessToJobObject(job, GetCurrentProcess()) &&
              CreateThread(NULL, 0, give_up_later, NULL, 0, NULL),
          "cannot watch over the programs");

    HANDLE banner, output;
    SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
    check(CreatePipe(&banner, &output, &inherited, 0), "cannot make a pipe");
    HANDLE server = start(argv[1], output);
    CloseHandle(output);
    char line[256] = "";
    for (DWORD size = 0, got; !strchr(line, '\n'); size += got)
        check(ReadFile(banner, line + size, 1, &got, NULL) && size < sizeof line - 2,
              "the server did not start");
    const char *colon = strrchr(line, ':');
    check(colon != NULL, "the server named no port");

    char command[1024];
    (void)snprintf(command, sizeof command, "%s --port %lu", argv[2], strtoul(colon + 1, NULL, 10));
    HANDLE client = start(command, GetStdHandle(STD_OUTPUT_HANDLE));
    DWORD code = 1;
    WaitForSingleObject(client, INFINITE);
    GetExitCodeProcess(client, &code);
    check(WaitForSingleObject(server, 0) == WAIT_TIMEOUT, "the server ended early");
    TerminateProcess(server, 0);
    WaitForSingleObject(server, INFINITE);
    return code != 0;
}
