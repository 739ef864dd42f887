/* A layer that changes no byte. It needs nothing of the test harness. */
#ifndef TEST_CLEAR_LAYER_H
#define TEST_CLEAR_LAYER_H

#include <berth.h>
#include <string.h>

static inline berth_status read_as_is(void *state, berth_wire *wire, void *data, size_t size,
                                      size_t *count)
{
    (void)state;
    berth_buffer input = berth_wire_input(wire);
    *count = input.size < size ? input.size : size;
    if (*count)
        memcpy(data, input.data, *count);
    return berth_wire_consume(wire, *count);
}

static inline berth_status write_as_is(void *state, berth_wire *wire, const void *data, size_t size)
{
    (void)state;
    return berth_wire_write(wire, data, size);
}

/* Replaces `*stream` with the layered one. */
static inline berth_status clear_layer_open(berth_handle **stream)
{
    static const berth_layer layer = {sizeof layer, .read = read_as_is, .write = write_as_is};
    return berth_layer_open(*stream, &layer, NULL, NULL, stream);
}

#endif
