/* Becomes the command, which so is PID 1 as under `docker run`. A child traces it, for nothing but fork, exec and
 * exit, and sends a sample twenty times a second. */
#include "agent.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BIT(signal) (1ULL << ((signal) - 1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS))
#define TRACED (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define SAMPLE_NANOSECONDS 50000000L
#define NO_TRACING "IMGKIT_NO_TRACING"

static bool is_process(pid_t thread) { return (pid_t)proc_status(thread, "Tgid", 10) == thread; }

static void add_file(pid_t pid, const char *name) {
    size_t size;
    const char *text = proc_read(pid, name, &size);
    event_text(name, text, size);
}

static void add_link(pid_t pid, const char *name) {
    const char *target = proc_link(pid, name);
    event_text(name, target, strlen(target));
}

static void report_fork(pid_t pid) {
    if (!is_process(pid)) return;
    event_begin("fork", pid);
    event_number("parent", proc_status(pid, "PPid", 10));
    event_end();
}

static void report_exec(pid_t pid) {
    struct stat file;
    event_begin("exec", pid);
    add_file(pid, "status");
    proc_look_as_owner(pid);
    add_file(pid, "cmdline");
    add_file(pid, "environ");
    add_link(pid, "cwd");
    add_link(pid, "exe");
    /* The kernel ignores that bit in a traced process. One that may not even be read hides its path. */
    event_number("setuid", stat(proc_link(pid, "exe"), &file) || (file.st_mode & S_ISUID && (int)file.st_uid != setfsuid(-1)));
    proc_look_as_self();
    event_end();
}

/* A shell without job control makes what it starts with & ignore these two. */
static bool ignores_keyboard(pid_t pid) {
    return (~proc_status(pid, "SigIgn", 16) & (BIT(SIGINT) | BIT(SIGQUIT))) == 0;
}

/* Where its errors went to a file, the end of that. */
static void add_error_file(pid_t pid) {
    static char text[16384];
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/2", pid);
    if (stat(path, &file) || !S_ISREG(file.st_mode)) return;
    int log = open(path, O_RDONLY);
    ssize_t size = pread(log, text, sizeof text, file.st_size > (off_t)sizeof text ? file.st_size - sizeof text : 0);
    close(log);
    if (size > 0) event_text("file", text, size);
}

/* A supervisor copies what its programs print into files, which it holds open. */
static void add_parents_files(pid_t pid) {
    static char paths[8192];
    pid_t parent = proc_status(pid, "PPid", 10);
    size_t used = 0;
    proc_look_as_owner(parent);
    for (int descriptor = 3; descriptor < 64; descriptor++) {
        char name[16], path[64];
        struct stat link, file;
        snprintf(name, sizeof name, "fd/%d", descriptor);
        snprintf(path, sizeof path, "/proc/%d/%s", parent, name);
        if (lstat(path, &link) || !(link.st_mode & S_IWUSR) || stat(path, &file) || !S_ISREG(file.st_mode)) continue;
        const char *target = proc_link(parent, name);
        if (used + strlen(target) + 1 < sizeof paths) used += sprintf(paths + used, "%s\n", target);
    }
    proc_look_as_self();
    event_text("logs", paths, used);
}

/* The engine may hear of the kernel's kill only after it has reported the container's end. */
static long oom_kills;

static bool is_out_of_memory(int status) {
    bool is_new = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && proc_oom_kills() > oom_kills;
    oom_kills += is_new;
    return is_new;
}

static void report_exit(pid_t pid, int status) {
    if (!is_process(pid)) return;
    event_begin("exit", pid);
    event_number("code", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    event_number("unconnected", proc_failed_connections());
    event_number("oom", is_out_of_memory(status));
    event_number("background", ignores_keyboard(pid) && !ignores_keyboard(proc_status(pid, "PPid", 10)));
    proc_look_as_owner(pid);
    if (status) add_error_file(pid);
    proc_look_as_self();
    if (status) add_parents_files(pid);
    event_end();
}

/* The kernel lets no signal end a traced PID 1, which would meet the same fault again for ever. */
static bool is_fatal_to_init(pid_t thread, int signal) {
    siginfo_t about;
    return BIT(signal) & FAULTS && proc_status(thread, "Tgid", 10) == 1 &&
           !(proc_status(thread, "SigCgt", 16) & BIT(signal)) && !ptrace(PTRACE_GETSIGINFO, thread, 0, &about) &&
           about.si_code > 0;
}

static void resume(pid_t thread, int status) {
    int event = status >> 16, signal = WSTOPSIG(status), request = PTRACE_CONT;
    unsigned long message = 0;
    if (event) ptrace(PTRACE_GETEVENTMSG, thread, 0, &message);
    /* A child's first stop may come before its parent's or after it, so both report it. */
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) report_fork(message);
    else if (event == PTRACE_EVENT_STOP && signal == SIGTRAP) report_fork(thread);
    else if (event == PTRACE_EVENT_STOP) request = PTRACE_LISTEN;
    else if (event == PTRACE_EVENT_EXEC) report_exec(thread);
    else if (event == PTRACE_EVENT_EXIT) report_exit(thread, message);
    else if (!event && is_fatal_to_init(thread, signal)) request = PTRACE_DETACH;
    ptrace(request, thread, 0, (long)(event ? 0 : signal));
}

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void follow(void) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    pid_t command = getppid();
    for (long long due = now() + SAMPLE_NANOSECONDS; getppid() == command;) {
        int status;
        pid_t thread = waitpid(-1, &status, __WALL | WNOHANG);
        if (thread > 0 && WIFSTOPPED(status)) resume(thread, status);
        long long left = due - now();
        if (left <= 0) {
            report_sample();
            due = now() + SAMPLE_NANOSECONDS;
        } else if (thread <= 0) {
            sigtimedwait(&children, NULL, &(struct timespec){0, left});
        }
    }
}

/* It ends with the command. Neither `kill 0` nor `pgrep -f` in the command's scripts finds it. */
static void become_tracer(char **command, bool traces, int ready) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    for (char **word = command; *word; word++) memset(*word, 0, strlen(*word));
    oom_kills = proc_oom_kills();
    if (traces) ptrace(PTRACE_SEIZE, getppid(), 0, TRACED);
    close(ready);
    follow();
    _exit(0);
}

/* A server that gives up may kill all its children, as SGLang does. The tracer is one, so kill() must not find it.
 * A filter costs the command the privileges of setuid programs, which tracing has taken anyway. */
static void hide_from_kill(pid_t tracer) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_kill, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, tracer, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ESRCH),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (proc_status(getpid(), "TracerPid", 10) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof steps / sizeof *steps, steps});
}

int watch(char **command) {
    bool traces = !getenv(NO_TRACING);
    unsetenv(NO_TRACING);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    int ready[2];
    if (pipe2(ready, O_CLOEXEC)) return 125;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    /* With no signal for its end, it is no child that the command's wait() would wait for. An emulator needs one. */
    long tracer = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (tracer < 0) tracer = fork();
    if (!tracer) become_tracer(command, traces, ready[1]);
    close(ready[1]);
    char nothing;
    while (read(ready[0], &nothing, 1) > 0) continue;
    hide_from_kill(tracer);
    execvp(command[0], command);
    int error = errno;
    dprintf(STDERR_FILENO, "cannot start %s: %s\n", command[0], strerror(error));
    return error == ENOENT ? 127 : 126;
}
