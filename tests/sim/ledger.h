/* The ledger: what the program asked for and what the kernel did, for each operation and handle.
 * Every result that the library gives is checked against it. */
#ifndef SIM_LEDGER_H
#define SIM_LEDGER_H

#include "kinds.h"
#include "machine.h"

#define SIM_RECORDS 512
#define SIM_SUBJECTS 32
#define SIM_DATA_MAX 48
#define SIM_JOB_STATUS ((berth_status)(BERTH_FIRST_USER_STATUS + 1))

/* A handle. */
typedef struct sim_subject {
    berth_handle *handle;
    brt_handle_kind kind;
    berth_native native;
    uint32_t users;      /* threads that rely on nobody closing it */
    uint32_t references; /* from berth_handle_retain */
    uint32_t owed;       /* operations whose handlers have not ended */
    uint32_t starts;
    bool connecting; /* inside berth_connect, which nothing may overtake */
    bool close_called, close_accepted, half_closed, had_timeout;
    bool writes_through, write_failed, flush_failed; /* a file's */
    berth_time drain_deadline;                       /* or BERTH_FOREVER */
    struct sim_subject *serial;    /* the first handle of its serial context, or null */
    struct sim_subject *moving_to; /* its `serial` from the end of this handler */
    bool has_moved;
    bool in_serial_handler; /* of that context */
    struct sim_direction {
        bool starting; /* one start at a time, so that the order is known */
        uint32_t last_stepped, last_handled;
        struct sim_record *last_sent;
    } input, output;
} sim_subject;

/* A ticket, which is freed as soon as the rules allow. */
typedef struct sim_ticket {
    berth_ticket ticket;
    struct sim_record *record;
    uint32_t holders;
} sim_ticket;

typedef enum sim_stage { SIM_STARTED, SIM_FETCHED, SIM_HANDLING, SIM_OVER } sim_stage;

/* An operation. */
typedef struct sim_record {
    uint32_t number; /* from 1, in starting order */
    sim_kind kind;
    sim_stage stage;
    sim_ticket *ticket; /* null once freed */
    berth_id id;
    sim_subject *subject; /* its handle or owner, or null */
    sim_subject *file;    /* that it sends */
    berth_time deadline, due;
    bool resumes, wants_inline, moving;
    bool durable; /* it has succeeded only once a flush has followed its last byte */
    bool late_for_close, late_for_shutdown;
    bool cancel_called, cancel_accepted, complete_called, complete_accepted;
    uint8_t *data; /* buffers and their array, freed at delivery */
    size_t size;

    /* The kernel's, or the job's. */
    uint64_t moved;
    berth_status error;
    berth_native opened;
    bool count_unknown, succeeded;
    bool stepped, waited; /* it has had a step; the last one waited in the kernel */
    void *buffer;
} sim_record;

typedef struct sim_ledger {
    bool shutdown_called, shutdown_returned;
    berth_time swept_at; /* when a shutdown had cancelled everything, or BERTH_FOREVER */
    uint32_t record_count, subject_count;
    uint32_t owed; /* operations whose handlers have not ended, and references to the port */
    sim_record records[SIM_RECORDS];
    sim_subject subjects[SIM_SUBJECTS];
} sim_ledger;

extern sim_ledger ledger;

/* The byte at `position` of an operation's data. */
static inline uint8_t sim_byte(const sim_record *record, uint64_t position)
{
    return (uint8_t)(record->number * 61 + position);
}

/* ledger.c */

void sim_ledger_begin(void);

/* Null for an operation that is in no direction of its handle. */
struct sim_direction *sim_direction_of(sim_subject *subject, sim_kind kind);

/* Enters an operation that is about to start, on `ticket` or a new one; then its call's result. */
sim_record *sim_record_open(sim_kind kind, sim_subject *subject, sim_ticket *ticket);
void sim_record_started(sim_record *record, berth_status status);

/* Null for a ticket that is not the program's, such as a task's. */
sim_record *sim_record_of(const void *ticket);

void sim_ticket_drop(sim_ticket *ticket);

/* A handler begins, and its caller now holds the ticket; and it ends. */
sim_record *sim_handler_begins(const berth_completion *completion);
void sim_handler_ends(sim_record *record);
void sim_completed_inline(sim_record *record, const berth_completion *completion);

/* With workers waiting and nothing left to happen: all that is pending has a reason to be. */
void sim_ledger_check_quiet(void);

/* outcome.c: whether a completion says what happened. */
void sim_check_outcome(const sim_record *record, const berth_completion *completion);

#define SIM_EXPECT(condition, record, complaint)                                                   \
    SIM_CHECK(condition, "%s: %s #%u", complaint, sim_kind_name((record)->kind), (record)->number)

#endif
