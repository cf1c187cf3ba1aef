// Compiles with nvcc, and with hipcc.
#include <cstdio>
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define API(name) hip##name
#define PROPERTIES hipDeviceProp_t
#else
#define API(name) cuda##name
#define PROPERTIES cudaDeviceProp
#endif

__global__ void fill(float *values) { values[threadIdx.x] = 1; }

int main() {
    PROPERTIES gpu;
    float *values;
    auto status = API(GetDeviceProperties)(&gpu, 0);
    if (!status) status = API(Malloc)(&values, 1 << 30);
    if (!status) {
        fill<<<1, 32>>>(values);
        status = API(GetLastError)();
    }
    if (!status) status = API(DeviceSynchronize)();
    if (status) return printf("error: %s\n", API(GetErrorString)(status)), 1;
    bool is_whole = gpu.totalGlobalMem >> 30 >= 16 && gpu.multiProcessorCount > 30 && gpu.maxThreadsPerBlock == 1024;
    return !is_whole || (gpu.warpSize != 32 && gpu.warpSize != 64) || gpu.major < 7;
}
