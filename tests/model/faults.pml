/* The planted faults, which the checker must find. PLANTED is the number of one, or 0 for none.
 *
 * The scheduler's checker takes longer to compile than to find a fault. So PLANTED can also be
 * `chosen`, which it reads from the variable FAULT as it starts. */

#define FAULT(name) (PLANTED == name)

/* scheduler.pml and lanes.pml */
#define LOOKS_BEFORE_ASLEEP 1
#define IGNORES_POKE 2
#define KEEPS_RELEASED_LANE 3
#define FORGETS_FREE_LANES 4
#define TIMER_SKIPS_WATCHER 5
#define WAITS_FOR_FORMER_LANE 6
#define LOOKS_AT_FORMER_LANE 7
#define FETCH_SKIPS_FLUSH 8
#define LEAVING_SKIPS_FLUSH 9
#define WATCHER_SKIPS_FLUSH 10
#define FLUSHES_UNLOCKED 11
#define WOKEN_IS_NOT_COUNTED 12
#define KEEPS_LANE_FROM_WOKEN 13

/* readiness.pml */
#define BATCH_RESULT_IS_NOT_NOTED 14
#define MARKS_AFTER_THE_BATCH 15
#define WAITS_WITHOUT_COMPARING 16
#define CANCELS_WITHOUT_COMPARING 17
#define FORGETS_THE_END 18

/* pulse.pml */
#define FORGETS_THREAD_BETWEEN_TURNS 19
#define WAKES_WITHOUT_CHECKING 20
#define STOPS_WITHOUT_CHECKING 21
