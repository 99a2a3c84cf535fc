import json

import numpy as np
import pytest

import fastops
from fastops import image, nn
from fastops.cli import main
from fastops.layout import LayoutOptimizer
from fastops.planner import ExecutionTarget, Planner, Step, _costs, _layouts, _planner
from tests.planner.simulated import Simulated, store_costs

CPU, GPU = ExecutionTarget.CPU, ExecutionTarget.GPU
X = np.random.default_rng(0).random((512, 512), np.float32)


def planner_with(backend=None, **costs):
    store_costs(**costs)
    return Planner(backend or Simulated())


def test_without_a_backend_everything_runs_on_the_cpu(monkeypatch):
    monkeypatch.setattr(_planner, "available_backends", list)
    planner = Planner.auto()
    planner.calibrate()
    assert (planner.device(), planner.choose_elem_add(X, X)) == (None, CPU)
    np.testing.assert_array_equal(planner.run("Gaussian_Blur", X, 2), image.gaussian_blur(X, 2))
    with pytest.raises(ValueError, match=r"no backend.*extra 'opencl'"):
        planner.run("add", X, X, target="gpu")


@pytest.mark.parametrize("kind", ["gpu", "accelerator"])
def test_auto_passes_over_a_device_that_is_the_cpu_again(monkeypatch, kind):
    found = [Simulated(kind="cpu")]
    monkeypatch.setattr(_planner, "available_backends", lambda: found)
    np.testing.assert_array_equal(Planner.auto().run("gaussian_blur", X, 4), image.gaussian_blur(X, 4))
    assert found[0].log == []
    found.append(Simulated(kind=kind))
    assert Planner.auto().device() is found[1]


def test_transfers_decide_and_not_the_size():
    planner = planner_with()
    cheap, heavy = planner.choose("add", X, X + 1), planner.choose("gaussian_blur", X, 4)
    assert (cheap.target, heavy.target, planner.choose("gaussian_blur", X[:8, :8], 4).target) == (
        CPU,
        GPU,
        CPU,
    )
    assert cheap.cpu_seconds == pytest.approx(1e-9 * X.size, rel=1e-3)
    assert cheap.device_seconds == pytest.approx(1e-5 + 1e-9 * X.size * (0.1 + 12 * 0.2), rel=1e-3)
    assert cheap.reason == (
        "the CPU is quicker: 0.262 ms on the CPU, 0.665 ms on the device "
        "(launch 0.010, upload 0.419, compute 0.026, download 0.210)"
    )


@pytest.mark.parametrize(("rate", "target"), [(1, CPU), (0.97, CPU), (0.9, GPU)])
def test_the_device_must_win_by_a_margin(rate, target):
    assert planner_with(device=rate, transfer=1e-6, launch=1e-9).choose_elem_add(X, X) is target


def test_what_is_resident_is_uploaded_once_and_costs_nothing():
    planner, given = planner_with(), X.copy()
    row, kept = X[:1], planner.keep(given)
    given[...] = 0
    assert planner_with(transfer=0.3).choose("matmul", row, X).target is CPU
    planner = Planner(planner.device())
    for _ in range(2):
        np.testing.assert_array_equal(planner.run("matmul", row, kept), nn.matmul(row, X))
    assert planner.device().log == ["upload"] * 2 + ["matmul", "download", "upload", "matmul", "download"]
    np.testing.assert_array_equal(planner.run("matmul", row, kept, target="cpu"), nn.matmul(row, X))
    assert Planner(Simulated()).choose("matmul", row, kept).target is CPU


@pytest.mark.parametrize(
    ("backend", "call", "reason"),
    [
        (Simulated(lacks=["add"]), ("add", X, X), "does not support add in float32"),
        (Simulated(lacks=["float64"]), ("add", X, X.astype(float)), "add in float64"),
        (Simulated(lacks=["float64"]), ("convolve", X.astype("u2"), [[-900, 901]]), "convolve in float64"),
        (Simulated(), ("transpose", X.astype("i4")), "transpose in int32"),
        (Simulated(memory=3e6), ("add", X, X + 1), "needs 3.1 MB, and the device has 3.0 MB"),
        (Simulated(largest=10**6), ("equal", X, 1), "an array of 1.0 MB; the device allows 1.0 MB"),
        (Simulated(largest=10**6), ("matmul", X[:, :1], X[:1]), "an array of 1.0 MB"),
        (Simulated(largest=X.nbytes), ("gaussian_blur", X, 16), "an array of 1.3 MB"),
        (Simulated(), ("matmul", X[:, :0], X[:0]), "empty"),
    ],
)
def test_feasibility_comes_before_any_measurement(backend, call, reason):
    planner = Planner(backend)
    decision = planner.choose(*call)
    assert (decision.target, decision.device_seconds, backend.log) == (CPU, None, [])
    assert reason in decision.reason
    with pytest.raises(ValueError, match=reason):
        planner.run(*call, target=GPU)


