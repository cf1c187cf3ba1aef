/* Reads the targets of a fat binary, a cubin or PTX. */
#include "nvidia.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WRAPPER 0x466243b1u
#define CONTAINER 0xba55ed50u

typedef struct __attribute__((packed)) {
    uint32_t magic;
    uint16_t version, header;
    uint64_t size;
} Container;

typedef struct __attribute__((packed)) {
    uint16_t kind, version;
    uint32_t header;
    uint64_t size, packed;
    uint16_t minor, major;
    uint32_t architecture;
    uint64_t name, flags;
} Entry;

typedef struct {
    uint32_t magic, version;
    const void *code, **parts;
} Wrapper;

static void add(Verdict *verdict, int architecture, const char *suffix, long ptx) {
    char target[32];
    snprintf(target, sizeof target, "%s_%d%s", ptx ? "compute" : "sm", architecture, suffix);
    add_target(verdict, target, architecture, ptx);
}

static Verdict judge_container(const Container *container) {
    enum { PTX = 1, CUBIN = 2, EXACT = 0x100000, FAMILY = 0x200000 };
    Verdict verdict = {0};
    const char *at = (const char *)container + container->header, *end = at + container->size;
    for (const Entry *entry; at + sizeof *entry <= end; at += entry->header + entry->size) {
        entry = (const Entry *)at;
        /* The driver may be able to make code of another kind of entry. */
        if (entry->header < sizeof *entry || (entry->kind != PTX && entry->kind != CUBIN)) return (Verdict){0};
        const char *suffix = entry->flags & EXACT ? "a" : entry->flags & FAMILY ? "f" : "";
        add(&verdict, entry->architecture, suffix, entry->kind == PTX ? entry->major * 100 + entry->minor : 0);
    }
    return verdict;
}

/* Where nvlink made no code for the GPU, the driver links the parts itself, from their PTX. */
static Verdict judge_wrapper(const Wrapper *wrapper) {
    enum { LINKED = 2 };
    Verdict linked = judge_nvidia(wrapper->code);
    bool may_link = wrapper->version == LINKED && wrapper->parts && *wrapper->parts && !linked.architecture;
    return may_link ? judge_nvidia(*wrapper->parts) : linked;
}

Verdict judge_nvidia(const void *image) {
    uint32_t magic;
    memcpy(&magic, image, sizeof magic);
    if (magic == WRAPPER) return judge_wrapper(image);
    if (magic == CONTAINER) return judge_container(image);
    Verdict verdict = {0};
    const char *version, *target;
    int major, minor, architecture;
    char suffix[2] = "";
    if (!memcmp(image, ELFMAG, SELFMAG)) {
        Elf64_Ehdr header;
        memcpy(&header, image, sizeof header);
        add(&verdict, header.e_flags >> (header.e_ident[EI_ABIVERSION] < 8 ? 0 : 8) & 0xff, "", 0);
    } else if ((version = strstr(image, "\n.version")) && (target = strstr(image, "\n.target")) &&
               sscanf(version, " .version %d.%d", &major, &minor) == 2 &&
               sscanf(target, " .target sm_%d%1[af]", &architecture, suffix) > 0) {
        add(&verdict, architecture, suffix, major * 100 + minor);
    }
    return verdict;
}

int load_nvidia(void **module, const void *image) { return load_module(module, image, judge_nvidia); }

int read_nvidia(void **module, const char *path) { return read_module(module, path, judge_nvidia); }
