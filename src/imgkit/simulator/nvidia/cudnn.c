/* cuDNN 8 and 9. libcudnn itself stays real, so that it must still find each part that it loads on demand. */
#include "nvidia.h"

#include <stdlib.h>
#include <string.h>

enum { UNSUPPORTED = 3000 };

static int create(void ***handle) {
    *handle = calloc(1, sizeof **handle);
    return OK;
}

static int set_stream(void **handle, void *stream) {
    *handle = stream;
    return OK;
}

static int get_stream(void **handle, void **stream) {
    *stream = *handle;
    return OK;
}

static int create_descriptor(int kind, void **descriptor) { return give_handle(descriptor); }

/* Every graph has one engine, which has no knobs and no notes, and needs no workspace. */
static int get_attribute(void *descriptor, int attribute, int type, int64_t wanted, int64_t *count, void *values) {
    enum { INT64 = 3, INT32 = 23, HEURISTIC_RESULTS = 202, ENGINE_OF_CONFIG = 300, CONFIG_OF_PLAN = 401 };
    enum { ENGINE_COUNT = 802 };
    bool is_descriptor = attribute == HEURISTIC_RESULTS || attribute == ENGINE_OF_CONFIG || attribute == CONFIG_OF_PLAN;
    if (type == INT64 && wanted > 0) GIVE((int64_t *)values, attribute == ENGINE_COUNT);
    if (type == INT32 && wanted > 0) GIVE((int32_t *)values, 0);
    GIVE(count, type == INT64 || type == INT32 || is_descriptor);
    return OK;
}

/* By the place of the result among their arguments. */
typedef void *Any;

static int size_6(Any a, Any b, Any c, Any d, Any e, size_t *size) {
    *size = 0;
    return OK;
}

static int size_7(Any a, Any b, Any c, Any d, Any e, Any f, size_t *size) {
    *size = 0;
    return OK;
}

static int size_9(Any a, Any b, Any c, Any d, Any e, Any f, Any g, Any h, size_t *size) {
    *size = 0;
    return OK;
}

static int size_11(Any a, Any b, Any c, Any d, Any e, Any f, Any g, Any h, Any i, Any j, size_t *size) {
    *size = 0;
    return OK;
}

/* A result takes 48 bytes, and the algorithm numbered 0 serves every convolution. */
static int algorithms(Any a, Any b, Any c, Any d, Any e, int wanted, int *count, void *results) {
    *count = 1;
    memset(results, 0, 48);
    return OK;
}

static int tried_algorithms(Any a, Any b, Any c, Any d, Any e, Any f, Any g, Any h, int wanted, int *count,
                            Any results) {
    return algorithms(a, b, c, d, e, wanted, count, results);
}

static const Answer answers[] = {
    {"cudnnCreate", create},
    {"cudnnSetStream", set_stream},
    {"cudnnGetStream", get_stream},
    {"cudnnBackendCreateDescriptor", create_descriptor},
    {"cudnnBackendGetAttribute", get_attribute},
    {"cudnnDestroy cudnnBackendSetAttribute cudnnBackendFinalize cudnnBackendDestroyDescriptor", succeed},
    {"cudnnGetBatchNormalizationTrainingExReserveSpaceSize", size_6},
    {"cudnnGetConvolution*WorkspaceSize", size_7},
    {"cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize", size_9},
    {"cudnnGetBatchNormalizationBackwardExWorkspaceSize", size_11},
    {"cudnnGetConvolution*Algorithm_v7 cudnnFindConvolution*Algorithm", algorithms},
    {"cudnnFindConvolution*AlgorithmEx", tried_algorithms},
    {"cudnnBackendExecute cudnn*Forward cudnn*Backward cudnnConvolutionBackward* cudnnBatchNormalization*", compute},
    {"cudnnAddTensor cudnnOpTensor cudnnScaleTensor cudnnSetTensor cudnnTransformTensor cudnnReduceTensor", compute},
    {"cudnnRNN* cudnnGetRNN* cudnn*CTCLoss* cudnnSetDropoutDescriptor cudnnBackend*", NO_ANSWER},
    {"*", REAL},
    {0},
};

const Library cudnn = {"cuda", "libcudnn_*.so*", "cudnn*", answers, UNSUPPORTED};
