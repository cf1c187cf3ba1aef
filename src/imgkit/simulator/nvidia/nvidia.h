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
int device_by_ordinal(int *device, int ordinal);
int total_memory(size_t *size);
int retain_context(void **handle);
int current_context(void **handle);
int context_state(int device, unsigned *flags, int *is_active);
int pointer_attribute(void *value, int attribute, void *pointer);
int function_attribute(int *value, int attribute, const void *function);
int best_block(int *grid, int *block);

/* runtime.c */
int describe_pointer(void *result, void *pointer);
int symbol_address(void **pointer);
int launch_kernel(const void *function);
