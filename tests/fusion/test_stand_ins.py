"""Stand-ins behave as ndarrays do: under writes, in other code's hands, and after the call."""

import copy
import dataclasses
import inspect
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import scipy.ndimage

import fastops
import fastops.ndimage as ndi
from tests.bitwise import assert_same_bits
from tests.fusion.checks import picture, same
from tests.outcomes import bits_of
from tools.workloads import WORKLOADS

pytestmark = pytest.mark.usefixtures("small_scale")
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


@program
def an_argument_is_written_after_it_was_read(a):
    before = ndi.sobel(a) + a
    a *= 2
    a[3:9, ::2] = 7
    a -= ndi.gaussian_filter(a, 1)
    return before, a + 1


@program
def a_temporary_is_written_through_its_views(a):
    t = a * 2
    rows, twice = t[5:20], t * 2
    rows += 1
    t += 1
    t[t > 2.5] = 0
    t.T[4] = rows[0, 0]
    return t, rows, twice


@program
def a_write_overlaps_what_it_reads(a):
    t = a + 1
    t[1:] += t[:-1]
    a[:, 1:] = a[:, :-1] * 2
    return t


@program
def a_copy_is_independent(a):
    t = a + 1
    copies = t.copy(), copy.copy(t), copy.deepcopy(t), np.array(t), t.astype(t.dtype), +t
    t[0] = 9
    copies[0][1] = 8
    return t, *copies


@program
def a_plain_operand_is_written_later(a):
    large, small = np.ones(a.shape), np.ones(1)
    first, second = a + large, a * small
    large += 5
    small += 5
    return first, second, a + large


@program
def a_true_array_is_written_later(a):
    t = a + 1
    before, true = t * 2, np.asarray(t)[2:]
    between = t * 3
    true += 1
    t += 1
    return before, between, t * 4, true


@program
def numpy_writes_in_place(a):
    t = a + 1
    steps = [t * 2]
    for write in (
        lambda: t.sort(axis=0),
        lambda: np.put(t, [3], 5),
        lambda: np.cumsum(a, 0, None, t),
        lambda: np.add.at(t, (1, 1), 3),
        lambda: np.add(t, 1, out=t, where=a > 0.5),
        lambda: t.reshape(-1).__setitem__(7, 0),
        lambda: t.flat.__setitem__(9, 0),
        lambda: np.median(t, overwrite_input=True),
        lambda: t.fill(3),
    ):
        write()
        steps.append(t * 2)
    return tuple(steps)


@program
def outputs_are_returned_as_they_were_given(a):
    t, plain = np.empty_like(a), np.empty(a.shape, np.float32)
    given = (
        ndi.gaussian_filter(a * 2, 1, output=t) is t,
        np.add(t, a, out=plain) is plain,
        np.cumsum(a, 0, out=t) is t,
    )
    return t, plain, *given


@program
def scipy_reads_and_writes_stand_ins(a):
    t = a * 2
    before = t + 1
    scipy.ndimage.uniform_filter(t + a, 3, output=t)
    with ndi.accelerate_scipy():
        return before, scipy.ndimage.sobel(t * t) + 1


@program
def branches_see_an_ndarray(a):
    t = a * 2
    facts = isinstance(t, np.ndarray), len(t), t.T.strides, t.nbytes, np.shape(t), np.result_type(t, 1)
    return *facts, t.flags.c_contiguous, 2.5 in t, repr(t), float(t[0, 0]), bool(t[:1, :1]), t.tolist()[3]


@program
def single_pixels_are_read_and_written(a):
    t = a + 1
    before = t * 2
    for i in range(1, 9):
        t[i, -i] += a[np.intp(i), 3]
        a[i][i] = t.T[i, 0]
    return before, t, t[3, -3]


@program
def rows_are_shuffled(a):
    t = a * 2
    np.random.default_rng(0).shuffle(t)
    return t


@program
def an_array_that_exists_is_summed_by_numpy(a):
    return a.mean(), a[1:].sum(0), a.astype("f", copy=False).max(), np.sum(a, dtype="f")


