/* The one device, and the errors that it gives. */
#include "../simulator.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

int device_count(int *count) {
    const char *visible = getenv(setting("visible"));
    bool is_hidden = visible && (!*visible || *visible == '-');
    GIVE(count, !is_hidden);
    if (!is_hidden) record("reached", "found the GPU");
    return is_hidden ? NO_DEVICE : OK;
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
    {STUB_LIBRARY, "CUDA_ERROR_STUB_LIBRARY", "CUDA driver is a stub library"},
    {OLD_DRIVER, "CUDA_ERROR_INSUFFICIENT_DRIVER", "CUDA driver version is insufficient for CUDA runtime version"},
    {NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {NO_CODE, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image is available for execution on the device"},
    {PTX_TOO_NEW, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the provided PTX was compiled with an unsupported toolchain."},
    {NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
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
