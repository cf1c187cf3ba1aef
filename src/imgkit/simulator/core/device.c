/* The one device, and the errors that it gives. */
#include "../simulator.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int succeed(void) { return OK; }

int give_zero(int *value) {
    GIVE(value, 0);
    return OK;
}

/* For what is only ever given back. */
int give_handle(void **handle) {
    static _Atomic uintptr_t last = 0x10000;
    GIVE(handle, (void *)(last += 16));
    return OK;
}

static _Atomic pid_t opened_by;

/* NVIDIA's driver does not outlive a fork. */
int check_process(void) {
    bool is_forked = opened_by && opened_by != getpid() && matches(setting("api"), "cuda");
    return is_forked ? misused("used CUDA in a process that it forked after it had used CUDA", NOT_INITIALIZED) : OK;
}

static bool names_one_twice(const char *visible) {
    unsigned long long seen = 0;
    for (char *end;; visible = end + 1) {
        unsigned long number = strtoul(visible, &end, 10);
        if (end == visible || number > 63) return false;
        if (seen >> number & 1) return true;
        seen |= 1ULL << number;
        if (*end != ',') return false;
    }
}

/* The list of GPUs ends at its first entry that names none. CUDA's is void if it names one twice. */
static int check_visible(void) {
    const char *name = setting("visible"), *visible = getenv(name);
    if (!visible || matches("GPU-1111*", visible)) return OK;
    char *end;
    long first = strtol(visible, &end, 10);
    bool is_void = matches(setting("api"), "cuda") && names_one_twice(visible);
    bool is_other = (first > 0 && !is_void) || matches("GPU-* MIG-*", visible);
    if (is_other) record("other-gpu", "%s is '%s'", name, visible);
    if (is_other || (end > visible && !first && !is_void)) return OK;
    record("hidden", "%s is '%s'", name, visible);
    return NO_DEVICE;
}

int device_count(int *count) {
    int status = opened_by ? check_process() : check_visible();
    GIVE(count, !status);
    if (status) return status;
    if (!opened_by) record("reached", "found the GPU"), record("opened", "the GPU");
    opened_by = getpid();
    return OK;
}

int check_device(int device) { return device > 0 ? unanswered("a second GPU", INVALID_DEVICE) : device_count(NULL); }

int give_text(char *text, size_t size, const char *value) {
    snprintf(text, size, "%s", value);
    return OK;
}

int device_name(char *name, int size) { return give_text(name, size, setting("name")); }

int device_bus(char *name, int size) { return give_text(name, size, "0000:01:00.0"); }

int device_uuid(char *uuid) {
    memset(uuid, 0x11, 16);
    return OK;
}

/* Programs and their users know these errors by their words. */
static const struct {
    int status;
    const char *name, *text;
} errors[] = {
    {OK, "CUDA_SUCCESS", "no error"},
    {INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {STUB_LIBRARY, "CUDA_ERROR_STUB_LIBRARY", "CUDA driver is a stub library"},
    {OLD_DRIVER, "CUDA_ERROR_INSUFFICIENT_DRIVER", "CUDA driver version is insufficient for CUDA runtime version"},
    {NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {NO_CODE, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image is available for execution on the device"},
    {PTX_TOO_NEW, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the provided PTX was compiled with an unsupported toolchain."},
    {NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {NOT_WHILE_CAPTURING, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

static size_t error_at(int status) {
    size_t at = 0;
    while (at + 1 < COUNT(errors) && errors[at].status != status) at++;
    return at;
}

const char *error_text(int status) { return errors[error_at(status)].text; }

const char *error_name(int status) { return errors[error_at(status)].name; }

/* A runtime keeps each thread's last error, since a launch with <<< >>> returns nothing. */
static _Thread_local int last_error;

int remember(int status) { return status ? last_error = status : OK; }

int peek_error(void) { return last_error; }

int take_error(void) {
    int status = last_error;
    last_error = OK;
    return status;
}
