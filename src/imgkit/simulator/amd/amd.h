/* HIP is modelled on CUDA, and shares many of its answers. */
#pragma once
#include "../nvidia/nvidia.h"

/* code.c */
Verdict judge_amd(const void *image);

/* properties.c */
int hip_attribute(int *value, int attribute, int device);
int hip_properties_5(char *properties, int device);
int hip_properties_6(char *properties, int device);
