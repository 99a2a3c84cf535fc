/* Both Sobel derivatives of an image at once, one of them on a thread that Python knows nothing of. */
#include <Python.h>

#include "fastops.h"

typedef struct {
    fastops_array image, out;
    int axis, status;
    PyThread_type_lock done;
} Job;

static int derive(Job* job) {
    return fastops_sobel(&job->image, &job->out, job->axis, FASTOPS_REFLECT, 0, NULL);
}

static void derive_apart(void* argument) {
    Job* job = argument;
    job->status = derive(job);
    PyThread_release_lock(job->done);
}

/* The PyThread functions only wrap the system's: this works as well with pthreads or OpenMP. */
static int derive_both(Job* down, Job* across) {
    down->done = PyThread_allocate_lock();
    if (!down->done) return FASTOPS_NO_MEMORY;
    PyThread_acquire_lock(down->done, WAIT_LOCK);
    if (PyThread_start_new_thread(derive_apart, down) == (unsigned long)-1) derive_apart(down);
    Py_BEGIN_ALLOW_THREADS
    across->status = derive(across);
    PyThread_acquire_lock(down->done, WAIT_LOCK);
    Py_END_ALLOW_THREADS
    PyThread_free_lock(down->done);
    return down->status ? down->status : across->status;
}

static PyObject* edges(PyObject* module, PyObject* arguments) {
    PyObject* given[3];
    Py_buffer buffers[3];
    fastops_array arrays[3];
    int held, status = FASTOPS_OK;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OOO", &given[0], &given[1], &given[2])) return NULL;
    for (held = 0; held < 3 && !status; ++held) {
        if (PyObject_GetBuffer(given[held], &buffers[held], held ? PyBUF_RECORDS : PyBUF_RECORDS_RO)) break;
        status = fastops_from_buffer(&buffers[held], &arrays[held]);
    }
    if (held == 3 && !status) {
        Job down = {arrays[0], arrays[1], 0, 0, NULL}, across = {arrays[0], arrays[2], 1, 0, NULL};
        status = derive_both(&down, &across);
    }
    while (held) PyBuffer_Release(&buffers[--held]);
    if (PyErr_Occurred() || fastops_check(status)) return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"edges", edges, METH_VARARGS, "edges(image, down, across): fill two arrays with Sobel derivatives."},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_in_c", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__in_c(void) { return fastops_import() ? NULL : PyModule_Create(&definition); }
