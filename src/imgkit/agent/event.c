/* An event goes out in pieces that a pipe writes atomically, so the command's output never lands inside one.
 * A piece is MARK, then + if more follows or . if not, then JSON text, then a newline. */
#include "agent.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MARK "\036imgkit"

static char piece[PIPE_BUF] = MARK;
static size_t used = sizeof MARK;

static void flush(char sign) {
    piece[sizeof MARK - 1] = sign;
    piece[used++] = '\n';
    /* The command shares the pipe, and may have made it non-blocking. */
    while (write(STDOUT_FILENO, piece, used) < 0 && errno == EAGAIN)
        poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
    used = sizeof MARK;
}

static void add(const char *text) {
    size_t size = strlen(text);
    if (used + size + 1 > sizeof piece) flush('+');
    memcpy(piece + used, text, size);
    used += size;
}

void event_begin(const char *name, long pid) {
    add("{\"event\":\"");
    add(name);
    add("\"");
    event_number("pid", pid);
}

void event_number(const char *key, long value) {
    char text[64];
    snprintf(text, sizeof text, ",\"%s\":%ld", key, value);
    add(text);
}

void event_text(const char *key, const char *text, size_t size) {
    add(",\"");
    add(key);
    add("\":\"");
    for (size_t at = 0; at < size; at++) {
        unsigned char byte = text[at];
        char shown[8] = {byte};
        if (byte < ' ' || byte == '"' || byte == '\\') snprintf(shown, sizeof shown, "\\u%04x", byte);
        add(shown);
    }
    add("\"");
}

void event_end(void) {
    add("}");
    flush('.');
}