def test_only_the_cpu_takes_a_nan_policy():
    planner, gapped = Planner(Simulated()), np.array([[1, np.nan, 3]], np.float32)
    np.testing.assert_array_equal(planner.run("normalize", gapped, nan_policy="omit"), [[0, np.nan, 1]])
    with pytest.raises(ValueError, match="nan_policy is 'raise', which only the CPU"):
        planner.run("standardize", gapped, nan_policy="raise", target=GPU)


@pytest.mark.parametrize(
    ("shape", "dtype", "reason"),
    [((2, 9, 11, 3), "u1", "is a batch"), ((9, 11), "i2", "in int16"), ((9, 11), "f2", "in float16")],
)
def test_only_the_cpu_takes_batches_int16_and_float16(shape, dtype, reason):
    planner, pixels = planner_with(), np.random.default_rng(0).integers(200, size=shape).astype(dtype)
    for op, *args in (("convolve", [[1, 2]]), ("gaussian_blur", 1), ("sobel_gradients",)):
        found, wanted = planner.run(op, pixels, *args), getattr(image, op)(pixels, *args)
        np.testing.assert_array_equal(list(found), list(wanted), strict=True)
        with pytest.raises(ValueError, match=reason):
            planner.run(op, pixels, *args, target=GPU)
    plan = planner.plan([Step("gaussian_blur", 1), Step("normalize"), Step("multiply", 2)], pixels)
    wanted = image.normalize(image.gaussian_blur(pixels, 1)) * 2
    np.testing.assert_allclose(plan(pixels), wanted, atol=1e-5, strict=True)
    assert planner.run("standardize", pixels).dtype == np.float32


def test_the_largest_array_limits_each_array_and_not_their_sum():
    assert planner_with(Simulated(largest=X.nbytes)).choose("matmul", X, X + 1).target is GPU


def test_a_remembered_decision_serves_only_calls_that_cost_the_same():
    planner = planner_with()
    dense, sparse = np.ones((9, 9)), np.pad([[1.0]], 4)
    for calls in [
        [
            ("gaussian_blur", X, 0),
            ("gaussian_blur", X, 9),
            ("gaussian_blur", X, [0, 9]),
            ("gaussian_blur", X, [0, 1]),
        ],
        [("convolve", X, kernel) for kernel in (dense, sparse, dense.tolist(), sparse.tolist())],
        [("gaussian_blur", X, np.array(sigma)) for sigma in ([1, 1], [9, 9])],
        [("add", X, X), ("add", X, X + 1), ("add", X, 1.0), ("add", X, np.float64(1))],
    ]:
        for call in calls * 2:
            assert planner.choose(*call) == Planner(planner.device()).choose(*call)
    before = planner.choose("matmul", X, X)
    for other in (fastops.use_threads(fastops.get_num_threads() + 1), fastops.use_tier("scalar")):
        with other:
            store_costs(device=5)
            assert (before.target, planner.choose("matmul", X, X).target) == (GPU, CPU)


def test_a_clear_win_for_the_cpu_also_serves_shapes_that_are_about_the_same():
    planner = planner_with()
    first = planner.choose("add", X[:500], X[:500])
    assert planner.choose("add", X[:501], X[:501]) is first
    assert planner.choose("add", X[:470], X[:470]).cpu_seconds < first.cpu_seconds
    with pytest.raises(ValueError, match="broadcast"):
        planner.choose("add", X[:500], X[:501])
    close = planner_with(device=1, transfer=1e-6, launch=1e-9)
    assert (
        close.choose("add", X[:500], X[:500]).cpu_seconds < close.choose("add", X[:501], X[:501]).cpu_seconds
    )


