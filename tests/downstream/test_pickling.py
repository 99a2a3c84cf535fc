import multiprocessing
import operator
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import image, layout, nn, planner, runner
from fastops._support.enums import Name
from fastops.planner import Planner, Step
from tests.planner.simulated import Simulated, store_costs
from tests.processes import ROOT

RNG = np.random.default_rng(0)
X, MATRIX = RNG.random((2, 20, 12, 12), "f4"), RNG.random((300, 300), "f4")
STEPS = [Step("matmul", MATRIX), Step("gaussian_blur", 2, mode="wrap"), Step("add", MATRIX[0])]


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """Calls a function in a spawned process, on the scalar tier."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTOPS_TIER", "scalar")
        patch.setenv("FASTOPS_CACHE_DIR", str(tmp_path_factory.mktemp("spawned")))
        patch.syspath_prepend(ROOT)
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        assert pool.submit(fastops.active_tier).result(60) is fastops.Tier.SCALAR
    with pool:
        yield lambda call, *args, **kwargs: pool.submit(call, *args, **kwargs).result(120)


def copied(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.native
def test_enums_come_back_as_themselves(elsewhere):
    members = [member for kind in Name.__subclasses__() for member in kind]
    assert {fastops.Tier, layout.DataLayout, runner.DatasetMode, planner.ExecutionTarget} < {
        *map(type, members)
    }
    assert all(map(operator.is_, elsewhere(list, members), members))


@pytest.mark.native
def test_configs_and_results_come_back_equal(elsewhere, known_limits):
    config = runner.FrameworkConfig("cpu_time", id_filter="0", mode="precommit", num_iterations=3)
    report = runner.Framework(config).run("fastops", "numpy")
    models = runner.BenchmarkResults.load(ROOT / "tests/runner/released/models-1.json")
    operations = [layout.Operation("convolution", (1, 8, 8, 8), kernel_size=3)] * 2
    values = [
        config,
        report,
        runner.compare(report, report),
        models,
        fastops.SimdPerformanceStats.measure(),
        image.statistics(MATRIX),
        operations,
        Planner().choose("add", MATRIX, 1),
        Simulated().device_info(),
    ]
    for value, returned in zip(values, elsewhere(list, values), strict=True):
        assert returned == value
    assert elsewhere(operator.attrgetter("p99"), models.latency_ms) == models.latency_ms.p99
    model_config = runner.BenchmarkConfig("model.onnx", ["a", "b"], seed=3)
    assert elsewhere(vars, model_config) == vars(model_config)
    gradients = image.sobel_gradients(MATRIX)
    assert_array_equal(elsewhere(list, gradients), list(gradients))


@pytest.mark.native
@pytest.mark.slow
def test_a_layout_plan_comes_back_equal(elsewhere):
    optimizer = layout.LayoutOptimizer()
    operations = [layout.Operation("convolution", (1, 64, 56, 56), kernel_size=3)] * 2
    plan = optimizer.plan(operations, input_layout="NCHW", output_layout="NHWC")
    assert plan.conversions
    assert elsewhere(list, [plan]) == [plan]
    assert copied(optimizer).plan(operations, input_layout="NCHW", output_layout="NHWC") == plan


def layers():
    weight, bias = RNG.random((20, 20, 3, 3), "f4") - 0.5, RNG.random(20, "f4")
    return [
        (nn.Conv2d(weight, bias, padding=1, activation="gelu", algorithm="winograd"), X, {}),
        (nn.Conv2d(weight, bias, stride=2), np.moveaxis(X, 1, -1).copy(), {"layout": "NHWC"}),
        (nn.Conv2d(weight[:, :1], groups=20), np.moveaxis(X, 1, -1).copy(), {"layout": "NHWC"}),
        (nn.ConvTranspose2d(weight, bias, stride=2), np.moveaxis(X, 1, -1).copy(), {"layout": "NHWC"}),
        (nn.Linear(MATRIX[:20], bias, activation="relu"), MATRIX, {}),
    ]


def test_a_layer_packed_on_one_tier_works_on_the_others(tier):
    for layer, x, options in layers():
        size = len(pickle.dumps(layer, 4))  # in protocol 5, a read-only array has a shorter header
        layer(x, **options)
        packed = pickle.dumps(layer, 4)
        assert len(packed) == size
        for other in (fastops.available_tiers()[0], fastops.available_tiers()[-1]):
            with fastops.use_tier(other):
                assert_array_equal(pickle.loads(packed)(x, **options), layer(x, **options))


def test_a_layer_loads_from_unaligned_buffers():
    """Protocol 5 leaves arrays wherever the transport put them, as in the middle of a message."""
    for layer, x, options in layers():
        buffers = []
        pickled = pickle.dumps(layer, 5, buffer_callback=buffers.append)
        loaded = pickle.loads(pickled, buffers=[memoryview(b"?" + bytes(one))[1:] for one in buffers])
        assert_array_equal(loaded(x, **options), layer(x, **options))


@pytest.mark.native
def test_a_layer_works_in_another_process(elsewhere):
    for layer, x, options in layers():
        wanted = layer(x, **options)
        assert_allclose(elsewhere(layer, x, **options), wanted, atol=1e-4 * wanted.max())


@pytest.mark.native
def test_a_plan_works_in_another_process(elsewhere):
    plan = Planner().plan(STEPS, np.empty((10**4, 300), "f4"))
    assert len(pickle.dumps(plan)) < 1.1 * MATRIX.nbytes  # the example's values are no part of it
    assert_allclose(elsewhere(plan, MATRIX), plan(MATRIX), rtol=1e-5)
    assert elsewhere(operator.attrgetter("placements"), plan) == plan.placements


def test_a_loaded_plan_is_placed_anew_and_uploads_its_arrays_once():
    store_costs(device=0.01, transfer=0.001)
    original = Planner(Simulated())
    plan = original.plan(STEPS, MATRIX)
    wanted = plan(MATRIX)
    loaded_planner, loaded = copied((original, plan))
    log = loaded_planner.device().log
    for uploads in (3, 1):
        log.clear()
        assert_array_equal(loaded(MATRIX), wanted)
        assert log.count("upload") == uploads
    store_costs(device=100)
    assert {one.target for one in plan.placements} == {"gpu"}
    assert {one.target for one in copied(plan).placements} == {"cpu"}


@pytest.mark.peer
@pytest.mark.parametrize("make", [planner.OpenCLBackend, lambda: planner.TorchBackend("cpu")])
def test_a_planner_opens_its_device_again_in_another_process(elsewhere, make):
    original = Planner(make())
    kept = original.keep(MATRIX)
    wanted = original.run("matmul", MATRIX, kept, target="gpu")
    assert_allclose(elsewhere(original.run, "matmul", MATRIX, kept, target="gpu"), wanted, rtol=1e-5)
    assert elsewhere(original.device().device_info).name == original.device().device_info().name
