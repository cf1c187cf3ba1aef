/* CUDA's driver API, libcuda.so.1. */
#include "nvidia.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static _Atomic bool has_context, has_own_driver;
static char context;

/* As 12040 for 12.4. A newer driver in the image may lift that, which `fit` judges, and so nothing is refused here. */
int toolkit_of_driver(void) {
    static _Atomic int known;
    glob_t found;
    if (!known && !glob(setting("compat"), 0, NULL, &found)) {
        const char *version = strstr(found.gl_pathv[found.gl_pathc - 1], ".so.");
        has_own_driver |= !version || atol(version + strlen(".so.")) > number("driver");
        globfree(&found);
    }
    return known = number(has_own_driver ? "newest_toolkit" : "toolkit");
}

int driver_version(int *version) {
    *version = toolkit_of_driver();
    return OK;
}

int open_context(void) {
    has_context = true;
    return device_count(NULL);
}

static int initialize(void) { return device_count(NULL); }

int device_by_ordinal(int *device, int ordinal) {
    *device = 0;
    return check_device(ordinal);
}

int total_memory(size_t *size) {
    *size = memory_total();
    return OK;
}

static int capability(int *major, int *minor) {
    *major = number("major");
    *minor = number("minor");
    return OK;
}

int retain_context(void **handle) {
    GIVE(handle, &context);
    return open_context();
}

static int set_context(void *handle) { return handle ? open_context() : OK; }

int current_context(void **handle) {
    GIVE(handle, has_context ? &context : NULL);
    return OK;
}

static int context_of(void *owner, void **handle) { return retain_context(handle); }

int context_state(int device, unsigned *flags, int *is_active) {
    GIVE(flags, 0);
    GIVE(is_active, has_context);
    return check_device(device);
}

static int context_version(void *handle, unsigned *version) {
    *version = 3020;
    return OK;
}

static int context_id(void *handle, uint64_t *id) {
    *id = 1;
    return OK;
}

/* The stack, printf's buffer, the heap, and some that are seldom asked for. */
static size_t limits[16] = {1024, MIB, 8 * MIB, 2, 2048, 64};

int get_limit(size_t *value, int limit) {
    *value = limits[limit % COUNT(limits)];
    return OK;
}

int set_limit(int limit, size_t value) {
    limits[limit % COUNT(limits)] = value;
    return OK;
}

static int give_error_text(int status, const char **text) {
    *text = error_text(status);
    return OK;
}

static int give_error_name(int status, const char **name) {
    *name = error_name(status);
    return OK;
}

int pointer_attribute(void *value, int attribute, void *pointer) {
    enum { CONTEXT = 1, TYPE, ON_DEVICE, ON_HOST, BUFFER = 7, IS_MANAGED, ORDINAL, START = 11, SIZE, MAPPED };
    Region region = region_of(pointer);
    bool is_known = region.place != UNKNOWN;
    switch (attribute) {
    case CONTEXT: *(void **)value = is_known ? &context : NULL; break;
    case TYPE: *(int *)value = region.place == MANAGED ? DEVICE : region.place; break;
    case ON_DEVICE: *(void **)value = is_known ? pointer : NULL; break;
    case ON_HOST: *(void **)value = region.place == DEVICE ? NULL : pointer; break;
    case BUFFER:
    case START: *(void **)value = region.start; break;
    case IS_MANAGED: *(bool *)value = region.place == MANAGED; break;
    case ORDINAL: *(int *)value = 0; break;
    case SIZE: *(size_t *)value = region.size; break;
    case MAPPED: *(bool *)value = is_known; break;
    default: return unanswered("cuPointerGetAttribute", NOT_SUPPORTED);
    }
    return is_known ? OK : INVALID_VALUE;
}

static int pointer_attributes(unsigned count, int *attributes, void **values, void *pointer) {
    for (unsigned at = 0; at < count; at++)
        if (pointer_attribute(values[at], attributes[at], pointer) == NOT_SUPPORTED) return NOT_SUPPORTED;
    return OK;
}

int function_attribute(int *value, int attribute, const void *function) {
    enum { THREADS, REGISTERS = 4, PTX, BINARY, DYNAMIC_SHARED = 8 };
    int architecture, status = check_kernel(function, &architecture);
    int values[] = {[THREADS] = 1024, [REGISTERS] = 32, [PTX] = architecture, architecture, [DYNAMIC_SHARED] = 49152};
    *value = (size_t)attribute < COUNT(values) ? values[attribute] : 0;
    return status;
}

