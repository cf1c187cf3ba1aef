/* HIP's runtime, libamdhip64. rocBLAS and MIOpen stay real on top of it, and look for their own kernel files. */
#include "amd.h"

#include <dlfcn.h>
#include <string.h>

static const char *own_path;

static int count_devices(int *count) { return remember(device_count(count)); }

static int get_device(int *device) {
    *device = 0;
    return count_devices(NULL);
}

static int set_device(int device) { return remember(check_device(device) ?: open_context()); }

static int allocate(void **pointer, size_t size) { return set_device(0) ?: remember(allocate_device(pointer, size)); }

/* HIP 5 numbers the places from the host's, and calls any other pointer invalid. */
static int pointer_attributes_5(int *about, void *pointer) {
    describe_pointer(about, pointer);
    if (*about == UNKNOWN) return remember(INVALID_VALUE);
    *about = *about == MANAGED ? 4 : *about - 1;
    return OK;
}

static void *register_module(const void *image) { return new_module(image, judge_amd); }

static void register_managed(void *module, void **pointer, void *value, const char *name, size_t size) {
    allocate_managed(pointer, size);
}

static int load(void **module, const void *image) { return remember(load_module(module, image, judge_amd)); }

static int load_file(void **module, const char *path) { return read_module(module, path, judge_amd); }

static int function_attributes(void *result, const void *function) {
    struct {
        int binary, cache_mode;
        size_t constant, local;
        int dynamic_shared, threads, registers, carveout, ptx;
        size_t shared;
    } *about = result;
    *about = (__typeof__(*about)){.dynamic_shared = number("shared_per_block"), .threads = 1024, .registers = 32};
    return remember(check_kernel(function, NULL));
}

static int find_function(const char *name, void **function, int version, uint64_t flags, int *result) {
    bool is_properties = matches("hipGetDeviceProperties", name) && version >= 600;
    *function = is_properties ? (void *)hip_properties_6 : function_for(&hip, hip.answers, 6, name);
    *function = *function ?: dlsym(dlopen(own_path, RTLD_LAZY | RTLD_NOLOAD), name);
    GIVE(result, 0);
    return *function ? OK : INVALID_VALUE;
}

