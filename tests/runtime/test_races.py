"""Threads that meet in fastops' Python code and caches. Without the GIL they do so far more often."""

import itertools
import sys
import sysconfig
import threading
from collections import OrderedDict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pytest
import scipy.ndimage

import fastops
from fastops import ndimage, nn
from fastops.planner import Planner
from tests.outcomes import bits_of
from tests.processes import python

pytestmark = pytest.mark.native
THREADS = 8


@pytest.fixture(autouse=True)
def hurried_gil():
    """Where there is a GIL, makes it change hands as often as it can."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def at_once(work):
    """Return work(0), work(1) and so on, from threads that start together."""
    ready = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda number: (ready.wait(60), work(number))[1], range(THREADS)))


@contextmanager
def meanwhile(step):
    """Call step(0), step(1) and so on from another thread, until the block ends."""
    begun, done = threading.Event(), threading.Event()

    def repeat():
        begun.set()
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            step(number)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(repeat)
        try:
            begun.wait(60)
            yield
        finally:
            done.set()
        future.result()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python")
def test_no_module_turns_the_gil_on():
    code = """
import importlib, importlib.machinery, pathlib, sys, fastops
from fastops.runtime.tier_table import REQUIREMENTS
root, suffix = pathlib.Path(fastops.__file__).parent, importlib.machinery.EXTENSION_SUFFIXES[0]
for path in sorted(root.rglob("*" + suffix)):
    if REQUIREMENTS.get(path.parent.name, set()) <= fastops.cpu_features():
        name = ".".join(path.relative_to(root.parent).parts).removesuffix(suffix)
        print(importlib.import_module(name) and name, sys._is_gil_enabled())
for name in fastops.__all__:
    print(getattr(fastops, name) and name, sys._is_gil_enabled())
"""
    gil_after = dict(map(str.split, python(code, env={"PYTHON_GIL": ""}).stdout.splitlines()))
    assert {f"fastops._kernels.{tier}.core" for tier in fastops.available_tiers()} <= gil_after.keys()
    assert [name for name, enabled in gil_after.items() if enabled != "False"] == []
    assert not sys._is_gil_enabled(), "these tests have run under the GIL"


def test_threads_that_are_the_first_to_use_a_package_or_a_tier():
    code = """
import sys, threading, numpy as np, fastops
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-6)
a = np.random.default_rng(0).random((512, 512), np.float32)
def through_c():
    from tests.downstream.table import call
    call("matmul", a[:20], a, out := np.empty((20, 512), "f4"))
    return out
calls = [
    through_c,
    lambda: fastops.ndimage.median_filter(a[:40], 3),
    lambda: fastops.image.resize(a, (30, 30)),
    lambda: fastops.nn.softmax(a[:40]),
    lambda: fastops.elementwise.add(a, a),
    lambda: fastops.layout.convert_layout(a.reshape(2, 8, 128, 128), "NCHW", "NHWC"),
    lambda: fastops.skimage.feature.canny(a[:40]),
    lambda: fastops.fuse(lambda x: x * x + 1)(a),
    lambda: fastops.planner.Planner().run("add", a, 1),
]
jobs = [(tier, call) for tier in fastops.available_tiers() for call in calls]
ready = threading.Barrier(len(jobs))
def run(job):
    with fastops.use_tier(job[0]):
        return job[1]().tobytes()
with ThreadPoolExecutor(len(jobs)) as pool:
    print(list(pool.map(lambda job: (ready.wait(), run(job))[1], jobs)) == list(map(run, jobs)))
"""
    assert python(code).stdout == "True\n"


def test_a_new_thread_inherits_the_settings_only_where_python_hands_on_the_context():
    def settings():
        return fastops.active_tier(), fastops.get_num_threads(), fastops.active_precision()

    outside = settings()
    with fastops.use_tier("scalar"), fastops.use_threads(77), fastops.use_precision("fast"):
        wanted = settings() if getattr(sys.flags, "thread_inherit_context", False) else outside
        assert at_once(lambda _: settings()) == [wanted] * THREADS


@pytest.mark.parametrize(
    ("layer", "weight", "shape"),
    [
        (nn.Conv2d, (32, 32, 3, 3), (1, 32, 24, 24)),
        (nn.Conv2d, (20, 9, 1, 1), (1, 9, 7, 7)),
        (nn.ConvTranspose2d, (16, 16, 2, 2), (1, 16, 6, 6)),
        (nn.Linear, (50, 70), (9, 70)),
    ],
)
def test_threads_on_all_tiers_pack_a_layers_weights_at_once(layer, weight, shape):
    weight, x, tiers = noise(*weight), noise(*shape), fastops.available_tiers()

    def apply(layers, number):
        with fastops.use_tier(tiers[number % len(tiers)]):
            return [bits_of(one(x)) for one in layers]

    shared = [layer(weight) for _ in range(20)]
    wanted = [apply([layer(weight)], number) * len(shared) for number in range(THREADS)]
    assert at_once(lambda number: apply(shared, number)) == wanted


@pytest.fixture
def any_size_is_fused(monkeypatch):
    monkeypatch.setattr("fastops._fusion.decorator._SMALLEST_ARGUMENT", 2)
    monkeypatch.setattr("fastops._fusion.evaluation.SMALLEST", 2)


@pytest.mark.usefixtures("any_size_is_fused")
def test_threads_push_each_others_schedules_out_of_a_fused_function(monkeypatch):
    monkeypatch.setattr("fastops._fusion.evaluation._MOST_SCHEDULES", 3)
    fused = fastops.fuse(lambda a: ndimage.gaussian_filter(a * a, 1) - a)
    pictures = [noise(20 + i % 5, 40, seed=i) for i in range(20)]
    wanted = [bits_of(fused.__wrapped__(a)) for a in pictures]
    assert at_once(lambda _: [bits_of(fused(a)) for a in pictures]) == [wanted] * THREADS


@pytest.mark.usefixtures("any_size_is_fused")
def test_a_fused_function_hands_its_arrays_to_threads():
    def function(a):
        masks = [a > i / 50 for i in range(50)]
        out = np.zeros_like(a)

        def work(number):
            out[number] = sum(
                np.asarray(mask)[number] if number % 2 else (mask * a)[number] for mask in masks
            )

        at_once(work)
        return out

    a = noise(THREADS, 30)
    assert [bits_of(fastops.fuse(function)(a)) for _ in range(5)] == [bits_of(function(a))] * 5


class Record:
    pass


@pytest.mark.usefixtures("any_size_is_fused")
@pytest.mark.parametrize("kind", [dict, OrderedDict, deque, list, Record])
def test_another_thread_changes_a_container_that_a_fused_function_names(kind):
    """The function's surroundings are searched on every call, and the argument must be found there."""
    a, log = noise(8, 8), kind()
    entries = vars(log) if kind is Record else log
    if is_keyed := isinstance(entries, dict):
        entries.update(dict.fromkeys(range(0 if kind is Record else 300)), picture=a)
    else:
        entries.extend([*range(300), a])

    def change(number):
        if is_keyed:
            entries.pop("latest") if number % 2 else entries.update(latest=number)
        else:
            entries.pop() if number % 2 else entries.append(number)

    @fastops.fuse
    def is_fused(x):
        return type(x) is not np.ndarray or (log is None and (log.latest, log.picture))

    with meanwhile(change):
        assert not any(is_fused(a) for _ in range(1000))
    assert is_fused(a.copy())


