/* systemd's protocols for a service: datagrams to $NOTIFY_SOCKET, and the sockets of $LISTEN_FDS.
 * Its stop is SIGTERM, and it reads the exit code itself.
 *
 * berth_service_main fills `manager` before there are other threads. */
#include "base/arguments.h"
#include "io/signal.h"
#include "sys/errors.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FIRST_PASSED 3

typedef struct passed_socket {
    const char *name;
    atomic_bool taken;
} passed_socket;

static struct {
    struct sockaddr_un address;
    socklen_t address_size; /* 0 if there is nobody to tell */
    berth_status address_problem, sockets_problem;
    passed_socket *sockets; /* their names follow them, in the same block */
    int socket_count;
    atomic_bool ready, stopping;
} manager;

/* A leading @ stands for the abstract namespace. */
static berth_status read_address(const char *text)
{
    size_t length = strlen(text);
    if (*text != '/' && *text != '@') {
        return BERTH_NOT_SUPPORTED;
    }
    if (length >= sizeof manager.address.sun_path) {
        return BERTH_NAME_TOO_LONG;
    }
    manager.address.sun_family = AF_UNIX;
    memcpy(manager.address.sun_path, text, length);
    manager.address.sun_path[0] = *text == '@' ? '\0' : '/';
    manager.address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    return BERTH_OK;
}

/* Gives -1 unless the text is a decimal number that fits. */
static int number_in(const char *text)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    return end != text && !*end && number <= INT_MAX ? (int)number : -1;
}

/* `names` are separated by colons. A socket that they leave out is "unknown", as systemd has it. */
static berth_status read_sockets(int count, const char *names)
{
    for (int i = 0; i < count; i++) {
        if (fcntl(FIRST_PASSED + i, F_SETFD, FD_CLOEXEC)) {
            return BERTH_INVALID_ARGUMENT;
        }
    }
    if (count <= 0) {
        return brt_unless(count == 0);
    }
    size_t names_size = names ? strlen(names) + 1 : 0;
    passed_socket *sockets = calloc(1, (size_t)count * sizeof *sockets + names_size);
    if (!sockets) {
        return BERTH_NO_MEMORY;
    }
    char *rest = names ? memcpy(sockets + count, names, names_size) : NULL;
    for (int i = 0; i < count; i++) {
        sockets[i].name = rest ? strsep(&rest, ":") : "unknown";
    }
    manager.sockets = sockets;
    manager.socket_count = count;
    return BERTH_OK;
}

int berth_service_main(int argc, char **argv, berth_service_body *body)
{
    const char *address = getenv("NOTIFY_SOCKET");
    if (address && *address) {
        manager.address_problem = read_address(address);
    }
    const char *addressee = getenv("LISTEN_PID"), *count = getenv("LISTEN_FDS");
    if (addressee && count && number_in(addressee) == getpid()) {
        manager.sockets_problem = read_sockets(number_in(count), getenv("LISTEN_FDNAMES"));
    }
    unsetenv("NOTIFY_SOCKET");
    unsetenv("LISTEN_PID");
    unsetenv("LISTEN_FDS");
    unsetenv("LISTEN_FDNAMES");
    return body(argc, argv);
}

/* On a new socket each time, so that the process keeps no descriptor for this. */
static berth_status notify(const char *message)
{
    if (!manager.address_size) {
        return manager.address_problem;
    }
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sender < 0) {
        return brt_fail_errno();
    }
    ssize_t sent;
    do {
        sent = sendto(sender, message, strlen(message), MSG_NOSIGNAL,
                      (const struct sockaddr *)&manager.address, manager.address_size);
    } while (sent < 0 && errno == EINTR);
    berth_status status = sent < 0 ? brt_fail_errno() : BERTH_OK;
    close(sender);
    return status;
}

static berth_status ask_for_time(const char *state, berth_time within)
{
    char message[64];
    snprintf(message, sizeof message, "%sEXTEND_TIMEOUT_USEC=%" PRIu64, state,
             brt_service_wait_ms(within) * UINT64_C(1000));
    return notify(message);
}

berth_status berth_service_starting(berth_time within)
{
    return manager.ready || manager.stopping ? BERTH_OK : ask_for_time("", within);
}

berth_status berth_service_ready(void)
{
    manager.ready = true;
    return manager.stopping ? BERTH_OK : notify("READY=1");
}

berth_status berth_service_stopping(berth_time within)
{
    manager.stopping = true;
    return ask_for_time("STOPPING=1\n", within);
}

berth_status berth_service_stopped(int exit_code)
{
    (void)exit_code;
    (void)fflush(NULL);
    return BERTH_OK;
}

berth_status berth_service_socket(berth_port *port, const char *name, berth_handle **socket)
{
    if (!port || !socket) {
        return BERTH_INVALID_ARGUMENT;
    }
    *socket = NULL;
    for (int i = 0; i < manager.socket_count; i++) {
        passed_socket *passed = &manager.sockets[i];
        if ((!name || !strcmp(name, passed->name)) && !atomic_exchange(&passed->taken, true)) {
            berth_status status = berth_adopt(port, FIRST_PASSED + i, socket);
            passed->taken = !status;
            return status;
        }
    }
    return manager.sockets_problem ? manager.sockets_problem : BERTH_NOT_FOUND;
}