@program
def rows_are_iterated(a):
    top, *_, bottom = a * 2
    return top + bottom, max(row.max() for row in ndi.sobel(a))


@program
def other_arrays_keep_their_own_operators(a):
    masked = (a * 2) * np.ma.masked_greater(np.asarray(a), 0.5)
    return (
        masked.filled(-1),
        (a + 1) @ a.T,
        (a * 1j).imag,
        *divmod(a * 9, 2),
        pickle.loads(pickle.dumps(a + 1)),
    )


@program
def fused_functions_nest(a):
    outer = a + 1
    inner = fastops.fuse(lambda b: b * outer)
    return inner(a * 2), inner(np.full(a.shape, 3.0))


@program
def threads_share_stand_ins(a):
    t = a * 2
    with ThreadPoolExecutor(4) as pool:
        return tuple(pool.map(lambda sigma: np.sort(ndi.gaussian_filter(t, sigma)) + t, range(1, 9)))


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_results_are_numpys(name):
    same(PROGRAMS[name], picture())


def test_arguments_that_share_memory_see_each_others_writes():
    def shifted(a, b):
        before = b * 2
        a += 1
        return before, b * 3

    plain, wrapped = picture(), picture()
    for got, wanted in zip(
        fastops.fuse(shifted)(wrapped, wrapped[1:]), shifted(plain, plain[1:]), strict=True
    ):
        assert_same_bits(got, wanted)


def test_a_shuffle_under_another_name():
    def mixed(a, mix):
        mix(a)
        return a * 2

    rows = fastops.fuse(mixed)(picture(), np.random.default_rng(0).shuffle)
    assert len(np.unique(rows, axis=0)) == len(rows)


SHARED = {}


def clear_shared():
    SHARED["frame"][:] = 0


class Camera:
    def __init__(self, frame):
        self.frame = frame

    def clear(self):
        self.frame[:] = 0

    @fastops.fuse
    def doubled(self, a, clears):
        result = a * 2
        if clears:
            self.clear()
        return result


def test_an_argument_that_the_function_also_reaches_by_another_name():
    def doubled(a, write):
        result = a * 2
        write()
        return result

    frame, fused = picture(), fastops.fuse(doubled)
    SHARED["frame"], holder = frame[5:], SimpleNamespace(data=[frame])
    for call in (
        lambda: fused(frame, clear_shared),
        lambda: fused(frame, lambda: frame.fill(0)),
        lambda: fused(frame, lambda: holder.data[0].fill(0)),
        lambda: Camera(frame).doubled(frame, True),
    ):
        frame[:] = picture()
        assert_same_bits(call(), picture() * 2)
    assert Camera(picture()).doubled.explain(frame, True).stages


class Pair(NamedTuple):
    first: np.ndarray
    second: list


@dataclasses.dataclass(frozen=True)
class Record:
    values: np.ndarray


def test_results_in_containers_are_true_arrays():
    a = picture()
    pair, table, given = fastops.fuse(lambda a: (Pair(a + 1, [a + 2]), {"key": Record(a + 3)}, a))(a)
    assert given is a
    for offset, result in enumerate([pair.first, pair.second[0], table["key"].values], 1):
        assert type(result) is np.ndarray
        assert_same_bits(result, a + offset)


@pytest.mark.parametrize("fails", [False, True])
def test_a_stand_in_that_escapes_keeps_its_values(fails):
    kept, a = [], picture()

    @fastops.fuse
    def leak(a):
        kept.append(a * 2)
        return 1 / (not fails)

    with pytest.raises(ZeroDivisionError) if fails else np.errstate():
        leak(a)
    a[:] = 0
    kept[0] += 1
    assert type(kept[0] * 1) is np.ndarray
    assert_same_bits(ndi.sobel(kept[0])[1:] * 1, ndi.sobel(picture() * 2 + 1)[1:])