static const Answer answers[] = {
    {"hiprtc* hip*GetVersion hip*GetErrorString hip*GetErrorName hipCreateChannelDesc hipApiName hipGetCmdName", REAL},
    {"hipRegisterTracerCallback hipKernelNameRef*", REAL},
    {"hipGetProcAddress", find_function},
    {"hipGetLastError hipExtGetLastError", take_error},
    {"hipPeekAtLastError", peek_error},
    {"__hipRegisterFatBinary", register_module},
    {"__hipRegisterFunction", register_kernel},
    {"__hipRegisterManagedVar", register_managed},
    {"__hipRegister* __hipUnregister* __hipP*CallConfiguration hipInit", succeed},

    {"hipGetDeviceCount", count_devices},
    {"hipGetDevice hipCtxGetDevice", get_device},
    {"hipSetDevice", set_device},
    {"hipDeviceGet", device_by_ordinal},
    {"hipGetDevicePropertiesR0600", hip_properties_6},
    {"hipGetDeviceProperties hipGetDevicePropertiesR0000", hip_properties_5},
    {"hipDeviceGetAttribute", hip_attribute},
    {"hipDeviceGetName", device_name},
    {"hipDeviceGetUuid", device_uuid},
    {"hipDeviceGetPCIBusId", device_bus},
    {"hipDeviceTotalMem", total_memory},
    {"hipDeviceGetLimit", get_limit},
    {"hipDeviceSetLimit", set_limit},
    {"hipDeviceGetStreamPriorityRange", priority_range},
    {"hipDevicePrimaryCtxRetain", retain_context},
    {"hipDevicePrimaryCtxGetState", context_state},
    {"hipCtxGetCurrent", current_context},
    {"hipDeviceCanAccessPeer hipDeviceGetByPCIBusId hipGetDeviceFlags", give_zero},
    {"hipSetDeviceFlags hipDeviceReset hipDeviceSet* hipCtxSetCurrent hipProfilerSt* hipGetStreamDeviceId", succeed},

    {"hipMemGetInfo", memory_info},
    {"hipMalloc hipMallocAsync hipMallocFromPoolAsync hipExtMallocWithFlags", allocate},
    {"hipMallocPitch", allocate_pitched},
    {"hipMallocManaged", allocate_managed},
    {"hipHostMalloc hipMallocHost hipHostAlloc", allocate_pinned},
    {"hipFree hipFreeAsync hipFreeHost hipHostFree hipMemAddressFree", release},
    {"hipHostRegister", pin},
    {"hipHostUnregister", unpin},
    {"hipHostGetDevicePointer", map_pinned},
    {"hipPointerGetAttributes", describe_pointer, 6},
    {"hipPointerGetAttributes", pointer_attributes_5},
    {"hipPointerGetAttribute", pointer_attribute},
    {"hipMemGetAddressRange", address_range},
    {"hipMemAddressReserve", reserve_addresses},
    {"hipMemCreate", create_physical},
    {"hipMemRelease", release_physical},
    {"hipMemGetAllocationGranularity", granularity},
    {"hipMemcpy hipMemcpyAsync hipMemcpyWithStream hipMemcpyHtoD* hipMemcpyDtoH* hipMemcpyDtoD*", copy},
    {"hipMemcpy2D hipMemcpy2DAsync", copy_rows},
    {"hipMemset hipMemsetAsync", fill},
    {"hipMemcpyFromSymbol*", read_unknown},
    {"hipMemcpyToSymbol* hipMemcpyPeer* hipMemset* hipGraphLaunch", compute},
    {"hipGetSymbolAddress", symbol_address},
    {"hipDeviceGetDefaultMemPool hipDeviceGetMemPool hipGraphInstantiate* hipGraphCreate", give_handle},
    {"hipMemMap hipMemUnmap hipMemSetAccess hipMemAdvise hipMemPrefetchAsync hipMemPoolSet* hipMemPoolTrimTo", succeed},

    {"hipModuleLoadData*", load},
    {"hipModuleLoad", load_file},
    {"hipModuleGetFunction", module_function},
    {"hipFuncGetAttributes", function_attributes},
    {"hipFuncGetAttribute", function_attribute},
    {"hip*OccupancyMaxActiveBlocks*", active_blocks},
    {"hip*OccupancyMaxPotentialBlockSize*", best_block},
    {"hip*LaunchKernel hip*LaunchCooperativeKernel _Z24hipExtModuleLaunchKernel*", launch_kernel},
    {"hipModuleUnload hipFuncSet*", succeed},

    {"hipStreamCreate hipStreamCreateWithFlags hipEventCreate hipEventCreateWithFlags", create_stream},
    {"hipStreamCreateWithPriority", create_stream_with_priority},
    {"hipStreamGetPriority", stream_priority},
    {"hipStreamGetFlags hipStreamGetDevice", second_zero},
    {"hipEventRecord*", record_event},
    {"hipStreamWaitEvent", wait_for_event},
    {"hipEventElapsedTime", elapsed_time},
    {"hip*Synchronize hipStreamQuery hipEventQuery", synchronize},
    {"hipLaunchHostFunc", call_host},
    {"hipStreamAddCallback", call_back},
    {"hipStreamBeginCapture", begin_capture},
    {"hipStreamEndCapture", end_capture},
    {"hipStreamIsCapturing", is_capturing},
    {"hipStreamGetCaptureInfo_v2", capture_info},
    {"hipStreamGetCaptureInfo", capture_id},
    {"hipGraphGetNodes", graph_nodes},
    {"hipStreamDestroy hipEventDestroy hipThreadExchangeStreamCaptureMode hipGraphDestroy hipGraphExecDestroy",
     succeed},
    {0},
};

static int identify(const char *path, const Symbols *symbols, const Answer **chosen) {
    own_path = strdup(path);
    return defines(symbols, "hipGetDevicePropertiesR0600") ? 6 : 5;
}

const Library hip = {
    "hip",
    "libamdhip64.so* libamdhip64-*.so*",
    "hip* __hipRegister* __hipUnregister* __hipP*CallConfiguration _Z24hipExtModuleLaunchKernel*",
    answers,
    NOT_SUPPORTED,
    identify,
};

/* The layer below HIP is not simulated, and rocminfo uses it. HIP itself opens it only on the way to its version. */
static int open_hsa(void) {
    enum { OUT_OF_RESOURCES = 0x1008 };
    Dl_info caller;
    bool is_hip = dladdr(__builtin_return_address(0), &caller) && matches("*/libamdhip64*", caller.dli_fname);
    return is_hip ? OUT_OF_RESOURCES : unanswered("hsa_init", OUT_OF_RESOURCES);
}

const Library hsa = {"hip", "libhsa-runtime64*.so*", "hsa_init", (const Answer[]){{"*", open_hsa}, {0}}};
