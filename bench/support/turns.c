/* Running a workload once for a person, or turn by turn for berth-interleave. */
#include "bench.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { NOTES_MAX = 8 };

uint32_t bench_seconds = 2;

static struct {
    const char *name;
    double value;
} notes[NOTES_MAX];
static size_t note_count;

void bench_note(const char *name, double value)
{
    if (note_count == NOTES_MAX)
        bench_fail("a turn reports at most %d figures", NOTES_MAX);
    notes[note_count].name = name;
    notes[note_count++].value = value;
}

/* A turn may spend time on its statistics after the work, so it can say when the work ended. */
static berth_time work_began, work_ended;

void bench_stop_clock(void)
{
    if (!work_ended)
        work_ended = berth_now();
}

void bench_set_clock(berth_time elapsed)
{
    work_ended = work_began + elapsed;
}

static void take_turn(bench_turn *turn, berth_time length, const char *unit)
{
    note_count = 0;
    work_ended = 0;
    work_began = berth_now();
    uint64_t operations = turn(work_began + length);
    bench_stop_clock();
    double seconds = (double)(work_ended - work_began) / (double)BERTH_SECOND;

    if (unit)
        printf("%" PRIu64 " %s in %.2f s: %.0f per second\n", operations, unit, seconds,
               (double)operations / seconds);
    else
        printf("operations=%" PRIu64 " seconds=%.9f ", operations, seconds);
    for (size_t i = 0; i < note_count; i++)
        printf(i ? " %s=%.2f" : "%s=%.2f", notes[i].name, notes[i].value);
    if (!unit || note_count)
        printf("\n");
    (void)fflush(stdout);
}

void bench_take_turns(bench_turn *turn, const char *unit)
{
    if (bench_seconds) {
        take_turn(turn, bench_seconds * BERTH_SECOND, unit);
        return;
    }
    printf("ready\n");
    (void)fflush(stdout);
    char line[32];
    while (fgets(line, sizeof line, stdin))
        take_turn(turn, strtoull(line, NULL, 10), NULL);
}
