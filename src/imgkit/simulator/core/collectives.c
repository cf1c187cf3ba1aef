/* NCCL, and RCCL with the same names, for a group of one rank. */
#include "../simulator.h"

#include <string.h>

enum { INVALID_USAGE = 5 };

static int unique_id(char *id) {
    memset(id, 0, 128);
    return OK;
}

static int join(void **group, int ranks) {
    return ranks == 1 ? give_handle(group) : unanswered("a group of several GPUs", INVALID_USAGE);
}

static int split(void *group, int color, int key, void **part) {
    *part = NULL;
    return color < 0 ? OK : give_handle(part);
}

static int count(void *group, int *ranks) {
    *ranks = 1;
    return OK;
}

/* With one rank, what is sent is the result. */
static int pass_on(const void *sent, void *result, size_t count, unsigned type) {
    static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return type < COUNT(sizes) ? copy(result, sent, count * sizes[type]) : compute();
}

static const Answer answers[] = {
    {"ncclGetVersion ncclGetErrorString ncclGetLastError", REAL},
    {"ncclGetUniqueId", unique_id},
    {"ncclCommInitRank* ncclCommInitAll", join},
    {"ncclCommSplit", split},
    {"ncclCommCount", count},
    {"ncclCommUserRank ncclCommCuDevice ncclCommGetAsyncError", second_zero},
    {"ncclMemAlloc", allocate_device},
    {"ncclMemFree", release},
    {"ncclGroupStart ncclGroupEnd ncclCommDestroy ncclCommFinalize ncclCommAbort", succeed},
    {"ncclAllReduce ncclAllGather ncclReduce ncclReduceScatter ncclBroadcast", pass_on},
    {"ncclAll* ncclReduce* ncclBcast ncclSend ncclRecv ncclGather ncclScatter", compute},
    {0},
};

const Library nccl = {"cuda hip", "libnccl.so* libnccl-*.so* librccl.so*", "nccl*", answers, INVALID_USAGE};
