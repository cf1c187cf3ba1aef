#include "agent.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

static const char *read_whole(const char *path, size_t *size) {
    static char text[1 << 18];
    int file = open(path, O_RDONLY);
    size_t used = 0;
    for (ssize_t got; (got = read(file, text + used, sizeof text - 1 - used)) > 0;) used += got;
    close(file);
    text[used] = 0;
    if (size) *size = used;
    return text;
}

const char *proc_read(pid_t pid, const char *name, size_t *size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return read_whole(path, size);
}

/* By cgroups v2, or else v1. The kernel counts a kill before it sends the signal. */
long proc_oom_kills(void) {
    static const char field[] = "\noom_kill ";
    const char *found = strstr(read_whole("/sys/fs/cgroup/memory.events", NULL), field);
    if (!found) found = strstr(read_whole("/sys/fs/cgroup/memory/memory.oom_control", NULL), field);
    return found ? atol(found + sizeof field - 1) : 0;
}

/* The connections that were refused or had no route, name lookups included. Each kind has a line of names first. */
long proc_failed_connections(void) {
    static const struct {
        const char *kind;
        int place;
    } counters[] = {{"Ip:", 12}, {"Tcp:", 7}, {"Udp:", 2}};
    const char *text = read_whole("/proc/self/net/snmp", NULL);
    long sum = 0;
    for (size_t each = 0; each < sizeof counters / sizeof *counters; each++) {
        const char *at = strstr(text, counters[each].kind);
        at = at ? strstr(at + 1, counters[each].kind) : NULL;
        for (int place = 0; at && place < counters[each].place; place++) at = strchr(at + 1, ' ');
        sum += at ? atol(at) : 0;
    }
    return sum;
}

const char *proc_link(pid_t pid, const char *name) {
    static char target[PATH_MAX];
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    ssize_t size = readlink(path, target, sizeof target - 1);
    target[size < 0 ? 0 : size] = 0;
    return target;
}

unsigned long long proc_status(pid_t pid, const char *field, int base) {
    char start[32];
    int size = snprintf(start, sizeof start, "\n%s:", field);
    const char *found = strstr(proc_read(pid, "status", NULL), start);
    return found ? strtoull(found + size, NULL, base) : 0;
}

/* A container's root lacks CAP_SYS_PTRACE. So after `gosu` or its like, only that user may look. */
void proc_look_as_owner(pid_t pid) {
    setfsgid(proc_status(pid, "Gid", 10));
    setfsuid(proc_status(pid, "Uid", 10));
}

void proc_look_as_self(void) {
    setfsuid(geteuid());
    setfsgid(getegid());
}
