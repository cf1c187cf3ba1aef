#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The commands. */
int watch(char **command);
int relay(const char *host, const char *port);
int tar_without_code(const char *folder);

/* event.c: one JSON object at a time, on the same pipe as the command's output. */
void event_begin(const char *name, long pid);
void event_number(const char *key, long value);
void event_text(const char *key, const char *text, size_t size);
void event_end(void);

/* proc.c: what /proc says of a process. A text lasts until the next call, and is empty if it cannot be read. */
const char *proc_read(pid_t pid, const char *name, size_t *size);
const char *proc_link(pid_t pid, const char *name);
unsigned long long proc_status(pid_t pid, const char *field, int base);
long proc_oom_kills(void);
long proc_failed_connections(void);
void proc_look_as_owner(pid_t pid);
void proc_look_as_self(void);

/* sample.c */
void report_sample(void);
