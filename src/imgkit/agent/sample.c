/* What the container is doing at one moment: whether anything works, what sleeps, and what listens. */
#include "agent.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char listing[1 << 16];
static size_t listed;

static void list(const char *text, size_t size) {
    if (listed + size > sizeof listing) return;
    memcpy(listing + listed, text, size);
    listed += size;
}

/* A thread that only waits for a core or for the disk counts too, so a busy host does not look like an idle image. */
static bool works(pid_t pid) {
    char name[64];
    snprintf(name, sizeof name, "/proc/%d/task", pid);
    DIR *threads = opendir(name);
    bool found = false;
    for (struct dirent *entry; threads && !found && (entry = readdir(threads));) {
        if (!atoi(entry->d_name)) continue;
        snprintf(name, sizeof name, "task/%d/stat", atoi(entry->d_name));
        const char *end = strrchr(proc_read(pid, name, NULL), ')');
        found = end && end[1] && end[2] && strchr("RDt", end[2]);
    }
    if (threads) closedir(threads);
    return found;
}

/* The most seconds that its main thread will still sleep. Negative if it waits for anything but the clock. */
static double sleeps(pid_t pid) {
    long call;
    unsigned long given[5], where = 0;
    const char *text = proc_read(pid, "syscall", NULL);
    if (sscanf(text, "%ld %lx %lx %lx %lx %lx", &call, given, given + 1, given + 2, given + 3, given + 4) < 6) return -1;
    if (call == SYS_nanosleep) where = given[0];
    if (call == SYS_clock_nanosleep) where = given[2];
    if (call == SYS_pselect6 && !given[0]) where = given[4];
#ifdef SYS_select
    if (call == SYS_select && !given[0]) where = given[4];
#endif
    if (!where) return -1;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    struct timespec until, now = {0};
    int memory = open(path, O_RDONLY);
    bool is_read = pread(memory, &until, sizeof until, where) == sizeof until;
    close(memory);
    if (call == SYS_clock_nanosleep && given[1] & TIMER_ABSTIME) clock_gettime(given[0], &now);
    return is_read ? until.tv_sec - now.tv_sec + (until.tv_nsec - now.tv_nsec) / 1e9 : -1;
}

static void list_lines(const char *file, const char *containing) {
    const char *line = proc_read(1, file, NULL);
    for (const char *end; (end = strchr(line, '\n')); line = end + 1)
        if (memmem(line, end - line, containing, strlen(containing))) list(line, end - line + 1);
}

void report_sample(void) {
    bool busy = false;
    listed = 0;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && !busy && (entry = readdir(processes));) {
        pid_t pid = atoi(entry->d_name);
        if (!pid || pid == getpid() || !strcmp(proc_read(pid, "comm", NULL), "imgkit-agent\n")) continue;
        busy = works(pid);
        proc_look_as_owner(pid);
        double seconds = sleeps(pid);
        proc_look_as_self();
        char text[64];
        if (seconds > 0 && seconds < 3600) list(text, snprintf(text, sizeof text, "%d %.2f\n", pid, seconds));
    }
    if (processes) closedir(processes);
    event_begin("sample", 1);
    event_number("busy", busy);
    event_number("unconnected", proc_failed_connections());
    event_text("sleeps", listing, listed);
    listed = 0;
    list_lines("net/tcp", ":0000 0A ");
    list_lines("net/tcp6", ":0000 0A ");
    list_lines("status", "Name:");
    list_lines("status", "SigCgt:");
    event_text("inside", listing, listed);
    event_end();
}
