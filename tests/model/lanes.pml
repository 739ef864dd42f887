/* The scheduler's state, and what src/linux/scheduler/lanes.c does under the scheduler's lock. Names
 * are those of the C code, and a seat is a brt_sched_thread. A queue is its length; everything here
 * runs inside a d_step. */

#define NONE 7

byte holder[LANES] = NONE;
byte depth[LANES];
bit asleep[LANES];
bit watched[LANES];
bit poll_lock[LANES];
byte deferred[LANES];

/* What a lane's epoll set and wheel have. */
byte reports[LANES];
bit kicked[LANES];
bit timer_due[LANES];

byte lane[WORKERS] = NONE;
bit idle[WORKERS];
bit poked[WORKERS];
bit event[WORKERS];
bit present[WORKERS];
bit woken[WORKERS];
byte woken_count;

byte stack[WORKERS]; /* of idle threads; its top is stack[height - 1] */
byte height;
byte inbox;
byte lane_count = 1;
byte free_lanes = 1;
byte listening;
byte present_count;
bit wakeable;
bit alert;

hidden byte i, found, top, moved, seen_free, seen_listening;

inline lane_wake(number)
{
    kicked[number] = kicked[number] || asleep[number];
    asleep[number] = 0
}

inline acquire(seat, may_make)
{
    if
    :: !free_lanes && may_make && lane_count < LANES -> lane_count++; free_lanes++
    :: else
    fi;
    if
    :: free_lanes ->
        i = 0;
        do
        :: holder[i] != NONE -> i++
        :: else -> break
        od;
        assert(i < lane_count && lane[seat] == NONE);
        holder[i] = seat;
        lane[seat] = i;
        watched[i] = 0;
        free_lanes--;
        listening = listening + idle[seat]
    :: else
    fi
}

inline release(seat)
{
    inbox = inbox + depth[lane[seat]];
    depth[lane[seat]] = 0;
    holder[lane[seat]] = NONE;
    lane[seat] = (FAULT(KEEPS_RELEASED_LANE) -> lane[seat] : NONE);
    free_lanes++;
    listening = listening - idle[seat]
}

inline inbox_move_to(to)
{
    depth[to] = depth[to] + inbox;
    inbox = 0
}

inline unload(from, count)
{
    moved = count;
    depth[from] = depth[from] - moved;
    inbox = inbox + moved
}

inline idle_push(seat)
{
    stack[height] = seat;
    height++;
    idle[seat] = 1;
    listening = listening + (lane[seat] != NONE)
}

inline idle_remove(seat)
{
    moved = 0;
    for (i : 0 .. height - 1) {
        stack[moved] = stack[i];
        moved = moved + (stack[i] != seat)
    }
    height--;
    stack[height] = 0;
    listening = listening - (lane[seat] != NONE);
    idle[seat] = 0
}

inline highest_idle(with_lane)
{
    found = NONE;
    for (i : 0 .. height - 1) {
        found = ((lane[stack[i]] != NONE) == with_lane -> stack[i] : found)
    }
    skip
}

inline woken_add(seat)
{
    woken_count = woken_count + (!woken[seat] && lane[seat] == NONE);
    woken[seat] = lane[seat] == NONE
}

inline woken_remove(seat)
{
    woken_count = woken_count - woken[seat];
    woken[seat] = 0
}

/* In the order of their numbers, where the C code keeps the order of their waking. */
inline place_woken()
{
    do
    :: woken_count && (free_lanes || lane_count < LANES || listening) ->
        if
        :: !free_lanes && lane_count == LANES ->
            highest_idle(1);
            lane_wake(lane[found]);
            release(found)
        :: else
        fi;
        top = (woken[0] -> 0 : (woken[1] -> 1 : WORKERS - 1));
        acquire(top, true);
        woken_remove(top)
    :: else -> break
    od;
    skip
}

inline call_top(giver)
{
    top = stack[height - 1];
    if
    :: lane[top] == NONE ->
        if
        :: !free_lanes && listening ->
            highest_idle(1);
            found = (giver != NONE -> giver : found);
            release(found)
        :: else
        fi;
        acquire(top, true);
        event[top] = event[top] || lane[top] != NONE
    :: else
    fi;
    if
    :: lane[top] != NONE -> inbox_move_to(lane[top]); idle_remove(top); lane_wake(lane[top])
    :: else
    fi
}

/* No lane has two owners, and the invariants that lanes.h states. */
inline check_lanes()
{
    seen_free = lane_count;
    seen_listening = 0;
    for (i : 0 .. WORKERS - 1) {
        assert(lane[i] == NONE || holder[lane[i]] == i);
        assert(!(idle[i] && lane[i] == NONE && free_lanes));
        seen_free = seen_free - (lane[i] != NONE);
        seen_listening = seen_listening + (idle[i] && lane[i] != NONE)
    }
    assert(seen_free == free_lanes && seen_listening == listening);
    assert(!(woken_count && (free_lanes || listening)));
    assert(!(inbox && wakeable))
}

inline settle(giver)
{
    place_woken();
    if
    :: inbox && height -> call_top(giver)
    :: else
    fi;
    do
    :: highest_idle(0);
        if
        :: free_lanes && found != NONE -> acquire(found, false); event[found] = 1
        :: else -> break
        fi
    od;
    wakeable = height && (listening || lane_count < LANES);
    for (i : 0 .. lane_count - 1) {
        alert = alert ||
                (present_count && holder[i] == NONE && !watched[i] && !FAULT(FORGETS_FREE_LANES))
    }
    check_lanes()
}
