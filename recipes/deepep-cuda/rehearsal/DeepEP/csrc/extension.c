/* Uses one function that NCCL 2.28 lacks, as DeepEP's extension does. */
#include <Python.h>

#include "kernels/legacy/compiled.cuh"

int ncclGetLsaDevicePointer(void *window, size_t offset, int rank, void **pointer);

static PyObject *device_pointer(PyObject *module, PyObject *unused) {
    void *pointer;
    return PyLong_FromLong(ncclGetLsaDevicePointer(NULL, 0, 0, &pointer));
}

static PyObject *timeout_seconds(PyObject *module, PyObject *unused) {
    return PyLong_FromLong(LEGACY_NUM_CPU_TIMEOUT_SECS);
}

static PyMethodDef methods[] = {
    {"device_pointer", device_pointer, METH_NOARGS, NULL},
    {"timeout_seconds", timeout_seconds, METH_NOARGS, NULL},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C", NULL, -1, methods};

PyMODINIT_FUNC PyInit__C(void) { return PyModule_Create(&definition); }
