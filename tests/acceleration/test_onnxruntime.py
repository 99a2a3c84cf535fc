"""ONNX Runtime's sessions under `fastops.accelerate`."""

import gc

import numpy as np
import pytest

import fastops
from fastops._acceleration import onnx_sessions
from fastops.onnx import InferenceSession
from tests.onnx.models import parsed
from tests.processes import python

pytestmark = pytest.mark.peer
FEED = {"x": np.float32([[1, 2]])}
LOAD, RUN = "onnxruntime.InferenceSession (m.onnx)", "onnxruntime.InferenceSession.run (m.onnx)"


@pytest.fixture
def runtime():
    import onnxruntime

    before = dict(vars(onnxruntime.InferenceSession))
    yield onnxruntime
    assert vars(onnxruntime.InferenceSession) == before


@pytest.fixture
def acceleration(runtime):
    with fastops.accelerate("onnxruntime") as made:
        yield made


@pytest.fixture
def path(tmp_path):
    model = parsed("(float[n,2] x) => (float[n,2] y)", "y = Mul(x, w)", w=[3.0, 4])
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "m.onnx"


def result(session):
    return session.run(None, FEED)[0].tolist()


def outcome(acceleration, name=RUN):
    calls = acceleration.report().functions[name]
    return calls.ran, calls.handed_back


@pytest.mark.native
def test_a_later_import_follows(path):
    python(f"""
import fastops
acceleration = fastops.accelerate()
from onnxruntime import InferenceSession
assert InferenceSession({str(path)!r}).run(None, {{"x": [[1, 2]]}})[0].tolist() == [[3, 8]]
assert acceleration.report().functions[{RUN!r}].ran == 1
""")


def test_sessions_and_subclasses_run_here_until_the_end(runtime, path):
    class Derived(runtime.InferenceSession):
        __hash__ = None

    earlier = runtime.InferenceSession(path)
    with fastops.accelerate() as acceleration:
        options = runtime.SessionOptions()
        options.add_initializer("w", weight := runtime.OrtValue.ortvalue_from_numpy(np.float32([5, 6])))
        first = runtime.InferenceSession(path_or_bytes=path, providers=runtime.get_available_providers()[-2:])
        second = Derived(str(path), options)
        assert [result(one) for one in (first, second, earlier)] == [[[3, 8]], [[5, 12]], [[3, 8]]]
        assert second.run(input_feed=FEED, output_names=["y"], run_options=runtime.RunOptions())[0].any()
    assert (result(first), weight.shape()) == ([[3, 8]], [2])
    assert list(acceleration.report().functions) == [LOAD, RUN.replace("m.onnx", "an earlier session"), RUN]
    assert (outcome(acceleration, LOAD), outcome(acceleration)) == ((2, {}), (3, {}))


def test_a_refused_model_stays(runtime, acceleration, path):
    model = parsed("(float[1,2] x) => (float[1,2] y)", "y = ai.onnx.ml.Binarizer<threshold=1.5>(x)")
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    path.write_bytes(model.SerializeToString())
    assert result(runtime.InferenceSession(path)) == [[0, 1]]
    for name in (LOAD, RUN):
        ran, (why,) = outcome(acceleration, name)
        assert (ran, why.startswith("ModelError"), "Binarizer" in why) == (0, True, True)


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("provider", ["CANNExecutionProvider", ("CANNExecutionProvider", {})])
def test_another_provider_stays(runtime, acceleration, path, provider):
    assert result(runtime.InferenceSession(path, providers=[provider, "CPUExecutionProvider"])) == [[3, 8]]
    assert outcome(acceleration) == (0, {"it asks for CANNExecutionProvider": 1})


@pytest.mark.parametrize("seed", ["", "attribute", "set_seed"])
def test_seeded_draws_stay(runtime, acceleration, path, monkeypatch, seed):
    monkeypatch.setattr(onnx_sessions, "_seeded", False)
    draw = f"z = RandomNormalLike{'<seed=1.0>' * (seed == 'attribute')}(x)"
    branches = (
        f"then_branch = a () => (float[1,2] z) {{ {draw} }}, else_branch = b () => (w) {{ w = Neg(x) }}"
    )
    model = parsed("(float[1,2] x) => (float[1,2] y)", f"y = If(yes) <{branches}>", yes=True)
    path.write_bytes(model.SerializeToString())
    if seed == "set_seed":
        runtime.set_seed(3)
    found = result(runtime.InferenceSession(path))
    acceleration.undo()
    assert outcome(acceleration)[0] == (not seed)
    assert (found == result(runtime.InferenceSession(path))) == bool(seed)


def test_a_profiled_session_stays(runtime, acceleration, path):
    options = runtime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path)
    result(runtime.InferenceSession(path, options))
    assert outcome(acceleration) == (0, {"it asks for ONNX Runtime's profile": 1})


def test_a_model_that_fails_at_its_first_run_stays(runtime, acceleration, path, monkeypatch):
    tries = []

    def failing(*arguments):
        tries.append(arguments)
        raise ValueError("too long")

    session = runtime.InferenceSession(path)
    path.unlink()
    monkeypatch.setattr(InferenceSession, "run", failing)
    assert result(session) == result(session) == [[3, 8]]
    assert (len(tries), outcome(acceleration)) == (1, (0, {"ValueError: too long": 2}))


def test_a_wrong_call_raises_onnx_runtimes_error_and_costs_nothing(runtime, acceleration, path):
    session = runtime.InferenceSession(path)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        session.run(None, {"x": np.ones((1, 3), np.float32)})
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        runtime.InferenceSession(b"no model")
    assert result(session) == [[3, 8]]
    assert outcome(acceleration)[0] == 1


def test_a_bound_run_is_reported(runtime, acceleration, path):
    session = runtime.InferenceSession(path)
    binding = session.io_binding()
    binding.bind_cpu_input("x", FEED["x"])
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == [[3, 8]]
    name = RUN.replace(".run", ".run_with_iobinding")
    assert outcome(acceleration, name) == (0, {"only `run` is accelerated": 1})


def test_our_copy_goes_with_the_session(runtime, acceleration, path):
    result(runtime.InferenceSession(path))
    gc.collect()
    assert not onnx_sessions._twins
