/* The device's attributes and hipDeviceProp_t, from the same values as CUDA's. */
#include "amd.h"

#include <string.h>

/* HIP's number of an attribute, CUDA's, and the offset of its field up to HIP 5. */
static const struct {
    int attribute, of_cuda;
    size_t in_5;
} rows[] = {
    {2, 40},       {3, 19, 388},  {4, 91},       {5, 13, 308},  {8, 31, 360},     {9, 89, 780},     {10, 95, 656},
    {11, 96, 660}, {12, 15},      {14, 79},      {19, 38, 340}, {20, 80},         {23, 75, 328},    {24, 83, 772},
    {25, 106},     {26, 2, 284},  {27, 3, 288},  {28, 4, 292},  {29, 5, 296},     {30, 6, 300},     {31, 7, 304},
    {56, 1, 280},  {57, 39, 344}, {58, 11, 712}, {59, 37, 316}, {60, 36, 312},    {61, 76, 332},    {63, 16, 336},
    {67, 33, 368}, {71, 12, 272}, {72, 82},      {74, 8, 264},  {75, 97},         {76, 81},         {78, 78},
    {81, 14, 720}, {82, 51, 728}, {83, 9, 320},  {85, 41},      {87, 10, 276},    {88, 115},        {89, 102},
    {90, 99},      {10015, 16},   {10017, 13},   {10018, 41},   {10000, 13, 352}, {10002, 81, 376},
};

int hip_attribute(int *value, int attribute, int device) {
    *value = 0;
    for (size_t row = 0; row < COUNT(rows); row++)
        if (rows[row].attribute == attribute) return remember(device_attribute(value, rows[row].of_cuda, device));
    return remember(check_device(device));
}

int hip_properties_5(char *properties, int device) {
    enum { MEMORY = 256, TARGET = 396, SIZE = 792 };
    memset(properties, 0, SIZE);
    device_name(properties, MEMORY);
    *(size_t *)(properties + MEMORY) = memory_total();
    give_text(properties + TARGET, 256, setting("target"));
    for (size_t row = 0; row < COUNT(rows); row++)
        if (rows[row].in_5) device_attribute((int *)(properties + rows[row].in_5), rows[row].of_cuda, 0);
    return remember(check_device(device));
}

/* From HIP 6, it starts as CUDA 12's does. */
int hip_properties_6(char *properties, int device) {
    enum { TARGET = 1160, SHARED = 1416, CLOCK = 1424, SIZE = 1472 };
    memset(properties, 0, SIZE);
    give_text(properties + TARGET, 256, setting("target"));
    *(size_t *)(properties + SHARED) = number("shared");
    *(int *)(properties + CLOCK) = 1000000;
    return properties_12(properties, device);
}
