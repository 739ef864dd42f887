/* A systemd service. The test is its own manager: it has the notification socket, and sets up what
 * the service would inherit. */
#include "fixtures.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int manager;

static void open_manager(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = address.sun_path;
    int length = snprintf(name, sizeof address.sun_path, "@berth-manager-%d", getpid());
    set_environment("NOTIFY_SOCKET", name);
    name[0] = '\0';
    manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)length);
    CHECK_EQ(bind(manager, (struct sockaddr *)&address, size), 0);
}

static const char *heard(void)
{
    static char message[100];
    ssize_t size = recv(manager, message, sizeof message - 1, 0);
    message[size < 0 ? 0 : size] = '\0';
    return message;
}

static int start_and_stop(int argc, char **argv)
{
    CHECK(argc == 1 && !strcmp(argv[0], "server") && !getenv("NOTIFY_SOCKET"));
    CHECK_STR(heard(), "");
    CHECK_OK(berth_service_starting(1));
    CHECK_STR(heard(), "EXTEND_TIMEOUT_USEC=1000");
    CHECK_OK(berth_service_ready());
    CHECK_OK(berth_service_starting(BERTH_SECOND));
    CHECK_STR(heard(), "READY=1");
    CHECK_OK(berth_service_stopping(2 * BERTH_SECOND));
    CHECK_STR(heard(), "STOPPING=1\nEXTEND_TIMEOUT_USEC=2000000");
    CHECK_OK(berth_service_ready());
    CHECK_OK(berth_service_stopping(BERTH_FOREVER));
    CHECK_STR(heard(), "STOPPING=1\nEXTEND_TIMEOUT_USEC=4294967295000");
    return 7;
}

TEST(service, reports_each_step_and_never_goes_back)
{
    open_manager();
    CHECK_EQ(berth_service_main(1, (char *[]){"server", NULL}, start_and_stop), 7);
    CHECK_STR(heard(), "");
}

static int say_ready(int argc, char **argv)
{
    (void)argc, (void)argv;
    return (int)berth_service_ready();
}

static berth_status ready_with(const char *address)
{
    set_environment("NOTIFY_SOCKET", address);
    return (berth_status)berth_service_main(0, NULL, say_ready);
}

TEST(service, says_why_the_manager_cannot_be_told)
{
    char too_long[200] = {0};
    CHECK_OK(ready_with(NULL));
    CHECK_OK(ready_with(""));
    CHECK_STATUS(ready_with("relative"), BERTH_NOT_SUPPORTED);
    CHECK_STATUS(ready_with(memset(too_long, '@', sizeof too_long - 1)), BERTH_NAME_TOO_LONG);
    open_manager();
    close(manager);
    CHECK_STATUS((berth_status)berth_service_main(0, NULL, say_ready), BERTH_REFUSED);
}

/* Descriptors 3 to 5 may be the test runner's, so a forked process is the service. */
static void run_with_three_sockets(pid_t pid_error, const char *count, berth_service_body *body)
{
    pid_t child = fork();
    if (child == 0) {
        for (int number = 3; number <= 5; number++) {
            int made = socket(AF_INET, SOCK_STREAM, 0);
            struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
            CHECK(!bind(made, (struct sockaddr *)&own, sizeof own) && !listen(made, 1));
            CHECK(made == number || (dup2(made, number) == number && !close(made)));
        }
        char pid[20];
        (void)snprintf(pid, sizeof pid, "%d", getpid() + pid_error);
        set_environment("LISTEN_PID", pid);
        set_environment("LISTEN_FDS", count);
        set_environment("LISTEN_FDNAMES", "web:admin");
        _exit(berth_service_main(0, NULL, body));
    }
    int ending;
    CHECK_EQ(waitpid(child, &ending, 0), child);
    CHECK_EQ(ending, 0);
}

static berth_native take(berth_port *port, const char *name)
{
    berth_handle *taken;
    CHECK_OK(berth_service_socket(port, name, &taken));
    return berth_handle_native(taken);
}

static int take_all(int argc, char **argv)
{
    (void)argc, (void)argv;
    CHECK(!getenv("LISTEN_PID") && !getenv("LISTEN_FDS") && !getenv("LISTEN_FDNAMES"));
    for (int number = 3; number <= 5; number++)
        CHECK_EQ(fcntl(number, F_GETFD), FD_CLOEXEC);
    berth_handle *none;
    berth_port *over = port_create(1), *port = port_create(1);
    berth_port_shutdown(over);
    CHECK_STATUS(berth_service_socket(over, "admin", &none), BERTH_SHUT_DOWN);
    CHECK_STATUS(berth_service_socket(port, NULL, NULL), BERTH_INVALID_ARGUMENT);
    CHECK_EQ(take(port, "admin"), 4);
    CHECK_STATUS(berth_service_socket(port, "admin", &none), BERTH_NOT_FOUND);
    CHECK_EQ(take(port, NULL), 3);
    CHECK_EQ(take(port, "unknown"), 5);
    CHECK_STATUS(berth_service_socket(port, NULL, &none), BERTH_NOT_FOUND);
    return berth_port_destroy(over) || berth_port_destroy(port);
}

TEST(service, takes_each_passed_socket_once_and_hides_them_from_children)
{
    run_with_three_sockets(0, "3", take_all);
}

static berth_status refusal;

static int take_none(int argc, char **argv)
{
    (void)argc, (void)argv;
    berth_handle *none;
    berth_port *port = port_create(1);
    CHECK_STATUS(berth_service_socket(port, NULL, &none), refusal);
    return (int)berth_port_destroy(port);
}

TEST(service, takes_no_socket_that_is_for_another_process_or_is_miscounted)
{
    refusal = BERTH_NOT_FOUND;
    run_with_three_sockets(1, "3", take_none);
    run_with_three_sockets(0, "0", take_none);
    refusal = BERTH_INVALID_ARGUMENT;
    static const char *const counts[] = {"", "3x", "-1", "2147483647", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        run_with_three_sockets(0, counts[i], take_none);
}
