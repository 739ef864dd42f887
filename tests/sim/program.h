/* The random program. It uses berth as the public headers allow, and in no other way. */
#ifndef SIM_PROGRAM_H
#define SIM_PROGRAM_H

#include "ledger.h"

#define SIM_POOLED_BUFFERS 3

/* What the program knows of a thread: only its own threads have one. */
typedef struct sim_actor {
    sim_thread *thread;
    bool may_exit;   /* inside a callback */
    bool inside_run; /* it has had a callback from berth_port_run */
} sim_actor;

typedef struct sim_program {
    berth_port *port;
    berth_buffer_pool *buffers;
    uint32_t actions_left;
    uint32_t disabled;  /* a bit for each action that this seed does without */
    bool has_tasks;     /* then every completion must go to its callback */
    uint32_t shutdowns; /* calls in progress */
    bool closed_late;   /* after a shutdown: its handler may come after the port has drained */
    bool ending;        /* threads stop using timeouts, and keep no buffers */
    uint32_t held_count;
    void *held[SIM_POOLED_BUFFERS];
    bool starting[UINT8_MAX + 1]; /* by thread id: it is inside a starting call */
} sim_program;

extern sim_program program;

/* Where an action happens. */
typedef struct sim_place {
    bool in_handler;
    bool in_callback;
    sim_subject *own;   /* the handle whose handler this is */
    sim_ticket *ticket; /* the handler's, until it is reused or freed */
} sim_place;

/* program.c: one seed's port and threads. */
void sim_program_main(void *unused);
void sim_shut_down(void);

/* handlers.c */

void sim_callback(const berth_completion *completion);
berth_status sim_job(void *key, uint64_t *bytes);

/* Waits for a batch and handles it. The handlers end before this returns, so the next call into
 * berth must be one that ends them there too. */
berth_status sim_wait_and_handle(berth_time timeout);
void sim_take_results(const sim_record *record, const berth_completion *completion);
void sim_release_buffer(void);

/* actions.c: does up to `most` random things. */
void sim_act(sim_place *place, uint32_t most);

/* subjects.c */

void sim_subject_open(void);
void sim_subject_add(berth_handle *handle, brt_handle_kind kind);

/* A right to use a handle. It may be closed meanwhile, unless `pinned`. */
typedef struct sim_loan {
    sim_subject *subject; /* null if there is none to be had */
    bool pinned, retained;
} sim_loan;

/* Borrows a handle of `kind`, or of any kind for BRT_HANDLE_UNUSED. */
sim_loan sim_borrow(const sim_place *place, brt_handle_kind kind);
void sim_give_back(sim_loan loan);
void sim_close_one(sim_place *place);
void sim_move_own(sim_place *place);

/* starts.c */

/* Opens a record, on the handler's ticket or a new one. */
sim_record *sim_prepare(sim_place *place, sim_kind kind, sim_subject *subject);
void sim_start_on_port(sim_place *place);
void sim_start_on_handle(sim_place *place);
void sim_resume(sim_place *place);

/* tasks.c */

void sim_tasks_begin(void);
void sim_task_act(sim_place *place);
void sim_tasks_check_quiet(void);
void sim_tasks_end(void);

/* contexts.c. Contexts need a worker that stays until the port has drained. */

void sim_contexts_begin(bool wanted);

/* Gives a context or null. It is not destroyed until it is given back. */
berth_context *sim_context_borrow(void);
void sim_context_give_back(void);

/* Checks that a task may be running on this thread, now. */
void sim_context_visit(void);
void sim_contexts_end(void);

#endif