def test_a_generator_yields_true_arrays():
    @fastops.fuse
    def halves(a):
        yield from (a[:20], a[20:] * 2)

    assert list(map(type, halves(picture()))) == [np.ndarray] * 2


def test_a_resize_in_place_is_refused():
    with pytest.raises(ValueError, match="cannot be resized"):
        fastops.fuse(lambda a: (a * 2).resize(a.shape[::-1]))(picture())


def test_code_that_demands_a_true_array_is_told_how_to_get_one():
    with pytest.raises(TypeError) as caught:
        fastops.fuse(lambda a: scipy.ndimage.label(a > 0.5, output=a.astype(np.int32)))(picture())
    assert "np.asarray(x)" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "faulty",
    [
        lambda a: a + a[1:],
        lambda a: a[99],
        lambda a: a[0, 0, 0],
        lambda a: a[::0],
        lambda a: a.sum(axis=5),
        lambda a: (a * 2).transpose(0, 0),
        lambda a: np.stack([a, a[1:]]),
        lambda a: (a > 0).__isub__(1),
        lambda a: (a * 2).__setitem__(..., a[1:]),
        lambda a: a.__iadd__(a * 2),
        lambda a: ndi.sobel(a * 2, output=a),
        lambda a: ndi.gaussian_filter(a, (1, 2, 3)),
        lambda a: bool(a * 2),
        lambda a: a.no_such_thing,
    ],
)
def test_an_error_is_raised_where_numpy_raises_it(faulty):
    def caught(a):
        try:
            faulty(a)
        except Exception as error:
            return next(
                kind
                for kind in type(error).__mro__
                if not kind.__module__.startswith("fastops") and kind is not Exception
            )

    a = picture()
    a.flags.writeable = False
    assert fastops.fuse(caught)(a) is caught(a) is not None


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [name for name in WORKLOADS if not name.startswith("quantized/")])
def test_every_operator_takes_stand_ins_for_inputs_and_outputs(name):
    call = WORKLOADS[name](18, 129)
    expected = call()

    def lazily(value):
        return value.copy("K") if isinstance(value, np.ndarray) else value

    def run(*args, **kwargs):
        return call.func(*map(lazily, args), **{key: lazily(one) for key, one in kwargs.items()})

    assert bits_of(fastops.fuse(run)(*call.args, **call.keywords)) == bits_of(expected)
    parameters = inspect.signature(call.func).parameters
    for key in (
        {"out", "output"} & set(parameters) - set(call.keywords) if type(expected) is np.ndarray else ()
    ):

        def fill(target, *args, **kwargs):
            lazy = target.copy("K")
            call.func(*args, **kwargs, **{key: lazy})  # noqa: B023
            return lazy

        assert bits_of(fastops.fuse(fill)(np.zeros_like(expected), *call.args, **call.keywords)) == bits_of(
            expected
        )


@fastops.fuse
def doubled(a):
    """Return twice the array."""
    return a * 2


def test_a_fused_function_is_still_the_function():
    assert (doubled.__name__, doubled.__doc__) == ("doubled", "Return twice the array.")
    assert list(inspect.signature(doubled).parameters) == ["a"]
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert_same_bits(pickle.loads(pickle.dumps(fastops.fuse(np.sqrt)))(picture()), np.sqrt(picture()))
    with pytest.raises(TypeError, match="function must be callable"):
        fastops.fuse(3)


def test_one_fused_function_serves_many_threads():
    fused = fastops.fuse(lambda a: ndi.gaussian_filter(a * a, 1) - a)
    pictures = [picture(30 + seed % 3, 200, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for a, result in zip(pictures, pool.map(fused, pictures), strict=True):
            assert_same_bits(result, fused.__wrapped__(a))


@pytest.mark.native
def test_ctrl_c_ends_a_long_stage():
    """Uninterrupted, the sum of these 10**12 elements would take an hour."""
    endless = np.broadcast_to(np.ones((1, 10**6)), (10**6, 10**6))
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fastops.fuse(lambda a: (a * 2 + 1).sum(0))(endless)
