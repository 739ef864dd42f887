/* One main for a console program, a Windows service and a systemd service: see docs/processes.md.
 *
 *     int main(int argc, char **argv) { return berth_service_main(argc, argv, serve); }
 *
 * berth_stop_requested hears the manager's stop. Any thread may make the other calls here. In a
 * process that no manager started, or without berth_service_main, the reports do nothing and give
 * BERTH_OK. Otherwise they give the system's error if the manager cannot be told. */
#ifndef BERTH_SERVICE_H
#define BERTH_SERVICE_H

#include "status.h"

/* The program's real main. It returns the exit code. */
typedef int berth_service_body(int argc, char **argv);

/* Runs `body` once, with these arguments, and reports and returns its exit code. Call it first in
 * main, before there are other threads. In a Windows service `body` runs on another thread. On
 * Linux the manager's variables are removed from the environment and its sockets are made not
 * inheritable, so that children take neither for their own. */
BERTH_API int berth_service_main(int argc, char **argv, berth_service_body *body);

/* Reports that the start is making progress, and that the next report will come `within` that time.
 * It does nothing once the service is ready. A time above 49 days counts as that. */
BERTH_API berth_status berth_service_starting(berth_time within);

/* Reports that the service is ready for clients. Windows sends no stop before this. */
BERTH_API berth_status berth_service_ready(void);

/* Reports that the service is stopping, and that it will end or report again `within` that time. A
 * service that has begun to stop cannot become ready again. */
BERTH_API berth_status berth_service_stopping(berth_time within);

/* For a program that is about to call `exit` in place of returning from its body: flushes the C
 * library's streams and reports `exit_code`. Windows takes an exit without this for a crash. */
BERTH_API berth_status berth_service_stopped(int exit_code);

/* Adopts the next socket that the manager passed, or the next that it calls `name` if that is not
 * null. Gives BERTH_NOT_FOUND if none is left, as always on Windows: make your own then. Gives
 * BERTH_INVALID_ARGUMENT if the manager's variables are malformed or name a descriptor that is not
 * open, or a status of berth_adopt, and then the socket stays for another call. */
BERTH_API berth_status berth_service_socket(berth_port *port, const char *name,
                                            berth_handle **socket);

#endif
