/* What a sandbox lacks: berth makes up for it, or refuses what would not be safe. */
#include "../../io/datagrams.h"
#include "../linux.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

static int plain_name_listener(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "berth/%s", name);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK_CALL(bind(listener, (struct sockaddr *)&address,
                    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)));
    CHECK_CALL(listen(listener, 1));
    return listener;
}

/* gVisor's SO_PEERCRED names the caller, whoever the peer is. */
TEST(sandboxes, plain_names_and_peers_are_refused_where_a_peer_is_not_known)
{
    if (peers_are_known())
        SKIP("this system says who a local stream's peer is");
    berth_port *port = port_with_workers(1);
    berth_handle *made = NULL;
    CHECK_STATUS(berth_local_listen(port, unique_name(), &made), BERTH_NOT_SUPPORTED);
    const char *name = unique_name();
    int listener = plain_name_listener(name);
    struct op op = {0};
    AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, name), BERTH_NOT_SUPPORTED);
    CHECK_STATUS(berth_adopt(port, listener, &made), BERTH_NOT_SUPPORTED);
    CHECK(!made && !op.result.opened);
    CHECK_CALL(close(listener));
    berth_peer peer;
    CHECK_STATUS(berth_local_peer(link_open(port, LOCAL).reader, &peer), BERTH_NOT_SUPPORTED);
    CHECK(!peer.same_user && !peer.user[0]);
    CHECK_OK(berth_port_destroy(port));
}

/* gVisor's SO_ACCEPTCONN is for TCP only, so a socket with a name and no peer is taken for one. */
TEST(sandboxes, adopted_unix_listener_accepts)
{
    berth_port *port = port_with_workers(1);
    char name[BERTH_LOCAL_NAME_MAX];
    snprintf(name, sizeof name, BERTH_LOCAL_ABSTRACT "%s", unique_name());
    berth_handle *first = NULL;
    CHECK_OK(berth_local_listen(port, name, &first));
    berth_handle *listener = adopt_descriptor(port, dup(descriptor_of(first)));
    struct op op = {0};
    AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, name));
    check_carries(op.result.opened, accept_one(listener));
    berth_handle *unnamed = adopt_descriptor(port, socket(AF_UNIX, SOCK_STREAM, 0));
    CHECK_INVALID(berth_accept(unnamed, op_ticket(&op)));
    CHECK_OK(berth_port_destroy(port));
}

/* Each filter gives Linux the answer that gVisor has of itself. */

TEST(sandboxes, lock_is_refused_where_a_handle_cannot_own_one)
{
    berth_port *port = port_with_workers(1);
    int file = dup(descriptor_of(nameless_file(port, 1)));
    CHECK_OK(berth_port_destroy(port));
    port = port_create(1);
    berth_handle *handle = adopt_descriptor(port, file);
    if (!under_gvisor())
        forbid_call(SYS_fcntl, EINVAL);
    berth_ticket ticket = {0};
    CHECK_OK(berth_file_lock(handle, &ticket, 0, 1, 0));
    CHECK_STATUS(wait_one(port).status, BERTH_NOT_SUPPORTED);
    leave_and_destroy(port);
}

TEST(sandboxes, dont_fragment_is_refused_where_it_would_be_ignored)
{
    berth_port *port = port_with_workers(1);
    berth_handle *socket = udp_open(port, BERTH_IPV4);
    if (!under_gvisor())
        forbid_call(SYS_getsockopt, ENOPROTOOPT);
    CHECK_STATUS(berth_set_option(socket, BERTH_OPTION_DONT_FRAGMENT, 1), BERTH_NOT_SUPPORTED);
    CHECK_OK(berth_set_option(socket, BERTH_OPTION_DONT_FRAGMENT, 0));
    CHECK_OK(berth_port_destroy(port));
}
