/* Keeps the code that a program registers or loads, and refuses a kernel that has none for this GPU.
 * imgkit works out by `fit`'s rules which targets run on it, and lists them in the settings. */
#include "../simulator.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const void *image;
    Judge *judge; /* NULL once there is a verdict */
    Verdict verdict;
} Module;

typedef struct Kernel {
    const void *stub;
    Module *module;
    size_t shared; /* what it has asked for */
    struct Kernel *next;
} Kernel;

static Kernel *kernels[1 << 14];

static Kernel **bucket(const void *stub) { return &kernels[((uintptr_t)stub >> 4) % COUNT(kernels)]; }

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && atoi(value) == 1 && matches(setting("api"), "cuda");
}

/* Counts one more target of a module. `ptx` is its version of PTX, as 805 for 8.5, or 0 for machine code.
 * A module of which nothing could be read is not refused. */
void add_target(Verdict *verdict, const char *target, int architecture, long ptx) {
    size_t used = strlen(verdict->targets);
    if (!used) verdict->status = NO_CODE;
    if (!matches(verdict->targets, target))
        snprintf(verdict->targets + used, sizeof verdict->targets - used, "%s%s", used ? " " : "", target);
    if (!matches(setting("runs"), target)) return;
    const char *against = ptx ? "CUDA_DISABLE_PTX_JIT" : "CUDA_FORCE_PTX_JIT";
    if (is_set(against)) return record("jit", "%s", against);
    if (ptx > number("ptx")) {
        if (verdict->status) verdict->status = PTX_TOO_NEW;
    } else {
        verdict->status = OK;
        if (architecture > verdict->architecture) verdict->architecture = architecture;
    }
}

void *new_module(const void *image, Judge *judge) {
    Module *module = calloc(1, sizeof *module);
    module->image = image;
    module->judge = judge;
    return module;
}

/* `owner` is an address in the file that has the code, if any file has. */
static int check(Module *module, const void *owner) {
    Judge *judge = module->judge;
    if (judge) {
        Verdict verdict = judge(module->image);
        lock();
        module->verdict = verdict;
        module->judge = NULL;
        unlock();
    }
    Dl_info file;
    int status = module->verdict.status;
    if (status)
        record(status == NO_CODE ? "no-code" : "new-ptx", "%s has code for %s",
               dladdr(owner, &file) ? file.dli_fname : "what it loaded", module->verdict.targets);
    return status;
}

/* The program may free the image afterwards, so it is judged at once. */
int load_module(void **module, const void *image, Judge *judge) {
    return image ? check(*module = new_module(image, judge), image) : INVALID_VALUE;
}

int read_module(void **module, const char *path, Judge *judge) {
    enum { NO_FILE = 301 };
    FILE *file = fopen(path, "rbe");
    if (!file) return NO_FILE;
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    char *image = calloc(1, size + 64);
    rewind(file);
    int status = fread(image, 1, size, file) == size ? load_module(module, image, judge) : NO_FILE;
    fclose(file);
    free(image);
    return status;
}

int module_function(void **function, void *module, const char *name) { return give_handle(function); }

/* Its size is in the module's symbols, which may be packed. */
int module_variable(void **pointer, size_t *size, void *module, const char *name) {
    if (size) unanswered("the size of a variable in a module", OK);
    GIVE(size, MIB);
    return pointer ? reserve_addresses(pointer, 64 * MIB, 0) : OK;
}

void register_kernel(void *module, const void *stub, const char *device_name, const char *name) {
    Kernel *kernel = malloc(sizeof *kernel);
    lock();
    *kernel = (Kernel){stub, module, 0, *bucket(stub)};
    *bucket(stub) = kernel;
    unlock();
}

static Kernel *registered(const void *function) {
    Kernel *kernel = *bucket(function);
    while (kernel && kernel->stub != function) kernel = kernel->next;
    return kernel;
}

/* A function that was never registered is of a module that was checked as it was loaded. */
int check_kernel(const void *function, int *architecture) {
    Kernel *kernel = registered(function);
    int status = kernel ? check(kernel->module, function) : OK;
    int built = kernel ? kernel->module->verdict.architecture : 0;
    GIVE(architecture, built ? built : number("architecture"));
    return status;
}

int allow_shared(const void *function, size_t size) {
    Kernel *kernel = registered(function);
    if (size > (size_t)number("shared_per_block")) {
        record("no-shared", "%zu", size >> 10);
        return INVALID_VALUE;
    }
    if (kernel && size > kernel->shared) kernel->shared = size;
    return check_kernel(function, NULL);
}

int launch(const void *function) {
    static _Atomic bool has_launched;
    int status = check_kernel(function, NULL);
    if (status) return status;
    if (!has_launched) record("reached", "launched kernels");
    has_launched = true;
    return compute();
}

/* Sizes may come of results, and are not judged once the program has read any. */
int launch_sized(const void *function, Sides grid, Sides block, size_t shared) {
    enum { THREADS = 1024, DEPTH = 64, SIDE = 65535 };
    if (has_read_results()) return launch(function);
    double threads = (double)block.x * block.y * block.z;
    if (!threads || threads > THREADS || block.z > DEPTH)
        return misused("launched a kernel with a block that is empty or too large", INVALID_VALUE);
    if (!grid.x || !grid.y || !grid.z || grid.x > INT32_MAX || grid.y > SIDE || grid.z > SIDE)
        return misused("launched a kernel with a grid that is empty or too large", INVALID_VALUE);
    if (shared > (size_t)number("shared_per_block")) return allow_shared(function, shared);
    Kernel *kernel = registered(function);
    if (kernel && shared > kernel->shared && shared > (size_t)number("shared_by_default"))
        return misused("launched a kernel with more shared memory than it had asked for", INVALID_VALUE);
    return launch(function);
}

int same_handle(const void **handle, const void *function) {
    *handle = function;
    return OK;
}

/* By threads and shared memory. The registers that a kernel needs are not known. */
int active_blocks(int *blocks, const void *function, int threads, size_t shared) {
    long by_threads = number("threads") / (threads > 0 ? threads : 1), by_memory = number("shared") / (shared + 1024);
    long least = by_threads < by_memory ? by_threads : by_memory;
    *blocks = least < 1 ? 1 : least > number("blocks") ? number("blocks") : least;
    return check_kernel(function, NULL);
}
