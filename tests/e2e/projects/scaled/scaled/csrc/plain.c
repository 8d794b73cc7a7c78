#include <Python.h>
#include <libdeflate.h>

static_assert(SIZEOF_VOID_P == sizeof(void*) && SIZEOF_LONG == sizeof(long), "pyconfig.h is for another platform");

static PyObject* crc32(PyObject* self, PyObject* bytes) {
  return PyLong_FromUnsignedLong(libdeflate_crc32(0, PyBytes_AsString(bytes), PyBytes_Size(bytes)));
}

static PyObject* threads(PyObject* self, PyObject* nothing) {
  long count = 0;
#pragma omp parallel num_threads(2) reduction(+ : count)
  count += 1;
  return PyLong_FromLong(count);
}

static PyMethodDef methods[] = {{"crc32", crc32, METH_O}, {"threads", threads, METH_NOARGS}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_plain", NULL, -1, methods};

#ifdef __cplusplus
extern "C"
#endif
PyObject* PyInit__plain(void) {  // with no mark that exports it
  return PyModule_Create(&module);
}
