/* Descriptors that arrive on a local stream, and the sockets among them that are set aside until
 * berth_recv_socket takes them. The stream's lock guards those. */
#ifndef BRT_LINUX_HANDOVER_ARRIVALS_H
#define BRT_LINUX_HANDOVER_ARRIVALS_H

#include "step/step.h"

/* The byte that berth sends a socket on, which a plain receive leaves out. Any other is the peer's
 * data. No UTF-8 text ends with the first, and the second comes with a parcel. */
enum { BRT_CARRIER = 0xF7, BRT_CARRIER_WITH_PARCEL = 0xB7 };

/* The kernel's SCM_MAX_FD. */
#define BRT_RIGHTS_MAX 253

typedef union brt_rights {
    struct cmsghdr header;
    /* An adopted stream may be set to deliver credentials too, and those come first. */
    char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(BRT_RIGHTS_MAX * sizeof(int))];
} brt_rights;

/* Gives how many descriptors the message has brought. */
size_t brt_rights_list(struct msghdr *message, int found[BRT_RIGHTS_MAX]);
void brt_close_all(const int *descriptors, size_t count);

typedef struct brt_arrival {
    int socket; /* -1 if the kernel dropped it, since no descriptor was free */
    int parcel; /* or -1 */
} brt_arrival;

/* Sets the IP sockets aside and closes the rest. With no memory it closes all, and gives false. */
bool brt_arrivals_add(berth_handle *stream, const int *descriptors, size_t count);

/* The oldest, or null. Once it is removed, its descriptors are the caller's. */
const brt_arrival *brt_arrivals_first(berth_handle *stream);
void brt_arrivals_remove_first(berth_handle *stream);

/* Closes those that nobody has taken. */
void brt_arrivals_close(berth_handle *stream);

/* A step of a plain receive: gives bytes, and sets the sockets among them aside. */
brt_result brt_local_receive(berth_handle *stream, brt_remainder into);

#endif