int set_function_attribute(const void *function, int attribute, int value) {
    enum { DYNAMIC_SHARED = 8 };
    return attribute == DYNAMIC_SHARED && value > 0 ? allow_shared(function, value) : check_kernel(function, NULL);
}

static int set_kernel_attribute(int attribute, int value, const void *kernel) {
    return set_function_attribute(kernel, attribute, value);
}

int active_clusters(int *clusters) {
    *clusters = number("multiprocessors") / 2;
    return OK;
}

/* The size that every GPU with clusters takes. */
static int largest_cluster(int *blocks) {
    *blocks = 8;
    return OK;
}

int best_block(int *grid, int *block) {
    *grid = 2 * number("multiprocessors");
    *block = 512;
    return OK;
}

static int launch_with(const void *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                       unsigned depth, unsigned shared) {
    return check_process() ?: launch_sized(function, (Sides){x, y, z}, (Sides){width, height, depth}, shared);
}

static int launch_configured(const unsigned *given, const void *function) {
    return launch_with(function, given[0], given[1], given[2], given[3], given[4], given[5], given[6]);
}

static int tensor_map(void *map) {
    memset(map, 0, 128);
    return OK;
}

/* Only NVIDIA's own runtime asks for these tables, whose contents are not published. Where that runtime was taken
 * over, it asks on the way to an answer that needs no device. */
static int export_table(const void **table) {
    Dl_info caller;
    const char *path = dladdr(__builtin_return_address(0), &caller) ? caller.dli_fname : "a program";
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (!matches("libnvrtc* libnvJitLink*", file)) record("unanswered", "cuGetExportTable from %s", file);
    *table = NULL;
    return NOT_SUPPORTED;
}

static int driver_function_11(const char *name, void **function, int version, uint64_t flags) {
    return driver_function(name, function, version, flags, NULL);
}

