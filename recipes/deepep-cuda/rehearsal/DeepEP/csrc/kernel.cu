// Reaches the driver through the runtime alone, so that it uses no symbol of libcuda.
__global__ void mark(int *flag) { *flag = 1; }

extern "C" void launch_mark(int *flag) { mark<<<1, 1>>>(flag); }