def test_an_array_given_twice_is_uploaded_once():
    planner = planner_with()
    assert "upload 0.210" in planner.choose("add", X, X).reason
    assert "upload 0.419" in planner.choose("add", X, X + 1).reason


def test_a_failed_device_is_left_alone_even_by_name():
    planner = planner_with()
    planner.device().fault, planner.device().fault_at = RuntimeError("lost"), "upload"
    with pytest.warns(RuntimeWarning, match="lost"):
        planner.run("add", X, 1, target="gpu")
    np.testing.assert_array_equal(planner.run("add", X, 1, target="gpu"), X + 1)
    assert planner.device().log == ["upload"]


def test_an_iterator_is_refused():
    with pytest.raises(TypeError, match="tuple or list"):
        Planner().run("transpose", X, reversed(range(2)))


def test_the_last_128_decisions_are_kept():
    planner = Planner()
    for op in ["add"] * 10 + ["divide"] * 127 + ["power"]:
        planner.run(op, X[0], 2)
    assert [one.op for one in planner.decisions] == ["divide"] * 127 + ["power"]


def test_results_are_the_same_from_either_side():
    planner, swapped = planner_with(), X[::-2, :40].astype(">f4")
    for op, args, kwargs in [
        ("subtract", (3, swapped), {}),
        ("convolve", (), {"image": swapped, "kernel": [[1, 2]], "mode": "Grid-Wrap"}),
        ("standardize", (swapped,), {"axis": -1}),
        (
            "conv2d",
            ([[[1, 2, 3]]], [[[[1, 1]]]], [5]),
            {"padding": "same", "activation": "ReLU6", "algorithm": "direct"},
        ),
    ]:
        right = planner.run(op, *args, target="cpu", **kwargs)
        out = np.zeros_like(right)
        assert planner.run(op, *args, target="GPU", out=out, **kwargs) is out
        np.testing.assert_allclose(out, right, atol=1e-5)
        assert planner.device().log[-2:] == [op, "download"]
    assert isinstance(planner.run("sobel_gradients", X, target="gpu"), image.Gradients)


@pytest.mark.parametrize("where", ["upload", "gaussian_blur", "download"])
def test_a_failure_costs_one_warning(where):
    planner = planner_with()
    backend, x = planner.device(), X.copy()
    backend.fault, backend.fault_at = OSError("fell off the bus"), where
    with pytest.warns(RuntimeWarning, match="Simulated Card failed.*fell off the bus") as caught:
        planner.run("gaussian_blur", x, 4, out=x)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(x, image.gaussian_blur(X, 4))
    backend.log.clear()
    planner.run("gaussian_blur", X, 4)
    assert (backend.log, [one.target for one in planner.decisions]) == ([], [GPU, CPU, CPU])
    assert "fell off the bus" in planner.decisions[-1].reason


def test_a_full_device_still_gets_smaller_work():
    planner = planner_with()
    planner.device().fault, planner.device().fault_at = MemoryError(), "gaussian_blur"
    with pytest.warns(RuntimeWarning, match="ran out of memory"):
        found = planner.run("gaussian_blur", X, 4)
    np.testing.assert_array_equal(found, image.gaussian_blur(X, 4))
    assert [planner.choose("gaussian_blur", x, 4).target for x in (X, X[:200])] == [CPU, GPU]


def test_a_result_of_the_wrong_shape_is_a_failure(monkeypatch):
    monkeypatch.setattr(Simulated, "download", lambda self, held: held.array[1:])
    with pytest.warns(RuntimeWarning, match=r"its result is float32 \(511, 512\)"):
        assert planner_with().run("add", X, 1, target=GPU).shape == X.shape


