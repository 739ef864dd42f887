#include "encode.h"

#include "example.h"

#include <stdlib.h>
#include <string.h>

enum { HEAD_ROOM = 1 + DIGITS_ROOM + 2 };

void *reallocate(void *memory, size_t size)
{
    memory = realloc(memory, size ? size : 1);
    if (!memory)
        example_check(BERTH_NO_MEMORY, "cannot store more");
    return memory;
}

text format_integer(char room[DIGITS_ROOM], int64_t value)
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    char *first = room + DIGITS_ROOM;
    do {
        *--first = (char)('0' + magnitude % 10);
    } while (magnitude /= 10);
    if (value < 0)
        *--first = '-';
    return (text){first, (size_t)(room + DIGITS_ROOM - first)};
}

/* A line such as "$5\r\n". */
static text format_head(char room[HEAD_ROOM], char mark, int64_t number)
{
    size_t size = 1 + format_integer(room + 1, number).size + 2;
    room[HEAD_ROOM - size] = mark;
    room[HEAD_ROOM - 2] = '\r';
    room[HEAD_ROOM - 1] = '\n';
    return (text){room + HEAD_ROOM - size, size};
}

void reply_error(bytes *output, const char *kind_and_message, const char *detail)
{
    bytes_add(output, TEXT("-"));
    bytes_add(output, (text){kind_and_message, strlen(kind_and_message)});
    bytes_add(output, (text){detail, strlen(detail)});
    bytes_add(output, TEXT("\r\n"));
}

void reply_integer(bytes *output, int64_t value)
{
    char room[HEAD_ROOM];
    bytes_add(output, format_head(room, ':', value));
}

void reply_string(bytes *output, text string)
{
    char room[HEAD_ROOM];
    bytes_add(output, format_head(room, '$', (int64_t)string.size));
    bytes_add(output, string);
    bytes_add(output, TEXT("\r\n"));
}

void bytes_clear(bytes *cleared)
{
    free(cleared->data);
    *cleared = (bytes){0};
}

void bytes_add(bytes *to, text more)
{
    if (!to->data || more.size > to->capacity - to->size) {
        to->capacity = 2 * to->size + more.size + 256;
        to->data = reallocate(to->data, to->capacity);
    }
    memcpy(to->data + to->size, more.data, more.size);
    to->size += more.size;
}

void bytes_add_array(bytes *to, const text *strings, size_t count)
{
    char room[HEAD_ROOM];
    bytes_add(to, format_head(room, '*', (int64_t)count));
    for (size_t i = 0; i < count; i++)
        reply_string(to, strings[i]);
}
