/* The device's attributes, and the same numbers as the fields of cudaDeviceProp. */
#include "nvidia.h"

#include <string.h>

/* A value is fixed, or the setting of that `key`. Any other attribute is 0, which says that a feature is absent.
 * The offsets are those of the field up to CUDA 12, and from 13. Both CPUs put an int at the start of a size_t. */
static const struct {
    int attribute, value;
    const char *key;
    size_t in_12, in_13;
} rows[] = {
    {1, 1024, NULL, 320, 320}, /* threads in a block */
    {2, 1024, NULL, 324, 324}, /* a block's sides */
    {3, 1024, NULL, 328, 328},
    {4, 64, NULL, 332, 332},
    {5, INT32_MAX, NULL, 336, 336}, /* a grid's sides */
    {6, 65535, NULL, 340, 340},
    {7, 65535, NULL, 344, 344},
    {8, 0, "shared_by_default", 296, 296}, /* shared memory of a block */
    {9, 65536, NULL, 352, 352}, /* constant memory */
    {10, 0, "warp", 308, 308}, /* warp size */
    {11, INT32_MAX, NULL, 312, 312}, /* pitch */
    {12, 65536, NULL, 304, 304}, /* registers of a block */
    {13, 1500000, NULL, 348, 0}, /* clock, in kHz */
    {14, 512, NULL, 368, 368}, /* texture alignment */
    {15, 1, NULL, 384, 0}, /* copies overlap kernels */
    {16, 0, "multiprocessors", 388, 384},
    {19, 1, NULL, 400, 392}, /* maps host memory */
    {21, 131072, NULL, 408, 396}, /* textures */
    {22, 131072, NULL, 420, 404},
    {23, 65536, NULL, 424, 408},
    {24, 16384, NULL, 456, 440},
    {25, 16384, NULL, 460, 444},
    {26, 16384, NULL, 464, 448},
    {30, 512, NULL, 568, 552}, /* surface alignment */
    {31, 1, NULL, 576, 560}, /* concurrent kernels */
    {33, 1, NULL, 584, 568}, /* PCI bus */
    {36, 1500000, NULL, 608, 0}, /* memory clock, in kHz */
    {37, 4096, NULL, 612, 592}, /* memory bus width */
    {38, 40 * MIB, NULL, 616, 596}, /* L2 cache */
    {39, 0, "threads", 624, 604},
    {40, 2, NULL, 600, 584}, /* copy engines */
    {41, 1, NULL, 604, 588}, /* unified addressing */
    {51, 32, NULL, 376, 376}, /* pitch alignment */
    {69, 1 << 28, NULL, 416, 0}, /* linear texture */
    {75, 0, "major", 360, 360},
    {76, 0, "minor", 364, 364},
    {78, 1, NULL, 628, 608}, /* stream priorities */
    {79, 1, NULL, 632, 612}, /* L1 caches */
    {80, 1, NULL, 636, 616},
    {81, 0, "shared", 640, 624},
    {82, 65536, NULL, 648, 632}, /* registers of a multiprocessor */
    {83, 1, NULL, 652, 636}, /* managed memory */
    {87, 2, NULL, 668, 0}, /* speed of float over double */
    {89, 1, NULL, 676, 656}, /* concurrent managed access */
    {90, 1, NULL, 680, 660}, /* preemption */
    {91, 1, NULL, 684, 664}, /* host pointers for registered memory */
    {95, 1, NULL, 688, 668}, /* cooperative launches */
    {96, 1, NULL, 692, 0},
    {97, 0, "shared_per_block", 696, 672},
    {99, 1, NULL, 728, 704}, /* registers host memory */
    {102, 1, NULL, 0, 0}, /* virtual memory */
    {103, 1, NULL, 0, 0}, /* and its handles as descriptors */
    {106, 0, "blocks", 712, 688},
    {108, 30 * MIB, NULL, 620, 600}, /* persisting L2 cache */
    {109, 128 * MIB, NULL, 716, 692}, /* access policy window */
    {111, 0, "reserved", 720, 696},
    {113, 1, NULL, 736, 712}, /* registers read-only memory */
    {115, 1, NULL, 744, 720}, /* memory pools */
    {120, 0, "clusters", 772, 748},
    {122, 1, NULL, 0, 0}, /* stream memory operations */
    {125, 1, NULL, 768, 744}, /* events between processes */
    {126, 1, NULL, 0, 0}, /* memory domains */
    {127, 0, "clusters", 0, 0}, /* tensor maps */
    {129, 0, "clusters", 776, 752}, /* unified function pointers */
    {131, -1, NULL, 0, 760}, /* NUMA node */
};

static int value_at(size_t row) { return rows[row].key ? number(rows[row].key) : rows[row].value; }

int device_attribute(int *value, int attribute, int device) {
    enum { FIRST_TEXTURE = 21, LAST_TEXTURE = 77, NEWEST = 147 };
    bool is_flag = (attribute >= 32 && attribute <= 35) || attribute == 50;
    if (attribute > NEWEST) unanswered("a device attribute after those of CUDA 13.0", OK);
    *value = attribute >= FIRST_TEXTURE && attribute <= LAST_TEXTURE && !is_flag ? 2048 : 0;
    for (size_t row = 0; row < COUNT(rows); row++)
        if (rows[row].attribute == attribute) *value = value_at(row);
    return check_device(device);
}

static int fill_properties(char *properties, int device, size_t size, bool is_13) {
    enum { UUID = 256, MEMORY = 288 };
    memset(properties, 0, size);
    device_name(properties, UUID);
    device_uuid(properties + UUID);
    *(size_t *)(properties + MEMORY) = memory_total();
    for (size_t row = 0; row < COUNT(rows); row++) {
        size_t offset = is_13 ? rows[row].in_13 : rows[row].in_12;
        if (offset && offset < size) *(int *)(properties + offset) = value_at(row);
    }
    return remember(check_device(device));
}

int properties_11(char *properties, int device) { return fill_properties(properties, device, 728, false); }

int properties_12(char *properties, int device) { return fill_properties(properties, device, 1032, false); }

int properties_13(char *properties, int device) { return fill_properties(properties, device, 1008, true); }
