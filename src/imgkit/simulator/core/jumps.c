/* The only machine code: a jump, and a jump that first sets two arguments. */
#include "../simulator.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
typedef struct __attribute__((packed)) {
    uint16_t load;
    void *target;
    uint16_t go;
} Jump;
#define JUMP(target) ((Jump){0xb848 /* movabs rax */, target, 0xe0ff /* jmp rax */})
typedef struct __attribute__((packed)) {
    uint16_t load_first;
    const void *first;
    uint16_t load_second;
    long second;
    Jump jump;
} Bound;
#define BOUND(first, second, target) ((Bound){0xbf48 /* movabs rdi */, first, 0xbe48 /* rsi */, second, JUMP(target)})
#define IS_PADDING(at) memchr("\x66\x0f\x90\xcc", *(at), 4) /* how each form of nop starts, and int3 */
#define IS_BRANCH(at, size) ((size) == 5 && *(at) == 0xe9)
#define BRANCH_TARGET(at) ((at) + 5 + ((const struct __attribute__((packed)) { int32_t by; } *)((at) + 1))->by)
#else
typedef struct {
    uint32_t load, go;
    void *target;
} Jump;
#define JUMP(target) ((Jump){0x58000050 /* ldr x16, +8 */, 0xd61f0200 /* br x16 */, target})
typedef struct {
    uint32_t load_first, load_second;
    Jump jump;
    const void *first;
    long second;
} Bound;
#define BOUND(first, second, target) \
    ((Bound){0x580000c0 /* ldr x0, +24 */, 0x580000e1 /* ldr x1, +28 */, JUMP(target), first, second})
#define IS_PADDING(at) (*(const uint32_t *)(at) == 0xd503201f) /* nop */
#define IS_BRANCH(at, size) ((size) == 4 && *(const uint32_t *)(at) >> 26 == 5)
#define BRANCH_TARGET(at) ((at) + ((int32_t)(*(const uint32_t *)(at) << 6) >> 4))
#endif

enum { ALL = PROT_READ | PROT_WRITE | PROT_EXEC };

/* A function that is shorter than a jump will do if the padding before the next one starts where it ends. */
bool has_room(const unsigned char *function, size_t size) {
    return size >= sizeof(Jump) || ((uintptr_t)function % 16 == 0 && IS_PADDING(function + size));
}

/* The function to which this one only passes its call on, or else NULL. */
void *wrapped_by(unsigned char *function, size_t size) {
    return IS_BRANCH(function, size) ? BRANCH_TARGET(function) : NULL;
}

static void *write_code(char *at, const void *code, size_t size) {
    memcpy(at, code, size);
    __builtin___clear_cache(at, at + size);
    return at;
}

/* It changes this process's private copy of the page, and never the file. */
bool write_jump(void *from, void *to) {
    char *page = (char *)((uintptr_t)from & -sysconf(_SC_PAGESIZE));
    return to && !mprotect(page, (char *)from + sizeof(Jump) - page, ALL) && write_code(from, &JUMP(to), sizeof(Jump));
}

/* A function that calls `function` with these two arguments, whatever it was given itself. */
void *bound(void *function, const void *first, long second) {
    enum { BATCH = 2048 };
    static Bound *spare;
    static size_t left;
    lock();
    if (!left && (spare = mmap(NULL, BATCH * sizeof(Bound), ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED)
        left = BATCH;
    Bound *slot = left ? &spare[--left] : NULL;
    unlock();
    return slot ? write_code((char *)slot, &BOUND(first, second, function), sizeof(Bound)) : NULL;
}
