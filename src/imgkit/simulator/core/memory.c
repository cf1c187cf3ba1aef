/* Device memory is counted, and kept in pages of the host that cost nothing until they are written. */
#include "../simulator.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Shapes and indices travel in small copies, and weights in large ones, which would fill the host's memory. */
#define LARGEST_COPY MIB
#define COPY_BUDGET (256 * MIB)
#define GRANULE (2 * MIB)

static Region *regions;
static size_t region_count, used, reported;
static _Atomic size_t copied;
/* Whether the device's memory differs from what a GPU would hold, and whether the host can see it with no copy. */
static _Atomic bool is_untrue, is_shared, was_read;
/* Where the host last wrote, if the device has not worked since. */
static const void *_Atomic just_written;

size_t memory_total(void) { return (number("memory") - number("driver_memory")) * MIB; }

static size_t memory_free(void) { return memory_total() - number("context_memory") * MIB - used; }

size_t memory_used(void) { return used; }

int memory_info(size_t *free, size_t *total) {
    GIVE(free, memory_free());
    GIVE(total, memory_total());
    return OK;
}

static int take(size_t size) {
    if (check_process()) return NOT_INITIALIZED;
    lock();
    bool fits = size <= memory_free();
    size_t now = used += fits ? size : 0;
    bool is_news = now > reported + reported / 200;
    if (is_news) reported = now;
    unlock();
    if (is_news) record("memory", "%zu", now);
    if (!fits) record("no-memory", "%zu MiB more, with %zu of %ld MiB in use", size / MIB, now / MIB, number("memory"));
    return fits ? OK : OUT_OF_MEMORY;
}

static int give_back(size_t size) {
    lock();
    used -= size;
    unlock();
    return OK;
}

static int add(Region region) {
    lock();
    if (region_count % 256 == 0) regions = realloc(regions, (region_count + 256) * sizeof *regions);
    regions[region_count++] = region;
    unlock();
    return OK;
}

static Region find(const char *pointer, bool removes) {
    Region found = {0};
    lock();
    for (size_t at = region_count; at-- && !found.start;) {
        if (pointer < regions[at].start || pointer >= regions[at].start + regions[at].size) continue;
        found = regions[at];
        if (removes) regions[at] = regions[--region_count];
    }
    unlock();
    return found;
}

Region region_of(const void *pointer) { return find(pointer, false); }

static int map(void **pointer, size_t size, size_t alignment, Place place, size_t counted) {
    *pointer = NULL;
    if (!size) return OK;
    int status = take(counted);
    if (status) return status;
    size_t page = sysconf(_SC_PAGESIZE), whole = (size + page - 1) & -page;
    char *start =
        mmap(0, whole + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        give_back(counted);
        return unanswered("more addresses than this host maps", OUT_OF_MEMORY);
    }
    char *aligned = alignment ? (char *)(((uintptr_t)start + alignment - 1) & -alignment) : start;
    if (aligned > start) munmap(start, aligned - start);
    if (alignment) munmap(aligned + whole, start + alignment - aligned);
    madvise(aligned, whole, MADV_NOHUGEPAGE);
    madvise(aligned, whole, MADV_DONTDUMP);
    return add((Region){*pointer = aligned, size, counted, place});
}

int allocate_device(void **pointer, size_t size) {
    return map(pointer, size, size < GRANULE ? 0 : GRANULE, DEVICE, size);
}

int allocate_pitched(void **pointer, size_t *pitch, size_t width, size_t height) {
    return allocate_device(pointer, (*pitch = (width + 511) & -512) * height);
}

/* It may be larger than the device. */
int allocate_managed(void **pointer, size_t size) {
    is_shared = true;
    return map(pointer, size, 0, MANAGED, 0);
}

int allocate_pinned(void **pointer, size_t size) { return map(pointer, size, 0, PINNED, 0); }

int release(void *pointer) {
    Region region = find(pointer, true);
    if (region.start) munmap(region.start, region.size);
    return give_back(region.counted);
}

int pin(void *pointer, size_t size) { return add((Region){pointer, size, 0, PINNED}); }

int unpin(void *pointer) {
    find(pointer, true);
    return OK;
}

int map_pinned(void **device, void *host) {
    is_shared = true;
    *device = host;
    return OK;
}

int address_range(void **start, size_t *size, void *pointer) {
    Region region = region_of(pointer);
    GIVE(start, region.start);
    GIVE(size, region.size);
    return region.start ? OK : INVALID_VALUE;
}

int reserve_addresses(void **pointer, size_t size, size_t alignment) {
    return map(pointer, size, alignment > GRANULE ? alignment : GRANULE, DEVICE, 0);
}

/* Such a handle is its own size, above a serial number that keeps handles apart. */
int create_physical(size_t *handle, size_t size) {
    static _Atomic size_t serial;
    *handle = size / GRANULE << 32 | (uint32_t)++serial;
    return take(size & -GRANULE);
}

int release_physical(size_t handle) { return give_back((handle >> 32) * GRANULE); }

int granularity(size_t *size) {
    *size = GRANULE;
    return OK;
}

/* Stands for any work of the device. */
int compute(void) {
    just_written = NULL;
    is_untrue = true;
    return OK;
}

static void note_read(void) {
    if (is_untrue) record("results", "read");
    was_read |= is_untrue;
}

bool has_read_results(void) { return was_read; }

int synchronize(void) {
    if (is_shared) note_read();
    return OK;
}

static bool is_kept(size_t size) { return size <= LARGEST_COPY && (size <= 4096 || (copied += size) <= COPY_BUDGET); }

int copy(void *to, const void *from, size_t size) {
    if (region_of(to).place == DEVICE) {
        if (!is_kept(size)) return compute();
        just_written = region_of(from).place == DEVICE ? NULL : to;
    } else if (is_untrue && from != just_written && region_of(from).place == DEVICE) {
        /* A single number is often a count, by which memory is then allocated. What an earlier owner of its place left
         * there could be huge. */
        if (size <= sizeof(int64_t)) return read_unknown(to, from, size);
        note_read();
    }
    memmove(to, from, size);
    return OK;
}

int copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t height) {
    if (region_of(to).place == DEVICE && width * height > LARGEST_COPY) return compute();
    for (size_t row = 0; row < height; row++) copy(to + row * to_pitch, from + row * from_pitch, width);
    return OK;
}

int fill(void *to, int byte, size_t size) {
    if (region_of(to).place == DEVICE && !is_kept(size)) return compute();
    memset(to, byte, size);
    return OK;
}

int read_unknown(void *to, const void *from, size_t size) {
    compute();
    note_read();
    memset(to, 0, size);
    return OK;
}
