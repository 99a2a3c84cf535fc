/* fastops' filters, matrix product and layout conversion, for extension modules in C, C++ and Cython.
 *
 * There is nothing to link. Each source file that calls these functions first calls fastops_import().
 * Unless its comment says that it needs the GIL, a function may then be called from any thread, and from
 * several at once. It returns FASTOPS_OK or another status, and writes nothing if an argument is wrong.
 * The manual is docs/libraries.md.
 *
 * Nothing here ever changes or moves: a new function goes at the end of the table, with a higher version.
 */
#ifndef FASTOPS_H
#define FASTOPS_H

#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FASTOPS_API_VERSION 1

enum { /* statuses; fastops_describe has a sentence for each */
    FASTOPS_OK = 0,
    FASTOPS_NOT_IMPORTED = 1,
    FASTOPS_NO_MEMORY = 2,
    FASTOPS_INTERRUPTED = 3,
    FASTOPS_NULL_POINTER = 4,
    FASTOPS_BAD_TYPE = 5,
    FASTOPS_BAD_SHAPE = 6,
    FASTOPS_BAD_STRIDES = 7,
    FASTOPS_BAD_AXIS = 8,
    FASTOPS_BAD_MODE = 9,
    FASTOPS_BAD_WINDOW = 10,
    FASTOPS_BAD_ORIGIN = 11,
    FASTOPS_BAD_LAYOUT = 12,
    FASTOPS_BAD_OPTIONS = 13
};

enum { /* types, in native byte order */
    FASTOPS_UINT8 = 0,
    FASTOPS_INT8 = 1,
    FASTOPS_UINT16 = 2,
    FASTOPS_INT16 = 3,
    FASTOPS_UINT32 = 4,
    FASTOPS_INT32 = 5,
    FASTOPS_UINT64 = 6,
    FASTOPS_INT64 = 7,
    FASTOPS_FLOAT32 = 8,
    FASTOPS_FLOAT64 = 9
};

enum { /* modes, as in fastops.ndimage */
    FASTOPS_REFLECT = 0,
    FASTOPS_MIRROR = 1,
    FASTOPS_NEAREST = 2,
    FASTOPS_WRAP = 3,
    FASTOPS_CONSTANT = 4
};

enum { /* layouts */
    FASTOPS_CHANNELS_FIRST = 0, /* NCL, NCHW or NCDHW */
    FASTOPS_CHANNELS_LAST = 1   /* NLC, NHWC or NDHWC */
};

/* Memory that the caller owns. A target may overlap a source: the result is as if the source were copied. */
typedef struct fastops_array {
    void* data;
    int type;
    int ndim; /* 1 to 64 */
    const Py_ssize_t* shape;
    const Py_ssize_t* strides; /* in bytes, of any sign; NULL for C order */
} fastops_array;

/* The last argument of every operator. NULL, or all zeros, gives the process's tier and thread count. */
typedef struct fastops_options {
    int tier;                 /* 0, or what fastops_python_options put here */
    int threads;              /* 1 to 1024, or 0 to follow fastops.set_num_threads and threadpoolctl */
    int (*interrupted)(void); /* NULL, or asked ten times a second on the calling thread: true stops it */
} fastops_options;

typedef struct fastops_table {
    int version;
    const char* (*describe)(int);
    int (*raise_for)(int);
    int (*python_options)(fastops_options*);
    int (*num_threads)(void);
    int (*from_buffer)(const Py_buffer*, fastops_array*);
    int (*gaussian)(const fastops_array*, const fastops_array*, const double*, double, int, double,
                    const fastops_options*);
    int (*box)(const fastops_array*, const fastops_array*, const Py_ssize_t*, const Py_ssize_t*, int, double,
               const fastops_options*);
    int (*correlate1d)(const fastops_array*, const fastops_array*, const double*, Py_ssize_t, int, Py_ssize_t,
                       int, double, const fastops_options*);
    int (*correlate)(const fastops_array*, const fastops_array*, const double*, const Py_ssize_t*,
                     const Py_ssize_t*, int, double, const fastops_options*);
    int (*sobel)(const fastops_array*, const fastops_array*, int, int, double, const fastops_options*);
    int (*matmul)(const fastops_array*, const fastops_array*, const fastops_array*, const fastops_options*);
    int (*convert_layout)(const fastops_array*, const fastops_array*, int, int, const fastops_options*);
} fastops_table;

static const fastops_table* fastops_loaded = NULL;

#define FASTOPS_CALL(call) (fastops_loaded ? fastops_loaded->call : FASTOPS_NOT_IMPORTED)