/* Where a name has had several signatures, `since` is the version of CUDA that a caller of cuGetProcAddress gives. */
static const Answer answers[] = {
    {"cuInit", initialize},
    {"cuDriverGetVersion", driver_version},
    {"cuGetErrorString", give_error_text},
    {"cuGetErrorName", give_error_name},
    {"cuGetProcAddress", driver_function, 12000},
    {"cuGetProcAddress_v2", driver_function},
    {"cuGetProcAddress", driver_function_11},
    {"cuGetExportTable", export_table},

    {"cuDeviceGet", device_by_ordinal},
    {"cuDeviceGetCount", device_count},
    {"cuDeviceGetName", device_name},
    {"cuDeviceGetUuid", device_uuid},
    {"cuDeviceGetPCIBusId", device_bus},
    {"cuDeviceTotalMem", total_memory},
    {"cuDeviceGetAttribute", device_attribute},
    {"cuDeviceComputeCapability", capability},
    {"cuDeviceGetByPCIBusId cuDeviceCanAccessPeer cuCtxGetDevice cuCtxGetFlags cuCtxGetCacheConfig", give_zero},

    {"cuDevicePrimaryCtxRetain cuCtxCreate cuCtxPopCurrent", retain_context},
    {"cuCtxSetCurrent cuCtxPushCurrent", set_context},
    {"cuCtxGetCurrent", current_context},
    {"cuDevicePrimaryCtxGetState", context_state},
    {"cuCtxGetApiVersion", context_version},
    {"cuCtxGetId", context_id},
    {"cuCtxGetLimit", get_limit},
    {"cuCtxSetLimit", set_limit},
    {"cuCtxGetStreamPriorityRange", priority_range},
    {"cuDevicePrimaryCtxRe* cuDevicePrimaryCtxSetFlags cuCtxDestroy cuCtxSet*Config cuProfilerSt*", succeed},

    {"cuMemGetInfo", memory_info},
    {"cuMemAlloc cuMemAllocAsync cuMemAllocFromPoolAsync", allocate_device},
    {"cuMemAllocPitch", allocate_pitched},
    {"cuMemAllocManaged", allocate_managed},
    {"cuMemAllocHost cuMemHostAlloc", allocate_pinned},
    {"cuMemFree cuMemFreeAsync cuMemFreeHost cuMemAddressFree", release},
    {"cuMemHostRegister", pin},
    {"cuMemHostUnregister", unpin},
    {"cuMemHostGetDevicePointer", map_pinned},
    {"cuMemGetAddressRange", address_range},
    {"cuMemAddressReserve", reserve_addresses},
    {"cuMemCreate", create_physical},
    {"cuMemRelease", release_physical},
    {"cuMemGetAllocationGranularity", granularity},
    {"cuDeviceGetDefaultMemPool cuDeviceGetMemPool cuMemPoolCreate", give_handle},
    {"cuMemMap cuMemUnmap cuMemSetAccess cuMemAdvise cuMemPrefetchAsync cuMemPoolSet* cuMemPoolTrimTo", succeed},
    {"cuMemcpy cuMemcpyAsync cuMemcpyHtoD* cuMemcpyDtoH* cuMemcpyDtoD*", copy},
    {"cuMemsetD8 cuMemsetD8Async", fill},
    {"cuMemsetD* cuStreamWriteValue* cuGraphLaunch", compute},
    {"cuPointerGetAttribute", pointer_attribute},
    {"cuPointerGetAttributes", pointer_attributes},
    {"cuTensorMapEncode*", tensor_map},

    {"cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData", load_nvidia},
    {"cuModuleLoad cuLibraryLoadFromFile", read_nvidia},
    {"cuModuleGetFunction cuLibraryGetKernel", module_function},
    {"cuModuleGetGlobal cuLibraryGetGlobal", module_variable},
    {"cuKernelGetFunction cuLibraryGetModule", same_handle},
    {"cuFuncGetAttribute cuKernelGetAttribute", function_attribute},
    {"cuFuncSetAttribute", set_function_attribute},
    {"cuKernelSetAttribute", set_kernel_attribute},
    {"cuOccupancyMaxActiveBlocks*", active_blocks},
    {"cuOccupancyMaxActiveClusters", active_clusters},
    {"cuOccupancyMaxPotentialClusterSize", largest_cluster},
    {"cuOccupancyMaxPotentialBlockSize*", best_block},
    {"cuLaunchKernel cuLaunchCooperativeKernel", launch_with},
    {"cuLaunchKernelEx", launch_configured},
    {"cuModuleUnload cuLibraryUnload cuFuncSet*Config cuFuncLoad cuKernelSet* cuTensorMapReplaceAddress", succeed},

    {"cuStreamCreate cuEventCreate", create_stream},
    {"cuStreamCreateWithPriority", create_stream_with_priority},
    {"cuStreamGetPriority", stream_priority},
    {"cuStreamGetId", stream_id},
    {"cuStreamGetCtx", context_of},
    {"cuStreamGetFlags cuStreamGetDevice cuGraphNodeGetType", second_zero},
    {"cuEventRecord*", record_event},
    {"cuStreamWaitEvent", wait_for_event},
    {"cuEventElapsedTime", elapsed_time},
    {"cuStreamSynchronize cuStreamQuery", wait_for_stream},
    {"cuCtxSynchronize", wait_for_device},
    {"cu*Synchronize cuEventQuery", synchronize},
    {"cuLaunchHostFunc", call_host},
    {"cuStreamAddCallback", call_back},
    {"cuStreamBeginCapture", begin_capture},
    {"cuStreamEndCapture", end_capture},
    {"cuStreamIsCapturing", is_capturing},
    {"cuStreamGetCaptureInfo", capture_edges, 12030},
    {"cuStreamGetCaptureInfo", capture_info, 11030},
    {"cuStreamGetCaptureInfo_v3", capture_edges},
    {"cuStreamGetCaptureInfo_v2", capture_info},
    {"cuStreamGetCaptureInfo", capture_id},
    {"cuGraphInstantiate* cuGraphCreate cuGraphAdd*Node", give_handle},
    {"cuGraphGetNodes", graph_nodes},
    {"cuStreamDestroy cuEventDestroy cuStreamWaitValue* cuThreadExchangeStreamCaptureMode", succeed},
    {"cuGraphDestroy cuGraphExecDestroy cuGraphUpload cuGraphExec*SetParams cuLogs*Callback", succeed},
    {0},
};

int driver_function(const char *name, void **function, int version, uint64_t flags, int *result) {
    *function = function_for(&cuda_driver, answers, version, name);
    GIVE(result, 0);
    return OK;
}

/* The toolkit's stub stays what it is, as on a host. A real driver of the image's would find no device here. */
static int identify(const char *path, const Symbols *symbols, const Answer **chosen) {
    struct stat file;
    if (is_beside_us(path)) return 0;
    if (stat(path, &file) || file.st_size < number("least_driver_bytes")) return -1;
    has_own_driver = true;
    return 0;
}

const Library cuda_driver = {"cuda", "libcuda.so*", "cu*", answers, NOT_SUPPORTED, identify};

/* The CuTe DSL reaches the driver through its own static runtime. */
const Library cute_driver = {
    "cuda", "libcute_dsl_runtime.so*", "_cuD* _cuK* _cuL* _cuT*", answers, NOT_SUPPORTED, .has_wrappers = true,
};
