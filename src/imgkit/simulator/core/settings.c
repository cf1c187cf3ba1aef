/* Reads the file `settings` beside this library, whose lines are KEY='VALUE'. */
#include "../simulator.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[4000], text[8192];
static size_t size;

static void load(void) {
    Dl_info self;
    char path[4096];
    if (!dladdr(load, &self) || !realpath(self.dli_fname, path)) return;
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') + 1 - path), path);
    snprintf(path, sizeof path, "%ssettings", folder);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = read(file, text, sizeof text - 1);
    close(file);
    size = got > 0 ? got : 0;
    for (size_t at = 0; at < size; at++)
        if (text[at] == '\'' || text[at] == '\n') text[at] = 0;
}

static void load_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

const char *setting(const char *key) {
    load_once();
    size_t length = strlen(key);
    for (const char *part = text; part < text + size; part += strlen(part) + 1)
        if (!strncmp(part, key, length) && part[length] == '=') return part + length + 2;
    return "";
}

long number(const char *key) { return strtol(setting(key), NULL, 10); }

bool is_beside_us(const char *path) {
    load_once();
    return !strncmp(path, folder, strlen(folder));
}

const char *our_file(const char *name, char path[static 4096]) {
    load_once();
    snprintf(path, 4096, "%s%s", folder, name);
    return path;
}