/* Needs the GIL. Returns 0, or -1 with an exception: ImportError if fastops is missing or too old. */
static inline int fastops_import(void) {
    const fastops_table* table = NULL;
    PyObject* module = PyImport_ImportModule("fastops.capi");
    PyObject* capsule = module ? PyObject_GetAttrString(module, "_TABLE") : NULL;
    if (capsule) table = (const fastops_table*)PyCapsule_GetPointer(capsule, "fastops.capi._TABLE");
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    if (!table) return -1;
    if (table->version < FASTOPS_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d of fastops' C interface, but the installed "
                     "fastops has version %d: upgrade fastops-simd, or rebuild the module",
                     FASTOPS_API_VERSION, table->version);
        return -1;
    }
    fastops_loaded = table;
    return 0;
}

/* What a status means. The text is never freed. */
static inline const char* fastops_describe(int status) {
    return fastops_loaded ? fastops_loaded->describe(status) : "this file has not called fastops_import()";
}

/* Needs the GIL. Returns 0 for FASTOPS_OK, and otherwise -1 with the exception that suits the status. */
static inline int fastops_check(int status) {
    if (fastops_loaded) return fastops_loaded->raise_for(status);
    PyErr_SetString(PyExc_RuntimeError, fastops_describe(status));
    return -1;
}

/* Needs the GIL. The options of a Python operator called here: they follow use_tier and use_threads, and
 * Ctrl-C stops the call, for fastops_check to raise. Returns 0, or -1 with an exception. */
static inline int fastops_python_options(fastops_options* options) {
    return fastops_loaded ? fastops_loaded->python_options(options) : fastops_check(FASTOPS_NOT_IMPORTED);
}

/* The process's thread count; 0 before fastops_import(). */
static inline int fastops_num_threads(void) { return fastops_loaded ? fastops_loaded->num_threads() : 0; }

/* Describes a buffer that was asked for with PyBUF_RECORDS_RO, or PyBUF_RECORDS for a target. */
static inline int fastops_from_buffer(const Py_buffer* buffer, fastops_array* array) {
    return FASTOPS_CALL(from_buffer(buffer, array));
}

/* A filter's source and target have the same shape and any two types. */

/* ndimage.gaussian_filter, with a sigma for each axis: 0 leaves it alone. SciPy's truncate is 4. */
static inline int fastops_gaussian(const fastops_array* source, const fastops_array* target,
                                   const double* sigma, double truncate, int mode, double cval,
                                   const fastops_options* options) {
    return FASTOPS_CALL(gaussian(source, target, sigma, truncate, mode, cval, options));
}

/* ndimage.uniform_filter, with a size and an origin for each axis. `origin` may be NULL. */
static inline int fastops_box(const fastops_array* source, const fastops_array* target,
                              const Py_ssize_t* size, const Py_ssize_t* origin, int mode, double cval,
                              const fastops_options* options) {
    return FASTOPS_CALL(box(source, target, size, origin, mode, cval, options));
}

/* ndimage.correlate1d, with `size` weights. A negative axis counts from the end. */
static inline int fastops_correlate1d(const fastops_array* source, const fastops_array* target,
                                      const double* weights, Py_ssize_t size, int axis, Py_ssize_t origin,
                                      int mode, double cval, const fastops_options* options) {
    return FASTOPS_CALL(correlate1d(source, target, weights, size, axis, origin, mode, cval, options));
}

/* ndimage.correlate, with weights in C order that have a size for each axis. `origin` may be NULL. */
static inline int fastops_correlate(const fastops_array* source, const fastops_array* target,
                                    const double* weights, const Py_ssize_t* size, const Py_ssize_t* origin,
                                    int mode, double cval, const fastops_options* options) {
    return FASTOPS_CALL(correlate(source, target, weights, size, origin, mode, cval, options));
}

/* ndimage.sobel. */
static inline int fastops_sobel(const fastops_array* source, const fastops_array* target, int axis, int mode,
                                double cval, const fastops_options* options) {
    return FASTOPS_CALL(sobel(source, target, axis, mode, cval, options));
}

/* nn.matmul: target = a @ b, for float32 matrices. To transpose one, swap its lengths and strides. */
static inline int fastops_matmul(const fastops_array* a, const fastops_array* b, const fastops_array* target,
                                 const fastops_options* options) {
    return FASTOPS_CALL(matmul(a, b, target, options));
}

/* layout.convert_layout, for 3 to 5 axes. The target has the source's type, and its own layout's shape. */
static inline int fastops_convert_layout(const fastops_array* source, const fastops_array* target,
                                         int source_layout, int target_layout,
                                         const fastops_options* options) {
    return FASTOPS_CALL(convert_layout(source, target, source_layout, target_layout, options));
}

#ifdef __cplusplus
}
#endif
#endif
