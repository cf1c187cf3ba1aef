/* AMD's management library, libamd_smi, by which vLLM and torch find GPUs without opening them. */
#include "amd.h"

#include <stdlib.h>
#include <string.h>

enum { UNSUPPORTED = 2 };

static int sockets(uint32_t *count, void **handles) {
    *count = 1;
    GIVE(handles, (void *)&amdsmi);
    return OK;
}

static int processors(void *socket, uint32_t *count, void **handles) {
    record("reached", "found the GPU");
    return sockets(count, handles);
}

static int processor_type(void *device, int *type) {
    *type = 1;
    return OK;
}

static int asic_name(void *device, char *about) { return device_name(about, 64); }

/* The compute units, and after them the target, with its digits read in that base. */
static int asic(char *about, size_t units, int base) {
    enum { VENDOR = 256 };
    const char *digits = setting("target") + strlen("gfx");
    *(uint32_t *)(about + VENDOR) = 0x1002;
    *(uint32_t *)(about + units) = number("multiprocessors");
    *(uint64_t *)(about + units + 8) = base == 10 && !strcmp(digits, "90a") ? 9010 : strtol(digits, NULL, base);
    return asic_name(NULL, about);
}

static int asic_24(void *device, char *about) { return asic(about, 376, 10); }

static int asic_25(void *device, char *about) { return asic(about, 792, 16); }

static int uuid(void *device, unsigned *size, char *text) {
    return give_text(text, *size, setting("uuid") + strlen("GPU-"));
}

static int enumeration(void *device, uint32_t *about) {
    memset(about, 0, 4 * sizeof *about);
    return give_text((char *)(about + 4), 256, "GPU-1111111111111111");
}

static int total(void *device, int kind, size_t *size) {
    *size = memory_total();
    return OK;
}

static int used(void *device, int kind, size_t *size) {
    *size = memory_used();
    return OK;
}

static int usage(void *device, uint32_t *mib) {
    mib[0] = memory_total() / MIB;
    mib[1] = memory_used() / MIB;
    return OK;
}

static const Answer answers[] = {
    {"amdsmi_get_lib_version amdsmi_status_code_to_string", REAL},
    {"amdsmi_init amdsmi_shut_down", succeed},
    {"amdsmi_get_socket_handles", sockets},
    {"amdsmi_get_processor_handles", processors},
    {"amdsmi_get_processor_type", processor_type},
    {"amdsmi_get_gpu_asic_info", asic_25, 25},
    {"amdsmi_get_gpu_asic_info", asic_24, 24},
    {"amdsmi_get_gpu_asic_info", asic_name},
    {"amdsmi_get_gpu_device_uuid", uuid},
    {"amdsmi_get_gpu_enumeration_info", enumeration},
    {"amdsmi_get_gpu_memory_total", total},
    {"amdsmi_get_gpu_memory_usage", used},
    {"amdsmi_get_gpu_vram_usage", usage},
    {"amdsmi_topo_get_numa_node_number", second_zero},
    {0},
};

/* Its structures changed with ROCm 6.3 and 6.4, and distributions give it other file names than AMD does. */
static int identify(const char *path, const Symbols *symbols, const Answer **chosen) {
    return defines(symbols, "amdsmi_get_gpu_enumeration_info") ? 25
           : defines(symbols, "amdsmi_get_gpu_kfd_info")       ? 24
                                                               : 0;
}

const Library amdsmi = {"hip", "libamd_smi.so* libamd_smi-*.so*", "amdsmi_*", answers, UNSUPPORTED, identify};
