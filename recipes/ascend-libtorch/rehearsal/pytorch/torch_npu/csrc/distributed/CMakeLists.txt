# The miniature is built without CMake. Like the real file, this one names BUILD_LIBTORCH.
