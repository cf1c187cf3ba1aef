/* Reads the targets of an offload bundle. Code in any other form, as a packed bundle, is not refused. */
#include "amd.h"

#include <stdio.h>
#include <string.h>

#define WRAPPER 0x48495046u
#define BUNDLE "__CLANG_OFFLOAD_BUNDLE__"

Verdict judge_amd(const void *image) {
    uint32_t magic;
    memcpy(&magic, image, sizeof magic);
    if (magic == WRAPPER) return judge_amd(((const void *const *)image)[1]);
    Verdict verdict = {0};
    if (strncmp(image, BUNDLE, strlen(BUNDLE))) return verdict;
    uint64_t count;
    const char *at = (const char *)image + strlen(BUNDLE);
    memcpy(&count, at, sizeof count);
    for (at += sizeof count; count--;) {
        struct {
            uint64_t offset, size, letters;
        } entry;
        char name[128];
        memcpy(&entry, at, sizeof entry);
        snprintf(name, sizeof name, "%.*s", (int)entry.letters, at + sizeof entry);
        at += sizeof entry + entry.letters;
        name[strcspn(name, ":")] = 0;
        const char *target = strstr(name, "gfx") ?: strstr(name, "amdgcnspirv");
        if (target) add_target(&verdict, target, 0, 0);
    }
    return verdict;
}
