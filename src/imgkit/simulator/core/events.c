/* Appends lines of KIND, a tab and a text to the file `events`, which every process of the container shares. */
#include "../simulator.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static _Atomic pid_t holder;

/* It holds a process's id, so that a child need not wait for a thread that its parent had. */
void lock(void) {
    for (pid_t self = getpid(); atomic_exchange(&holder, self) == self;) sched_yield();
}

void unlock(void) { holder = 0; }

static bool is_new(const char *line) {
    static _Atomic uint64_t seen[4096];
    uint64_t hash = 14695981039346656037u;
    while (*line) hash = (hash ^ (unsigned char)*line++) * 1099511628211u;
    return atomic_exchange(&seen[hash % COUNT(seen)], hash) != hash;
}

void record(const char *kind, const char *format, ...) {
    char text[600], line[640], path[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int size = snprintf(line, sizeof line, "%s\t%s\n", kind, text), error = errno;
    if (!is_new(line)) return;
    /* A program may close any descriptor, so none is kept. */
    int file = open(our_file("events", path), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file >= 0) {
        (void)!write(file, line, size);
        close(file);
    }
    errno = error;
}

int unanswered(const char *call, int status) {
    record("unanswered", "%s", call);
    return status;
}

/* For what every GPU refuses. `how` follows "It". */
int misused(const char *how, int status) {
    record("misuse", "%s", how);
    return remember(status);
}
