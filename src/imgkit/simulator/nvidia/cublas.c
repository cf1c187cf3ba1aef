/* cuBLAS and cuBLASLt. Their routines compute nothing, and what only describes a problem stays real. */
#include "nvidia.h"

#include <stdlib.h>
#include <string.h>

enum { UNSUPPORTED = 15 };

typedef struct {
    void *stream;
    int pointer_mode, math_mode;
} Handle;

static int create(Handle **handle) {
    *handle = calloc(1, sizeof **handle);
    return OK;
}

static int set_stream(Handle *handle, void *stream) {
    handle->stream = stream;
    return OK;
}

static int get_stream(Handle *handle, void **stream) {
    *stream = handle->stream;
    return OK;
}

static int set_pointer_mode(Handle *handle, int mode) {
    handle->pointer_mode = mode;
    return OK;
}

static int get_pointer_mode(Handle *handle, int *mode) {
    *mode = handle->pointer_mode;
    return OK;
}

static int set_math_mode(Handle *handle, int mode) {
    handle->math_mode = mode;
    return OK;
}

static int get_math_mode(Handle *handle, int *mode) {
    *mode = handle->math_mode;
    return OK;
}

/* It may give its result straight to the host. */
static int reduce(void) {
    record("results", "read");
    return compute();
}

static const Answer answers[] = {
    {"cublasGetProperty cublasGetVersion cublasGetCudartVersion cublasGetStatus*", REAL},
    {"cublasCreate", create},
    {"cublasSetStream", set_stream},
    {"cublasGetStream", get_stream},
    {"cublasSetPointerMode", set_pointer_mode},
    {"cublasGetPointerMode", get_pointer_mode},
    {"cublasSetMathMode", set_math_mode},
    {"cublasGetMathMode", get_math_mode},
    {"cublasGetAtomicsMode cublasGetSmCountTarget", second_zero},
    {"cublasDestroy cublasLoggerConfigure", succeed},
    {"cublas*dot* cublasDot* cublas*nrm2* cublasNrm2* cublas*asum* cublasI*am* cublasGetVector* cublasGetMatrix*",
     reduce},
    {"cublasS* cublasD* cublasC* cublasZ* cublasH* cublasGemm* cublasAxpy* cublasRot*", compute},
    {0},
};

const Library cublas = {"cuda", "libcublas.so* libcublas-*.so*", "cublas*", answers, UNSUPPORTED};

/* A result is an algorithm of 64 bytes, the workspace that it needs, a status and some spare room. */
static int give_result(void *result) {
    memset(result, 0, 96);
    return OK;
}

static int heuristic(void *handle, void *operation, void *a, void *b, void *c, void *d, void *preference, int wanted,
                     void *results, int *count) {
    *count = 1;
    return give_result(results);
}

static int check(void *handle, void *operation, void *a, void *b, void *c, void *d, void *algorithm, void *result) {
    return give_result(result);
}

static const Answer lt_answers[] = {
    {"cublasLtCreate", create},
    {"cublasLtMatmulAlgoGetHeuristic", heuristic},
    {"cublasLtMatmulAlgoCheck", check},
    {"cublasLtMatmul cublasLtMatrixTransform", compute},
    {"cublasLtDestroy", succeed},
    {"cublasLtMatmulAlgoInit cublasLtMatmulAlgoGet* cublasLtMatmulAlgoCap*", NO_ANSWER},
    {"*", REAL},
    {0},
};

const Library cublas_lt = {"cuda", "libcublasLt.so* libcublasLt-*.so*", "cublasLt*", lt_answers, UNSUPPORTED};