def test_a_planners_decisions_are_read_while_it_runs():
    planner, a = Planner(), noise(4)
    planner.run("add", a, a)
    with meanwhile(lambda _: planner.choose("add", a, a)):
        assert {planner.decisions[-1].op for _ in range(30_000)} == {"add"}


def test_an_acceleration_counts_every_threads_calls():
    a = noise(5, 5)
    with fastops.accelerate("scipy") as acceleration:
        at_once(lambda _: [scipy.ndimage.sobel(a) for _ in range(200)])
    assert acceleration.report().functions["scipy.ndimage.sobel"].ran == 200 * THREADS


def test_threads_begin_and_undo_accelerations():
    a, original, finders = noise(5, 5), scipy.ndimage.sobel, list(sys.meta_path)

    def work(_):
        with fastops.accelerate("scipy") as acceleration:
            result = scipy.ndimage.sobel(a)
        return bits_of(result), "scipy.ndimage.sobel" in acceleration.report().functions

    assert at_once(work) == [(bits_of(original(a)), True)] * THREADS
    assert (scipy.ndimage.sobel, sys.meta_path) == (original, finders)


def test_an_acceleration_ends_while_an_import_asks_the_finders(monkeypatch):
    """The first finder does what another thread may do at that moment. The second must still be asked."""
    asked = []

    class Finder:
        def find_spec(self, *_):
            asked.append(self)
            acceleration.undo()

    finders = [Finder(), Finder()]
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    acceleration = fastops.accelerate("scipy")
    sys.meta_path[1:1] = finders
    with pytest.raises(ModuleNotFoundError):
        import_module("a_module_that_is_nowhere")
    assert asked == finders


MODELS = {
    "layers": "a = Conv<pads=[1,1,1,1]>(x, w)  b = Resize<mode='linear'>(a, , twice)  y = Softmax(b)",
    "shapes": "s = Shape(x)  n = Gather(s, last)  t = Concat<axis=0>(last, n)  y = Reshape(x, t)",
    "recurrence": "a = Squeeze(x)  y = GRU<hidden_size=4>(a, into, within)",
    "data": "a = Relu(x)  i = NonZero(a)  n = Neg(i)  y = Cast<to=1>(n)",
    "branches": """s = Size(x)  r = Mod(s, five)  c = Cast<to=9>(r)
        y = If<then_branch = a () => (t) { t = Exp(x) }, else_branch = b () => (e) { e = Conv(x, w) }>(c)""",
}


@pytest.mark.peer
@pytest.mark.parametrize("name", MODELS)
def test_threads_run_a_session_on_inputs_that_keep_growing(name, monkeypatch):
    """They make plans, ahead of need too, and drop those that others are running."""
    from tests.onnx.models import session_of

    monkeypatch.setattr("fastops.onnx._executor.MOST_PLANS", 4)
    monkeypatch.setattr("fastops.onnx._passes.layouts.channels_last_steps", lambda steps, *_: set(steps))
    weights = {"w": noise(8, 8, 3, 3), "into": noise(1, 12, 6), "within": noise(1, 12, 4)}
    weights |= {"twice": [1.0, 1, 2, 2], "last": [-1], "five": 5}
    model = "(float[1,8,h,6] x) => (float[] y)", MODELS[name].replace("'", '"')
    alone, shared = session_of(*model, **weights), session_of(*model, **weights)

    def results(session, seed):
        return [bits_of(session.run(None, {"x": noise(1, 8, h, 6, seed=seed)})) for h in range(3, 30)]

    assert at_once(lambda seed: results(shared, seed)) == [results(alone, seed) for seed in range(THREADS)]
