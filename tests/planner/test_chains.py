import numpy as np
import pytest

from fastops import image
from fastops.planner import ExecutionTarget, Planner, Step
from tests.planner.simulated import Simulated, store_costs

CPU, GPU = ExecutionTarget.CPU, ExecutionTarget.GPU
X = np.random.default_rng(0).random((512, 512), np.float32)


def targets(plan):
    return [one.target for one in plan.placements]


def test_a_chain_pays_where_no_step_does(capsys):
    store_costs()
    backend, other = Simulated(), X + 1
    planner, steps = Planner(backend), [Step("add", other), Step("multiply", 2.0), Step("divide", b=other)]
    assert [targets(planner.plan([step], X)) for step in steps] == [[CPU]] * 3
    plan, right = planner.plan(steps, X), (X + other) * 2 / other
    assert targets(plan) == [GPU] * 3
    other[...] = 0
    np.testing.assert_array_equal(plan(X), right)
    backend.log.clear()
    np.testing.assert_array_equal(plan(X), right)
    assert backend.log == ["upload", "add", "upload", "multiply", "divide", "download"]
    lines = plan.explain().splitlines()
    assert capsys.readouterr().out.splitlines() == lines
    assert " ".join(lines[1].split()) == "0 add 512x512 float32 device 0.262 0.036 upload first, 0.210 ms"
    assert lines[-2].endswith("download, 0.210 ms")
    assert lines[-1] == "total 0.528 ms; on the CPU alone 0.786 ms"


def test_a_plan_owns_every_argument():
    kernel, sigma, scale = [[1.0, 0], [0, 0]], np.ones(2), np.array(2, "f")
    steps = [Step("convolve", kernel), Step("gaussian_blur", sigma), Step("multiply", scale)]
    plan = Planner().plan([*steps, Step("add", memoryview(scale))], X)
    before = plan(X)
    kernel[0][0] = sigma[0] = scale[...] = 3
    np.testing.assert_array_equal(plan(X), before)


def test_a_resident_input_is_uploaded_once():
    store_costs(transfer=0.15)
    planner = Planner(Simulated())
    kept = planner.keep(X)
    plan = planner.plan([Step("normalize")], kept)
    assert (targets(plan), targets(planner.plan([Step("normalize")], X))) == ([GPU], [CPU])
    np.testing.assert_array_equal([plan(kept), plan(kept)], [plan(X)] * 2)
    assert planner.device().log == ["upload", *["normalize", "download"] * 2]


@pytest.mark.parametrize(("rate", "middle"), [(2, GPU), (4, CPU)])
def test_a_slow_step_stays_on_the_device_unless_leaving_is_cheaper(rate, middle):
    store_costs(normalize=rate)
    plan = Planner(Simulated()).plan(
        [Step("gaussian_blur", 3), Step("normalize"), Step("sobel_gradients")], X
    )
    assert targets(plan) == [GPU, middle, GPU]
    right = image.sobel_gradients(image.normalize(image.gaussian_blur(X, 3)))
    np.testing.assert_array_equal(plan(X).magnitude, right.magnitude)


def test_a_step_that_the_device_lacks_goes_to_the_cpu():
    store_costs()
    steps = [Step("gaussian_blur", 3), Step("transpose", np.array([1, 0])), Step("matmul", X)]
    plan = Planner(Simulated(lacks=["transpose"])).plan(steps, X)
    assert targets(plan) == [GPU, CPU, GPU]
    assert "download first, 0.210 ms; Simulated Card does not support transpose" in plan.explain()
    assert "there is no backend" in Planner().plan(steps, X).explain()
    np.testing.assert_array_equal(plan(X), Planner().plan(steps, X)(X))


def test_the_arrays_of_all_steps_must_fit_together():
    store_costs()
    planner = Planner(Simulated(memory=3.5 * X.nbytes))
    assert targets(planner.plan([Step("matmul", X)], X)) == [GPU]
    assert targets(planner.plan([Step("matmul", X), Step("matmul", X + 1)], X)) == [CPU, CPU]


def test_another_input_is_placed_anew():
    store_costs()
    backend = Simulated()
    plan = Planner(backend).plan([Step("gaussian_blur", 3)], X)
    tiny = (X[:4, :4] * 255).astype(np.uint8)
    np.testing.assert_array_equal(plan(tiny), image.gaussian_blur(tiny, 3))
    assert (targets(plan), backend.log) == ([GPU], [])


@pytest.mark.parametrize("where", ["upload", "convolve", "download"])
def test_a_failure_in_the_middle_costs_one_warning(where):
    store_costs()
    backend, steps = Simulated(), [Step("gaussian_blur", 3), Step("convolve", np.eye(5)), Step("standardize")]
    plan, right = (planner := Planner(backend)).plan(steps, X), Planner().plan(steps, X)(X)
    backend.fault, backend.fault_at = RuntimeError("lost"), where
    with pytest.warns(RuntimeWarning, match="lost") as caught:
        found = plan(X)
    np.testing.assert_array_equal([found, plan(X)], [right, right])
    assert (len(caught), targets(plan)) == (1, [CPU] * 3)
    assert "lost" in planner.decisions[-1].reason


@pytest.mark.parametrize(
    ("steps", "error", "message"),
    [
        (lambda: [], ValueError, "steps is empty"),
        (lambda: Step("normalize"), TypeError, "steps must be"),
        (lambda: ["normalize"], TypeError, r"steps\[0\] must be a Step"),
        (lambda: [Step("blur")], ValueError, "op is 'blur'"),
        (lambda: [Step("add", 1, out=X)], TypeError, "no out"),
        (lambda: [Step("sobel_gradients"), Step("normalize")], ValueError, "must be the last"),
        (lambda: [Step("equal", 1), Step("normalize")], TypeError, r"(?s)dtype bool.*steps\[1\]"),
    ],
)
def test_errors(steps, error, message):
    with pytest.raises(error, match=message):
        Planner().plan(steps(), X)
