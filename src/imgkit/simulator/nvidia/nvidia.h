#pragma once
#include "../simulator.h"

/* code.c */
Verdict judge_nvidia(const void *image);
int load_nvidia(void **module, const void *image);
int read_nvidia(void **module, const char *path);

/* properties.c */
int device_attribute(int *value, int attribute, int device);
int properties_11(char *properties, int device);
int properties_12(char *properties, int device);
int properties_13(char *properties, int device);

/* driver.c */
int toolkit_of_driver(void);
int driver_version(int *version);
int open_context(void);
int driver_function(const char *name, void **function, int version, uint64_t flags, int *result);
int get_limit(size_t *value, int limit);
int set_limit(int limit, size_t value);
int set_function_attribute(const void *function, int attribute, int value);
int active_clusters(int *clusters);
