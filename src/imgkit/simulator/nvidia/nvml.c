/* NVIDIA's management library, libnvidia-ml.so.1, by which programs find GPUs without opening them. */
#include "nvidia.h"

#include <stdio.h>
#include <string.h>

enum { INVALID = 2, UNSUPPORTED = 3 };

static int give_one(unsigned *count) {
    record("reached", "found the GPU");
    *count = 1;
    return OK;
}

static int by_name(const char *name, void **device) {
    *device = (void *)&nvml;
    return OK;
}

static int by_index(unsigned index, void **device) {
    return index ? unanswered("a second GPU", INVALID) : by_name("", device);
}

static int name(void *device, char *text, unsigned size) { return device_name(text, size); }

static int uuid(void *device, char *text, unsigned size) { return give_text(text, size, setting("uuid")); }

static int driver(char *text, unsigned size) { return give_text(text, size, setting("driver")); }

static int capability(void *device, int *major, int *minor) {
    *major = number("major");
    *minor = number("minor");
    return OK;
}

static int memory(void *device, size_t *sizes) {
    memory_info(&sizes[1], NULL);
    sizes[0] = number("memory") * MIB;
    sizes[2] = sizes[0] - sizes[1];
    return OK;
}

static int memory_2(void *device, size_t *sizes) {
    memory_info(&sizes[3], NULL);
    sizes[1] = number("memory") * MIB;
    sizes[2] = sizes[1] - memory_total();
    sizes[4] = memory_total() - sizes[3];
    return OK;
}

static int bus(void *device, void *result) {
    struct {
        char short_id[16];
        unsigned domain, bus, device, product, subsystem;
        char id[32];
    } *about = result;
    *about = (__typeof__(*about)){"0000:01:00.0", 0, 1, 0, 0x10de, 0, "00000000:01:00.0"};
    return OK;
}

static int two_zeros(void *device, unsigned *first, unsigned *second) {
    *first = *second = 0;
    return OK;
}

static int utilization(void *device, unsigned *rates) { return two_zeros(device, &rates[0], &rates[1]); }

static int clock_rate(void *device, int clock, unsigned *megahertz) {
    *megahertz = 1500;
    return OK;
}

static int temperature(void *device, int sensor, unsigned *degrees) {
    *degrees = 30;
    return OK;
}

static int power(void *device, unsigned *milliwatts) {
    *milliwatts = 100000;
    return OK;
}

/* Confidential computing is off. The newer structure starts with its version. */
static int confidential_state(unsigned *state) {
    memset(state, 0, 3 * sizeof *state);
    return OK;
}

static int confidential_settings(unsigned *settings) {
    memset(settings + 1, 0, 4 * sizeof *settings);
    return OK;
}

/* A lone card has no links, and says so in this way. */
static int absent(void) { return UNSUPPORTED; }

static const char *describe(int status) {
    return status == UNSUPPORTED ? "Not Supported" : status == INVALID ? "Invalid Argument" : "Unknown Error";
}

static const Answer answers[] = {
    {"nvmlInit nvmlInitWithFlags nvmlShutdown", succeed},
    {"nvmlErrorString", describe},
    {"nvmlSystemGetDriverVersion nvmlSystemGetNVMLVersion", driver},
    {"nvmlSystemGetCudaDriverVersion", driver_version},
    {"nvmlSystemGetConfComputeState", confidential_state},
    {"nvmlSystemGetConfComputeSettings", confidential_settings},
    {"nvmlDeviceGetCount", give_one},
    {"nvmlDeviceGetHandleByIndex", by_index},
    {"nvmlDeviceGetHandleByUUID nvmlDeviceGetHandleByPciBusId", by_name},
    {"nvmlDeviceGetName", name},
    {"nvmlDeviceGetUUID", uuid},
    {"nvmlDeviceGetCudaComputeCapability", capability},
    {"nvmlDeviceGetMemoryInfo_v2", memory_2},
    {"nvmlDeviceGetMemoryInfo", memory},
    {"nvmlDeviceGetPciInfo_v3", bus},
    {"nvmlDeviceGetMigMode", two_zeros},
    {"nvmlDeviceGetUtilizationRates", utilization},
    {"nvmlDeviceGetClockInfo nvmlDeviceGetMaxClockInfo", clock_rate},
    {"nvmlDeviceGetTemperature", temperature},
    {"nvmlDeviceGetPowerUsage nvmlDeviceGet*PowerLimit nvmlDeviceGetPowerManagementLimit", power},
    {"nvmlDeviceGetIndex nvmlDeviceGetMinorNumber nvmlDeviceGetComputeMode nvmlDeviceGet*RunningProcesses",
     second_zero},
    {"nvmlDeviceIsMigDeviceHandle nvmlDeviceGetMaxMigDeviceCount", second_zero},
    {"nvmlDeviceGetNvLink* nvmlDeviceGetGpuFabricInfo* nvmlDeviceGetNumaNodeId", absent},
    {0},
};

static int identify(const char *path, const Symbols *symbols, const Answer **chosen) {
    return cuda_driver.identify(path, symbols, chosen);
}

const Library nvml = {"cuda", "libnvidia-ml.so*", "nvml*", answers, UNSUPPORTED, identify};
