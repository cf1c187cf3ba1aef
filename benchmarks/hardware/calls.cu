// Uses CUDA's runtime rightly and wrongly. The argument names the case.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/wait.h>
#include <unistd.h>

#define CASE(name) if (!strcmp(chosen, #name))
#define LAUNCH(...) (__VA_ARGS__, check(cudaGetLastError()))

static void check(cudaError_t status) {
    if (status) printf("CUDA error: %s\n", cudaGetErrorString(status)), exit(1);
}

__device__ int symbol;
__global__ void fill(int *values) { values[threadIdx.x] = 1; }
__global__ void __launch_bounds__(128) bounded(int *values) { values[threadIdx.x] = 1; }
__global__ void asserts(int *values) { assert(!values); }

int main(int count, char **words) {
    const char *chosen = words[1];
    int *values, one = 1;
    size_t free, total;
    void *more, *arguments[] = {&values};
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaEvent_t first, last;
    CASE(counted_before_fork) check(cudaGetDeviceCount(&one));
    CASE(version_before_fork) check(cudaDriverGetVersion(&one)), check(cudaRuntimeGetVersion(&one));
    if (strstr(chosen, "before_fork") && fork()) return wait(&one), one != 0;
    check(cudaMalloc(&values, 1 << 20));
    check(cudaMemGetInfo(&free, &total));
    check(cudaStreamCreate(&stream));

    CASE(largest_block) LAUNCH(fill<<<dim3(2, 65535), 1024>>>(values));
    CASE(block_too_large) LAUNCH(fill<<<1, 2048>>>(values));
    CASE(block_too_large_in_all) LAUNCH(fill<<<1, dim3(64, 32)>>>(values));
    CASE(grid_empty) LAUNCH(fill<<<0, 32>>>(values));
    CASE(grid_too_high) LAUNCH(fill<<<dim3(1, 65536), 32>>>(values));
    CASE(past_launch_bounds) LAUNCH(bounded<<<1, 256>>>(values));
    CASE(shared_by_default) LAUNCH(fill<<<1, 32, 48 << 10>>>(values));
    CASE(shared_not_asked_for) LAUNCH(fill<<<1, 32, 64 << 10>>>(values));
    CASE(shared_too_large) LAUNCH(fill<<<1, 32, 300 << 10>>>(values));
    CASE(shared_asked_for) {
        check(cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 << 10));
        LAUNCH(fill<<<1, 32, (227 << 10)>>>(values));
    }
    CASE(shared_asked_too_large) check(cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 228 << 10));
    CASE(launch_in_arguments) LAUNCH(fill<<<2, 64>>>((fill<<<1, 32>>>(values), values)));
    CASE(block_too_deep) LAUNCH(fill<<<1, dim3(1, 1, 128)>>>(values));
    CASE(configured) {
        cudaLaunchConfig_t configuration = {dim3(4), dim3(256), 32 << 10, stream};
        check(cudaLaunchKernelEx(&configuration, fill, values));
    }
    CASE(cooperative) check(cudaLaunchCooperativeKernel((void *)fill, 8, 32, arguments));
    CASE(cooperative_too_large) check(cudaLaunchCooperativeKernel((void *)fill, 100000, 32, arguments));
    CASE(write_out_of_bounds) LAUNCH(fill<<<1, 32>>>(nullptr));
    CASE(assertion) LAUNCH(asserts<<<1, 1>>>(values));

    CASE(memory_nearly_all_free) check(cudaMalloc(&more, free - (64 << 20)));
    CASE(memory_past_free) check(cudaMalloc(&more, free + (64 << 20)));
    CASE(memory_nearly_total) check(cudaMalloc(&more, total - (128 << 20)));
    CASE(pool) check(cudaMallocAsync(&more, 1 << 30, stream)), check(cudaFreeAsync(more, stream));
    CASE(managed) check(cudaMallocManaged(&values, 4096)), LAUNCH(fill<<<1, 32>>>(values));
    CASE(symbol) check(cudaMemcpyToSymbol(symbol, &one, sizeof one));
    CASE(freed_twice) check(cudaFree(values)), check(cudaFree(values));
    CASE(second_gpu) check(cudaSetDevice(1));
    CASE(handle_for_others) {
        cudaIpcMemHandle_t handle;
        check(cudaIpcGetMemHandle(&handle, values));
    }
    CASE(timed) {
        float elapsed;
        check(cudaEventCreate(&first)), check(cudaEventCreate(&last)), check(cudaEventRecord(first));
        LAUNCH(fill<<<1, 32>>>(values));
        check(cudaEventRecord(last)), check(cudaEventSynchronize(last)), check(cudaEventElapsedTime(&elapsed, first, last));
    }
    CASE(used_after_fork) {
        int status;
        if (!fork()) check(cudaMalloc(&more, 4)), _exit(0);
        wait(&status);
        if (status) return 1;
    }

    if (!strncmp(chosen, "capture", 7)) {
        auto mode = strstr(chosen, "relaxed") ? cudaStreamCaptureModeRelaxed : cudaStreamCaptureModeGlobal;
        cudaStream_t other;
        check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
        check(cudaStreamBeginCapture(stream, mode));
        LAUNCH(fill<<<1, 32, 0, stream>>>(values));
        CASE(capture_waits_for_stream) check(cudaStreamSynchronize(stream));
        CASE(capture_waits_for_device) check(cudaDeviceSynchronize());
        CASE(capture_relaxed_waits_for_device) check(cudaDeviceSynchronize());
        CASE(capture_relaxed_waits_for_other) check(cudaStreamSynchronize(other));
        CASE(capture_relaxed_allocates) check(cudaMalloc(&more, 4));
        CASE(capture_allocates) check(cudaMalloc(&more, 4));
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&executable, graph, 0));
        check(cudaGraphLaunch(executable, stream));
    }
    check(cudaDeviceSynchronize());
}
