/* A layer's folder as a tar stream, without its code. That is nearly all of its bytes, and holds no login. */
#include "agent.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 512, OPEN_FOLDERS = 64 };
static const char *const CODE[] = {".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".cu", ".a", ".cubin", ".bc", NULL};
static const char zeros[BLOCK];
static size_t top_length;

static void put_header(char type, unsigned long long size) {
    char header[BLOCK] = "long";
    unsigned sum = 0;
    header[124] = (char)0x80; /* base 256, which has room for any size */
    for (int at = 135; at > 124; at--, size >>= 8) header[at] = (char)size;
    header[156] = type;
    memset(header + 148, ' ', 8);
    for (int at = 0; at < BLOCK; at++) sum += (unsigned char)header[at];
    snprintf(header + 148, 8, "%06o", sum);
    fwrite(header, 1, BLOCK, stdout);
}

static void put_padding(size_t size) { fwrite(zeros, 1, -size % BLOCK, stdout); }

static bool is_package_code(const char *path) {
    const char *ending = strrchr(path, '.');
    if (!ending || !(strstr(path, "/site-packages/") || strstr(path, "/dist-packages/"))) return false;
    for (const char *const *each = CODE; *each; each++)
        if (!strcmp(ending, *each)) return true;
    return false;
}

static int put_file(const char *path, const struct stat *status, int type, struct FTW *place) {
    static char data[1 << 16];
    (void)place;
    if (type == FTW_DNR || type == FTW_NS) return 1;
    if (!S_ISREG(status->st_mode) || is_package_code(path + top_length)) return 0;
    int file = open(path, O_RDONLY);
    ssize_t size = read(file, data, sizeof data);
    off_t sent = status->st_size;
    if (size > 0 && (size < 4 || memcmp(data, "\177ELF", 4))) {
        size_t length = strlen(path += top_length);
        put_header('L', length);
        fwrite(path, 1, length, stdout);
        put_padding(length);
        put_header('0', status->st_size);
        for (sent = 0; size > 0; size = read(file, data, sizeof data)) sent += fwrite(data, 1, size, stdout);
        put_padding(sent);
    }
    close(file);
    return size < 0 || sent != status->st_size;
}

/* The mark at the end comes only if every file was read. */
int tar_without_code(const char *folder) {
    top_length = strlen(folder);
    if (nftw(folder, put_file, OPEN_FOLDERS, FTW_PHYS)) return 1;
    fwrite(zeros, 1, BLOCK, stdout);
    fputs("whole", stdout);
    return fflush(stdout) != 0;
}