@pytest.mark.native
def test_info_gives_each_break_even_size_or_none(monkeypatch, capsys):
    sizes = planner_with(launch=1e-3, transfer=0.025, divide=1).break_even()
    monkeypatch.setattr("fastops.cli.info.available_backends", lambda: [Simulated()])
    assert main(["info"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.partition("Simulated Card: gpu")[2].splitlines()]
    assert ["divide", "none"] in rows
    assert ["add", f"{sizes['add']:,}"] in rows


def test_break_even_sizes():
    sizes = planner_with(launch=1e-3, transfer=0.025, divide=1).break_even()
    assert sizes["divide"] is None
    # Of the CPU's nanosecond for a value, the device spends 0.1 on it and 0.3 on moving 12 bytes.
    assert 1 < sizes["add"] / (1e-3 / 0.6e-9) < 1.7


@pytest.mark.native
def test_calibration_happens_once_is_stored_and_serves_layouts(monkeypatch, cache_dir):
    monkeypatch.setattr(_costs, "_BUDGET", 0.01)
    monkeypatch.setattr(_layouts, "_BUDGET", 0.01)

    def measures():
        planner = Planner(Simulated(lacks=["float64"]))
        was_calibrated = planner.calibrated
        assert planner.choose("add", X, X).device_seconds > 0
        assert was_calibrated == (not planner.device().log)
        return not was_calibrated

    assert [measures(), measures()] == [True, False]
    assert LayoutOptimizer().conversion_cost("NCHW", "NHWC", device="Simulated Card") > 0
    (path,) = cache_dir.glob("planner-*")
    stored = json.loads(path.read_text())
    del stored["data"]["device"]["upload"]
    path.write_text(json.dumps(stored))
    assert [measures(), measures()] == [True, False]


@pytest.mark.native
def test_calibrating_waits_for_the_device_shows_progress_and_forgives_a_failure(monkeypatch, clock):
    class Queued(Simulated):
        """Each operation takes a millisecond, which passes only when someone waits."""

        waiting = 0

        def execute(self, op, *arrays, **options):
            self.waiting += 1
            return super().execute(op, *arrays, **options)

        def synchronize(self):
            clock(1e-3 * self.waiting)
            self.waiting = 0

    monkeypatch.setattr(_costs, "_BYTES", _costs._BYTES[:1])
    monkeypatch.setattr(_costs, "_BUDGET", 0.01)
    monkeypatch.setattr(_layouts, "_BUDGET", 0.01)
    planner, shares = Planner(Queued()), []
    planner.device().fault, planner.device().fault_at = RuntimeError("lost"), "upload"
    with pytest.warns(RuntimeWarning, match="lost"):
        planner.run("add", X, 1, target="gpu")
    planner.calibrate(lambda done, _: shares.append(done))
    assert "launch 1.000" in planner.choose("add", X[0], 1).reason
    assert (shares[0], shares[-1]) == (0, pytest.approx(1))


def test_a_failure_during_calibration_costs_one_warning():
    planner = Planner(Simulated())
    planner.device().fault, planner.device().fault_at = RuntimeError("no compiler"), "add"
    with pytest.warns(RuntimeWarning, match="no compiler"):
        assert planner.run("add", X, 1)[0, 0] == X[0, 0] + 1
    assert "no compiler" in planner.choose("divide", X, X).reason


@pytest.mark.parametrize("target", [None, "gpu"])
@pytest.mark.parametrize(
    ("call", "kwargs", "error", "message"),
    [
        (("blur", X), {}, ValueError, "op is 'blur', not one of add"),
        ((["add"], X), {}, ValueError, "op is"),
        (("add", X), {}, TypeError, "add: missing a required argument: 'b'"),
        (("add", X, X[:3]), {}, ValueError, "do not broadcast"),
        (("add", X, X), {"out": X[:3]}, ValueError, "out has shape"),
        (("matmul", X, X.astype(float)), {}, TypeError, "b has dtype float64"),
        (("transpose", X, (0, 0)), {}, ValueError, r"axes is \(0, 0\)"),
        (("gaussian_blur", X, -1), {}, ValueError, "sigma must be"),
        (("convolve", X, [[1]]), {"mode": "edge"}, ValueError, "mode is 'edge'"),
        (("conv2d", X[None], X[None, None]), {"strides": 2}, TypeError, "conv2d: .* 'strides'"),
    ],
)
def test_bad_calls_are_errors_and_not_failures_of_the_device(call, kwargs, error, message, target):
    planner = planner_with()
    with pytest.raises(error, match=message):
        planner.run(*call, target=target, **kwargs)
    assert planner.device().log == []


def test_a_backend_must_have_the_protocol():
    for wrong in ("opencl", Simulated):
        with pytest.raises(TypeError, match="backend must be"):
            Planner(wrong)
