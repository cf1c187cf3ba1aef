/* CUDA's runtime API, libcudart. The real one reaches the driver through private tables, so it is answered here. */
#include "nvidia.h"

#include <dlfcn.h>
#include <string.h>

/* The runtime loads the driver by this name, so it finds a stub that the image has put first. */
static int load_driver(void) {
    static _Atomic int known = -1;
    if (known >= 0) return known;
    Dl_info found;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*initialize)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
    if (!driver) return known = OK; /* its script has replaced LD_LIBRARY_PATH, which a host's driver does not need */
    if (initialize && initialize(0) != STUB_LIBRARY) return known = OK;
    record("stub-driver", "%s", initialize && dladdr(initialize, &found) ? found.dli_fname : "libcuda.so.1");
    return known = STUB_LIBRARY;
}

static int count_devices(int *count) {
    *count = 0;
    return remember(load_driver() ?: device_count(count));
}

static int get_device(int *device) {
    *device = 0;
    return remember(load_driver() ?: device_count(NULL));
}

static int set_device(int device) { return remember(load_driver() ?: check_device(device) ?: open_context()); }

static int get_attribute(int *value, int attribute, int device) {
    return remember(device_attribute(value, attribute, device));
}

static int allocate(void **pointer, size_t size) { return set_device(0) ?: remember(allocate_device(pointer, size)); }

/* cudaFree(0) is how programs open a context. */
static int free_memory(void *pointer) { return pointer ? release(pointer) : set_device(0); }

int describe_pointer(void *result, void *pointer) {
    struct {
        int type, device;
        void *on_device, *on_host;
    } *about = result;
    Place place = region_of(pointer).place;
    *about = (__typeof__(*about)){place, place ? 0 : -2, place ? pointer : NULL, place == DEVICE ? NULL : pointer};
    return OK;
}

int symbol_address(void **pointer) { return module_variable(pointer, NULL, NULL, NULL); }

static int pool_attribute(void *pool, int attribute, uint64_t *value) {
    enum { FIRST_SIZE = 4 };
    if (attribute < FIRST_SIZE) return give_zero((int *)value);
    *value = memory_used();
    return OK;
}

static void *register_module(const void *image) { return new_module(image, judge_nvidia); }

static char initialize_module(void) { return true; }

int launch_kernel(const void *function) { return remember(launch(function)); }

static int launch_with(const void *function, Sides grid, Sides block, void **arguments, size_t shared) {
    return remember(check_process() ?: launch_sized(function, grid, block, shared));
}

typedef struct {
    Sides grid, block;
    size_t shared;
    void *stream;
} Configuration;

static int launch_configured(const Configuration *given, const void *function) {
    return launch_with(function, given->grid, given->block, NULL, given->shared);
}

/* What <<< >>> has given. The arguments of a launch may launch kernels themselves. */
static _Thread_local Configuration pushed[8];
static _Thread_local size_t depth;

static int push_configuration(Sides grid, Sides block, size_t shared, void *stream) {
    pushed[depth++ % COUNT(pushed)] = (Configuration){grid, block, shared, stream};
    return OK;
}

static int pop_configuration(Sides *grid, Sides *block, size_t *shared, void **stream) {
    Configuration last = pushed[--depth % COUNT(pushed)];
    *grid = last.grid, *block = last.block, *shared = last.shared, *stream = last.stream;
    return OK;
}

static int function_attributes(void *result, const void *function) {
    struct __attribute__((packed)) {
        size_t shared, constant, local;
        int threads, registers, ptx, binary, cache_mode, dynamic_shared, carveout;
    } *about = result;
    int architecture, status = check_kernel(function, &architecture);
    *about = (__typeof__(*about)){0, 0, 0, 1024, 32, architecture, architecture, 0, 49152, -1};
    return remember(status);
}

static int set_attribute(const void *function, int attribute, int value) {
    return remember(set_function_attribute(function, attribute, value));
}

static int entry_point_11(const char *name, void **function, uint64_t flags) {
    return driver_function(name, function, 11030, flags, NULL);
}

static int entry_point(const char *name, void **function, uint64_t flags, int *result) {
    return driver_function(name, function, 12000, flags, result);
}

