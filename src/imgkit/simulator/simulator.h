/* What the parts of the simulated GPU share. core/ knows no vendor's API, and nvidia/ and amd/ map theirs onto it. */
#pragma once
#define _GNU_SOURCE

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIB ((size_t)1 << 20)
/* Gives a result to a caller that wants it. */
#define GIVE(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

/* CUDA's driver, CUDA's runtime and HIP agree on these. */
enum {
    OK = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    STUB_LIBRARY = 34,
    OLD_DRIVER = 35,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    NO_CODE = 209,
    PTX_TOO_NEW = 222,
    NOT_SUPPORTED = 801,
    NOT_WHILE_CAPTURING = 900,
};

/* settings.c: the GPU that imgkit chose. */
const char *setting(const char *key);
long number(const char *key);
bool is_beside_us(const char *path);
const char *our_file(const char *name, char path[static 4096]);

/* events.c: what imgkit reads afterwards. A process records the same event once. */
void record(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
int unanswered(const char *call, int status);
int misused(const char *how, int status);
void lock(void);
void unlock(void);

/* libraries.c: which function answers for which. `names` are patterns with *, apart by spaces. */
typedef struct {
    const char *names;
    void *function;
    int since; /* the library's first major version in which the names mean this */
} Answer;
#define REAL NULL
#define NO_ANSWER ((void *)unanswered)

typedef struct Symbols Symbols;
typedef struct {
    const char *apis, *files, *functions;
    const Answer *answers; /* the first that matches counts, and one with no names ends them */
    int unsupported;       /* the status of a call that has no answer */
    /* Gives its major version, or -1 to leave it alone. It may choose other answers. */
    int (*identify)(const char *path, const Symbols *symbols, const Answer **answers);
    bool has_wrappers; /* its functions are named _NAME, and call a NAME that it also calls itself */
} Library;

bool matches(const char *patterns, const char *name);
bool defines(const Symbols *symbols, const char *patterns);
void *function_for(const Library *library, const Answer *answers, int version, const char *name);
EXPORTED void imgkit_take_over_libraries(void);

/* jumps.c */
bool has_room(const unsigned char *function, size_t size);
void *wrapped_by(unsigned char *function, size_t size);
bool write_jump(void *from, void *to);
void *bound(void *function, const void *first, long second);

/* device.c */
int succeed(void);
int give_zero(int *value);
int give_handle(void **handle);
int device_count(int *count);
int check_device(int device);
int check_process(void);
int give_text(char *text, size_t size, const char *value);
int device_name(char *name, int size);
int device_bus(char *name, int size);
int device_uuid(char *uuid);
const char *error_text(int status);
const char *error_name(int status);
int remember(int status);
int take_error(void);
int peek_error(void);

/* memory.c */
typedef enum { UNKNOWN, PINNED, DEVICE, MANAGED } Place;
typedef struct {
    char *start;
    size_t size, counted;
    Place place;
} Region;
Region region_of(const void *pointer);
size_t memory_total(void);
size_t memory_used(void);
int memory_info(size_t *free, size_t *total);
int allocate_device(void **pointer, size_t size);
int allocate_pitched(void **pointer, size_t *pitch, size_t width, size_t height);
int allocate_managed(void **pointer, size_t size);
int allocate_pinned(void **pointer, size_t size);
int release(void *pointer);
int pin(void *pointer, size_t size);
int unpin(void *pointer);
int map_pinned(void **device, void *host);
int address_range(void **start, size_t *size, void *pointer);
int reserve_addresses(void **pointer, size_t size, size_t alignment);
int create_physical(size_t *handle, size_t size);
int release_physical(size_t handle);
int granularity(size_t *size);
int copy(void *to, const void *from, size_t size);
int copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t height);
int fill(void *to, int byte, size_t size);
int read_unknown(void *to, const void *from, size_t size);
int compute(void);
int synchronize(void);
bool has_read_results(void);

/* kernels.c */
typedef struct {
    int status, architecture;
    char targets[200];
} Verdict;
typedef struct {
    unsigned x, y, z;
} Sides;
typedef Verdict Judge(const void *image);
void add_target(Verdict *verdict, const char *target, int architecture, long ptx);
void *new_module(const void *image, Judge *judge);
int load_module(void **module, const void *image, Judge *judge);
int read_module(void **module, const char *path, Judge *judge);
int module_function(void **function, void *module, const char *name);
int module_variable(void **pointer, size_t *size, void *module, const char *name);
void register_kernel(void *module, const void *stub, const char *device_name, const char *name);
int check_kernel(const void *function, int *architecture);
int allow_shared(const void *function, size_t size);
int launch(const void *function);
int launch_sized(const void *function, Sides grid, Sides block, size_t shared);
int same_handle(const void **handle, const void *function);
int active_blocks(int *blocks, const void *function, int threads, size_t shared);

/* streams.c */
typedef struct Stream Stream;
int create_stream(Stream **stream);
int create_stream_with_priority(Stream **stream, unsigned flags, int priority);
int stream_priority(Stream *stream, int *priority);
int stream_id(Stream *stream, uint64_t *id);
int second_zero(void *handle, int *value);
int priority_range(int *least, int *greatest);
int record_event(Stream *event, Stream *stream);
int wait_for_event(Stream *stream, Stream *event);
int elapsed_time(float *milliseconds);
int begin_capture(Stream *stream);
int end_capture(Stream *stream, void **graph);
int wait_for_stream(Stream *stream);
int wait_for_device(void);
int is_capturing(Stream *stream, int *status);
int capture_id(Stream *stream, int *status, uint64_t *id);
int capture_info(Stream *stream, int *status, uint64_t *id, void **graph, void **nodes, size_t *count);
int capture_edges(Stream *stream, int *status, uint64_t *id, void **graph, void **nodes, void **edges, size_t *count);
int graph_nodes(void *graph, void **nodes, size_t *count);
int call_host(Stream *stream, void (*function)(void *), void *data);
int call_back(Stream *stream, void (*function)(Stream *, int, void *), void *data);

extern const Library cuda_driver, cuda_runtime, cute_driver, cute_runtime, nvml, cublas, cublas_lt, cudnn, nccl;
extern const Library hip, hsa, amdsmi;
