#include <Python.h>

#ifdef __cplusplus /* never, but it shows init that this is an extension of torch */
#include <torch/extension.h>
#endif

static PyObject* answer(PyObject* self, PyObject* nothing) {
  return PyLong_FromLong(42);
}

static PyMethodDef functions[] = {{"answer", answer, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", NULL, -1, functions};

PyMODINIT_FUNC PyInit__C(void) {
  return PyModule_Create(&module);
}