/* Its result starts with 0 for success. */
static int update_graph(void *executable, void *graph, int *result) { return give_zero(result); }

/* These need no device, so a driver that is too old does not stop them. */
#define WITHOUT_DEVICE                                                                                               \
    {"cudaRuntimeGetVersion cudaCreateChannelDesc __cudaRegisterLinkedBinary*", REAL},                               \
    {"cudaDriverGetVersion", driver_version}, {"cudaGetErrorString", error_text}, {"cudaGetErrorName", error_name},  \
    {"cudaGetLastError", take_error}, {"cudaPeekAtLastError", peek_error}, {"__cudaInitModule", initialize_module},  \
    {"__cudaRegisterFatBinary", register_module}, {"__cudaRegisterFunction", register_kernel},                       \
    {"__cudaRegisterManagedVar", register_managed}, {"__cudaRegister* __cudaUnregister*", succeed},                  \
    {"__cudaPushCallConfiguration", push_configuration}, {"__cudaPopCallConfiguration", pop_configuration}

static void register_managed(void *module, void **pointer, char *device, char *name, int is_extern, size_t size) {
    allocate_managed(pointer, size);
}

static const Answer answers[] = {
    WITHOUT_DEVICE,
    {"cudaGetDriverEntryPointByVersion", driver_function},
    {"cudaGetDriverEntryPoint", entry_point, 12},
    {"cudaGetDriverEntryPoint", entry_point_11},

    {"cudaGetDeviceCount", count_devices},
    {"cudaGetDevice", get_device},
    {"cudaSetDevice cudaInitDevice", set_device},
    {"cudaGetDeviceProperties", properties_13, 13},
    {"cudaGetDeviceProperties_v2", properties_12},
    {"cudaGetDeviceProperties", properties_11},
    {"cudaDeviceGetAttribute", get_attribute},
    {"cudaDeviceGetPCIBusId", device_bus},
    {"cudaDeviceGetLimit", get_limit},
    {"cudaDeviceSetLimit", set_limit},
    {"cudaDeviceGetStreamPriorityRange", priority_range},
    {"cudaDeviceCanAccessPeer cudaDeviceGetByPCIBusId cudaGetDeviceFlags cudaChooseDevice cudaDeviceGet*Config",
     give_zero},
    {"cudaSetDeviceFlags cudaDeviceReset cudaDeviceSet* cudaProfilerSt* cudaCtxResetPersistingL2Cache", succeed},

    {"cudaMemGetInfo", memory_info},
    {"cudaMalloc cudaMallocAsync cudaMallocFromPoolAsync", allocate},
    {"cudaMallocPitch", allocate_pitched},
    {"cudaMallocManaged", allocate_managed},
    {"cudaMallocHost cudaHostAlloc", allocate_pinned},
    {"cudaFree cudaFreeAsync cudaFreeHost", free_memory},
    {"cudaHostRegister", pin},
    {"cudaHostUnregister", unpin},
    {"cudaHostGetDevicePointer", map_pinned},
    {"cudaPointerGetAttributes", describe_pointer},
    {"cudaMemcpy cudaMemcpyAsync", copy},
    {"cudaMemcpy2D cudaMemcpy2DAsync", copy_rows},
    {"cudaMemset cudaMemsetAsync", fill},
    {"cudaMemcpyFromSymbol*", read_unknown},
    {"cudaMemcpyToSymbol* cudaMemcpyPeer* cudaMemset2D* cudaMemset3D* cudaGraphLaunch", compute},
    {"cudaGetSymbolAddress", symbol_address},
    {"cudaDeviceGetDefaultMemPool cudaDeviceGetMemPool cudaMemPoolCreate", give_handle},
    {"cudaMemPoolGetAttribute", pool_attribute},
    {"cudaMemAdvise cudaMemPrefetchAsync cudaMemPoolSet* cudaMemPoolTrimTo cudaMemPoolDestroy", succeed},

    {"cudaLibraryLoadData", load_nvidia},
    {"cudaLibraryLoadFromFile", read_nvidia},
    {"cudaLibraryGetKernel", module_function},
    {"cudaLibraryGetGlobal", module_variable},
    {"__cudaGetKernel cudaGetKernel cudaGetFuncBySymbol", same_handle},
    {"cudaFuncGetAttributes", function_attributes},
    {"cudaFuncSetAttribute cudaKernelSetAttributeForDevice", set_attribute},
    {"cudaOccupancyMaxActiveBlocks*", active_blocks},
    {"cudaOccupancyMaxActiveClusters", active_clusters},
    {"cudaLaunchKernel __cudaLaunchKernel cudaLaunchCooperativeKernel", launch_with},
    {"cudaLaunchKernelEx cudaLaunchKernelExC", launch_configured},
    {"cudaLibraryUnload cudaFuncSet*Config", succeed},

    {"cudaStreamCreate cudaStreamCreateWithFlags cudaEventCreate cudaEventCreateWithFlags", create_stream},
    {"cudaStreamCreateWithPriority", create_stream_with_priority},
    {"cudaStreamGetPriority", stream_priority},
    {"cudaStreamGetId", stream_id},
    {"cudaStreamGetFlags cudaStreamGetDevice", second_zero},
    {"cudaEventRecord*", record_event},
    {"cudaStreamWaitEvent", wait_for_event},
    {"cudaEventElapsedTime", elapsed_time},
    {"cudaStreamSynchronize cudaStreamQuery", wait_for_stream},
    {"cudaDeviceSynchronize", wait_for_device},
    {"cuda*Synchronize cudaEventQuery", synchronize},
    {"cudaLaunchHostFunc", call_host},
    {"cudaStreamAddCallback", call_back},
    {"cudaStreamBeginCapture", begin_capture},
    {"cudaStreamEndCapture", end_capture},
    {"cudaStreamIsCapturing", is_capturing},
    {"cudaStreamGetCaptureInfo", capture_edges, 13},
    {"cudaStreamGetCaptureInfo_v3", capture_edges},
    {"cudaStreamGetCaptureInfo_v2", capture_info},
    {"cudaStreamGetCaptureInfo", capture_id},
    {"cudaGraphInstantiate* cudaGraphCreate cudaUserObjectCreate", give_handle},
    {"cudaGraphExecUpdate", update_graph, 12},
    {"cudaGraphGetNodes", graph_nodes},
    {"cudaStreamDestroy cudaEventDestroy cudaStreamSetAttribute cudaThreadExchangeStreamCaptureMode", succeed},
    {"cudaGraphDestroy cudaGraphExecDestroy cudaGraphUpload cudaGraph*UserObject cudaUserObjectRe*", succeed},
    {"cudaDeviceGraphMemTrim cudaStreamAttachMemAsync", succeed},
    {0},
};

