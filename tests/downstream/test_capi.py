import ctypes as ct
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastops
from fastops import layout, ndimage, nn
from tests.downstream.table import (
    CONSTANTS,
    HEADER,
    Array,
    C,
    Callback,
    Options,
    call,
    described,
    doubles,
    python_options,
    sizes,
    status,
    table,
)
from tests.memory_layouts import laid_out

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
FEWER = settings(max_examples=settings.default.max_examples // 2)


def noise(shape, dtype="f4", seed=0):
    return (np.random.default_rng(seed).random(shape) * 100).astype(dtype)


LAYOUTS = st.sampled_from(["C", "C", "Fortran", "strided", "reversed", "unaligned"])


@FEWER
@given(st.data())
def test_filters_equal_ndimages_bit_for_bit(tier, data):
    def each(values):
        return [data.draw(values) for _ in shape]

    shape = data.draw(st.lists(st.sampled_from([1, 2, 5, 17, 33, 70]), min_size=1, max_size=3))
    types = st.sampled_from(["f4", "f8"]) if data.draw(st.booleans()) else st.sampled_from(TYPES)
    source = laid_out(noise(shape, data.draw(types)), data.draw(LAYOUTS))
    dtype, how = data.draw(types), data.draw(LAYOUTS)
    found, wanted = (laid_out(np.ones(shape, dtype), how) for _ in range(2))
    mode, cval = data.draw(st.integers(0, 4)), data.draw(st.sampled_from([0.0, 7.5]))
    shared = {"output": wanted, "mode": MODES[mode], "cval": cval}
    axis, size = data.draw(st.integers(-len(shape), len(shape) - 1)), each(st.integers(1, 5))
    origin = [data.draw(st.integers(-(n // 2), (n - 1) // 2)) for n in size]
    sigma, weights = each(st.sampled_from([0, 0.1, 1, 2.7])), noise(size, "f8") / 100 - 0.3
    weights[weights < -0.2] = 1e-17
    line = data.draw(st.sampled_from([[0.3], [0.2, 0.7], [0.1, 0.7, 0.1], [-0.3, 0, 0.3], [0.1, 0.2, 0.6]]))
    shift = -(len(line) // 2)
    for name, arguments, python in [
        (
            "gaussian",
            (doubles(sigma), 3),
            lambda: ndimage.gaussian_filter(source, sigma, truncate=3, **shared),
        ),
        (
            "box",
            (sizes(size), sizes(origin)),
            lambda: ndimage.uniform_filter(source, size, origin=origin, **shared),
        ),
        (
            "correlate1d",
            (doubles(line), len(line), axis, shift),
            lambda: ndimage.correlate1d(source, line, axis, origin=shift, **shared),
        ),
        (
            "correlate",
            (doubles(weights), sizes(size), sizes(origin)),
            lambda: ndimage.correlate(source, weights, origin=origin, **shared),
        ),
        ("sobel", (axis,), lambda: ndimage.sobel(source, axis, **shared)),
    ]:
        call(name, source, found, *arguments, mode, cval)
        assert_array_equal(found, python(), name)


def test_the_gaussians_weights_are_numpys_to_the_last_bit():
    impulse = np.zeros(801)
    impulse[400] = 1
    found = np.empty_like(impulse)
    for sigma in np.geomspace(0.2, 90, 60):
        call("gaussian", impulse, found, doubles([sigma]), 4, C.REFLECT, 0)
        assert_array_equal(found, ndimage.gaussian_filter(impulse, sigma))


@pytest.mark.parametrize("value", [3e38, np.nan])
@pytest.mark.parametrize("cval", [0, 3e38])
def test_float32_sums_do_not_overflow(tier, value, cval):
    source, found, weights = noise((20, 40)), noise((20, 40)), np.full((3, 3), 0.3) * [1, 1, -1]
    source[5:10, 5:10] = value
    call("box", source, found, sizes([3, 3]), None, C.CONSTANT, cval)
    assert_array_equal(found, ndimage.uniform_filter(source, 3, mode="constant", cval=cval))
    call("correlate", source, found, doubles(weights), sizes([3, 3]), None, C.CONSTANT, cval)
    assert_array_equal(found, ndimage.correlate(source, weights, mode="constant", cval=cval))


@pytest.mark.parametrize("target", [np.s_[:40], np.s_[3:], np.s_[39::-1]])
def test_a_target_may_overlap_its_source(target):
    weights, b = noise((3, 3, 3), "f8"), noise((40, 40), seed=1)
    for shape, name, arguments, python in [
        ((43, 9, 8), "sobel", (0, 0, 0), lambda x: ndimage.sobel(x, 0)),
        (
            (43, 9, 8),
            "correlate",
            (doubles(weights), sizes([3] * 3), None, 0, 0),
            lambda x: ndimage.correlate(x, weights),
        ),
        ((43, 9, 9), "convert_layout", (0, 1), lambda x: x.swapaxes(1, 2)),
    ]:
        memory = noise(shape)
        call(name, memory[:40], memory[target], *arguments)
        assert_array_equal(memory[target], python(noise(shape)[:40]), name)
    memory = noise((43, 40))
    call("matmul", memory[:40], b, memory[target])
    assert_array_equal(memory[target], nn.matmul(noise((43, 40))[:40], b))


def test_a_later_pass_that_needs_a_copy():
    source = noise((3, 2, 70_000))
    found = np.empty_like(source)
    call("sobel", source, found, 0, C.WRAP, 0)
    assert_array_equal(found, ndimage.sobel(source, 0, mode="wrap"))


@FEWER
@given(st.lists(st.sampled_from([0, 1, 2, 6, 7, 33, 70]), min_size=3, max_size=3), LAYOUTS, LAYOUTS, LAYOUTS)
@example([33, 6, 1], "Fortran", "C", "C")
@example([70, 33, 6], "Fortran", "C", "C")
def test_matmul_equals_nns_bit_for_bit(tier, lengths, left, right, out):
    rows, depth, columns = lengths
    a, b = laid_out(noise((rows, depth)), left), laid_out(noise((depth, columns), seed=1), right)
    found = laid_out(noise((rows, columns)), out)
    call("matmul", a, b, found)
    assert_array_equal(found, nn.matmul(a, b))


@FEWER
@given(st.data())
def test_convert_layout_moves_the_channels(tier, data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 9, 17]), min_size=3, max_size=5))
    source = laid_out(noise(shape, data.draw(st.sampled_from(TYPES))), data.draw(LAYOUTS))
    before, after = data.draw(st.permutations([0, 1]) | st.just([1, 1]))
    names = [name for name in layout.DataLayout if name.ndim == len(shape)]
    wanted = source.transpose(names[before].to_permutation(names[after]))
    found = laid_out(np.zeros_like(wanted), data.draw(LAYOUTS))
    call("convert_layout", source, found, before, after)
    assert_array_equal(found, wanted)


def test_null_strides_mean_c_order_and_empty_arrays_need_no_data():
    source, found = noise((9, 20)), noise((9, 20), "i4")
    assert (
        status("sobel", described(source, strides=None), described(found, strides=None), 0, 0, 0, None) == 0
    )
    assert_array_equal(found, ndimage.sobel(source, 0, output="i4"))
    empty = described(np.empty((0, 5)), data=None)
    assert status("sobel", empty, empty, 0, 0, 0, None) == C.OK


A, OUT, CUBE = noise((4, 4)), np.zeros((4, 4), "f4"), np.zeros((2, 2, 2), "f4")
ONES, THREES = doubles(np.ones(9)), sizes([3, 3])
BAD_CALLS = [
    ("NULL_POINTER", "sobel", None, OUT, 0, 0, 0),
    ("NULL_POINTER", "sobel", A, None, 0, 0, 0),
    ("NULL_POINTER", "sobel", described(A, data=None), OUT, 0, 0, 0),
    ("NULL_POINTER", "sobel", described(A, shape=None), OUT, 0, 0, 0),
    ("NULL_POINTER", "gaussian", A, OUT, None, 4, 0, 0),
    ("NULL_POINTER", "box", A, OUT, None, None, 0, 0),
    ("NULL_POINTER", "correlate1d", A, OUT, None, 3, 0, 0, 0, 0),
    ("NULL_POINTER", "correlate", A, OUT, None, THREES, None, 0, 0),
    ("NULL_POINTER", "correlate", A, OUT, ONES, None, None, 0, 0),
    ("NULL_POINTER", "matmul", A, None, OUT),
    ("NULL_POINTER", "convert_layout", None, CUBE, 0, 1),
    *[("BAD_TYPE", "sobel", described(A, type=n), OUT, 0, 0, 0) for n in (-1, 10)],
    ("BAD_TYPE", "matmul", A, A.astype("f8"), OUT),
    ("BAD_TYPE", "convert_layout", CUBE.astype("i4"), CUBE, 0, 1),
    *[("BAD_SHAPE", "sobel", described(A, ndim=n), OUT, 0, 0, 0) for n in (-1, 0, 1, 65)],
    *[("BAD_SHAPE", "sobel", *[described(OUT, shape=sizes([n, n]))] * 2, 0, 0, 0) for n in (-1, 2**32)],
    ("BAD_SHAPE", "sobel", A[1:], OUT, 0, 0, 0),
    ("BAD_SHAPE", "matmul", A, A[1:], OUT),
    ("BAD_SHAPE", "matmul", A[1:], A, OUT),
    ("BAD_SHAPE", "matmul", A[0], A, OUT),
    ("BAD_SHAPE", "convert_layout", noise((2, 3, 2)), CUBE, 0, 1),
    *[("BAD_STRIDES", "sobel", A, described(OUT, strides=sizes([n, 4])), 0, 0, 0) for n in (0, 4, 12)],
    ("BAD_STRIDES", "sobel", described(A, strides=sizes([-(2**63), 4])), OUT, 0, 0, 0),
    *[("BAD_AXIS", "sobel", A, OUT, n, 0, 0) for n in (-3, 2)],
    ("BAD_AXIS", "correlate1d", A, OUT, ONES, 3, 2, 0, 0, 0),
    *[("BAD_MODE", "sobel", A, OUT, 0, n, 0) for n in (-1, 5)],
    *[("BAD_WINDOW", "gaussian", A, OUT, doubles([1, x]), 4, 0, 0) for x in (-1, np.nan, np.inf, 1e30)],
    *[("BAD_WINDOW", "gaussian", A, OUT, ONES, x, 0, 0) for x in (-1, np.nan, np.inf, 1e30)],
    *[("BAD_WINDOW", "box", A, OUT, sizes([3, n]), None, 0, 0) for n in (0, -1, 2**62)],
    *[("BAD_WINDOW", "correlate1d", A, OUT, ONES, n, 0, 0, 0, 0) for n in (0, 2**62)],
    *[("BAD_WINDOW", "correlate", A, OUT, ONES, sizes([3, n]), None, 0, 0) for n in (0, 2**62)],
    *[("BAD_ORIGIN", "correlate1d", A, OUT, ONES, 3, 0, n, 0, 0) for n in (-2, 2, -(2**63))],
    ("BAD_ORIGIN", "box", A, OUT, THREES, sizes([0, 2]), 0, 0),
    ("BAD_ORIGIN", "correlate", A, OUT, ONES, THREES, sizes([0, 2]), 0, 0),
    ("BAD_LAYOUT", "convert_layout", CUBE + 1, CUBE, 0, 2),
    ("BAD_LAYOUT", "convert_layout", A, OUT, 0, 1),
]


@pytest.mark.parametrize("bad", BAD_CALLS, ids=lambda bad: f"{bad[1]}-{bad[0]}")
def test_a_bad_argument_gets_its_status_and_nothing_is_written(bad):
    assert status(*bad[1:], None) == CONSTANTS[bad[0]]
    assert not OUT.any()
    assert not CUBE.any()


@pytest.mark.parametrize("fields", [(-1, 0), (31, 0), (32, 0), (0, -1), (0, 1025)])
def test_bad_options(fields):
    assert status("sobel", A, OUT, 0, 0, 0, Options(*fields)) == C.BAD_OPTIONS
    assert status("matmul", A, A, OUT, Options(*fields)) == C.BAD_OPTIONS


def test_the_headers_functions_hand_their_arguments_on_in_order():
    """The other tests here call the table itself."""
    found = re.findall(r"fastops_(\w+)\(([^()]*)\) {\s*return FASTOPS_CALL\((.*)\);", HEADER)
    assert len(found) == HEADER.count("return FASTOPS_CALL") > 0
    for name, parameters, passed in found:
        assert passed == name + "(" + ", ".join(re.findall(r"(\w+)(?:,|$)", parameters)) + ")"


def test_statuses_become_exceptions():
    assert table.raise_for(C.OK) == 0
    for code, kind, words in [
        (C.NO_MEMORY, MemoryError, "memory"),
        (C.INTERRUPTED, InterruptedError, "interrupted"),
        (C.BAD_TYPE, TypeError, "type"),
        (C.BAD_AXIS, ValueError, "axis"),
        (C.BAD_OPTIONS, ValueError, "options"),
        (C.BAD_OPTIONS + 1, ValueError, "not a status"),
        (-1, ValueError, "not a status"),
    ]:
        with pytest.raises(kind, match=words):
            table.raise_for(code)


def test_a_failed_allocation_is_a_status():
    repeated = np.broadcast_to(A[:1, :1], (1, 2**49))  # its copy would fill any address space
    assert status("matmul", repeated, repeated.T, OUT[:1, :1], None) == C.NO_MEMORY


@pytest.mark.parametrize("dtype", [*TYPES, "q", ">f4", "f2", "c8", "?"])
def test_buffers_become_arrays(dtype):
    array, buffer, found = np.zeros((3, 8), dtype)[:, ::2], (ct.c_void_p * 16)(), Array()
    assert ct.pythonapi.PyObject_GetBuffer(ct.py_object(array), buffer, 0x1C) == 0  # PyBUF_RECORDS_RO
    if dtype in (*TYPES, "q"):
        assert status("from_buffer", buffer, found) == C.OK
        assert (found.data, found.type) == (array.ctypes.data, described(array).type)
        assert (*found.shape[: found.ndim], *found.strides[:2]) == array.shape + array.strides
    else:
        assert status("from_buffer", buffer, found) == C.BAD_TYPE
    ct.pythonapi.PyBuffer_Release(buffer)


def scratch_memory(options):
    """Every thread that takes part is given its own."""
    source = noise((600, 600))
    target = np.empty_like(source)
    tracemalloc.start()
    try:
        assert status("box", source, target, sizes([31, 31]), None, 0, 0, options) == C.OK
        assert tracemalloc.get_traced_memory()[0] < 5000
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_thread_count_is_the_processs_or_the_options():
    before, one = fastops.get_num_threads(), scratch_memory(Options(threads=1))
    try:
        for n in (1, 3):
            fastops.set_num_threads(n)
            assert table.num_threads() == n
            assert round(scratch_memory(None) / one) == n
        with fastops.use_threads(2):
            assert round(scratch_memory(python_options()) / one) == 2
    finally:
        fastops.set_num_threads(before)


def test_the_default_tier_is_the_processs():
    a, found = noise((40, 300)), np.empty((40, 40), "f4")
    with fastops.use_tier("scalar"):
        assert status("matmul", a, a.T, found, None) == C.OK
    assert_array_equal(found, nn.matmul(a, a.T))


def test_calls_from_many_threads_at_once():
    def blur(sigma):
        found = np.empty_like(source)
        assert status("gaussian", source, found, doubles([sigma] * 2), 4, 0, 0, None) == C.OK
        return found

    source, sigmas = noise((200, 300)), np.linspace(1, 3, 12)
    with ThreadPoolExecutor(4) as pool:
        for sigma, found in zip(sigmas, pool.map(blur, sigmas), strict=True):
            assert_array_equal(found, ndimage.gaussian_filter(source, sigma))


def minutes_of_work(options):
    source = np.zeros((3000, 3000), "f4")
    weights = doubles(np.ones((401, 401)))
    return status("correlate", source, np.empty_like(source), weights, sizes([401, 401]), None, 0, 0, options)


@pytest.mark.native
def test_a_callback_stops_a_long_call():
    assert minutes_of_work(Options(interrupted=Callback(lambda: 1))) == C.INTERRUPTED