static int refuse(void) {
    record("old-driver", "CUDA %d.%d", toolkit_of_driver() / 1000, toolkit_of_driver() % 1000 / 10);
    return remember(OLD_DRIVER);
}

static const Answer on_old_driver[] = {WITHOUT_DEVICE, {"*", refuse}, {0}};

/* By its functions, since a static one has no name. Any driver of the same major version runs it. */
static int identify(const char *path, const Symbols *symbols, const Answer **chosen) {
    int version = defines(symbols, "cudaGetDeviceProperties_v2") ? 12 : defines(symbols, "cudaLogsCurrent") ? 13 : 11;
    if (version > toolkit_of_driver() / 1000) *chosen = on_old_driver;
    return version;
}

const Library cuda_runtime = {
    "cuda",
    "libcudart.so.11* libcudart.so.12* libcudart.so.13* libcudart-*.so.11* libcudart-*.so.12* libcudart-*.so.13*",
    "cuda* __cudaRegister* __cudaUnregister* __cudaP* __cudaGetKernel __cudaLaunchKernel* __cudaInitModule",
    answers,
    NOT_SUPPORTED,
    identify,
};

/* The CuTe DSL, in which FlashInfer and FlashAttention write kernels, has a stripped static runtime. Its kernels call
 * that through wrappers. Nothing tells the runtime's version, and so the form of a device's properties. */
const Library cute_runtime = {
    "cuda",
    "libcute_dsl_runtime.so*",
    "_cudaDevice* _cudaEvent* _cudaF* _cudaGetDevice _cudaGetDeviceCount _cudaK* _cudaL* _cudaM* _cudaO* _cudaS*",
    answers,
    NOT_SUPPORTED,
    .has_wrappers = true,
};
