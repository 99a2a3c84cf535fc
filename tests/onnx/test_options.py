"""ONNX Runtime's own options are honoured or refused wherever they change the results."""

import pickle

import numpy as np
import pytest

from fastops.onnx import InferenceSession
from tests.onnx.models import parsed

pytestmark = pytest.mark.peer
FEED = {"x": np.ones((1, 2), np.float32)}
OTHER = np.float32([10, 20])


@pytest.fixture
def runtime():
    import onnxruntime

    return onnxruntime


@pytest.fixture
def options(runtime):
    return runtime.SessionOptions()


def model(inputs="float[n,2] x"):
    return parsed(f"({inputs}) => (float[n,2] y)", "a = Mul(x, w)  y = Add(a, b)", w=[1.0, 2], b=[0.5, 0.5])


def result(source, options):
    return InferenceSession(source, options).run(None, FEED)[0].tolist()


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
@pytest.mark.parametrize("inputs", ["float[n,2] x", "float[n,2] x, float[2] w"])
def test_an_added_initializer_replaces_the_weight(runtime, options, level, inputs):
    source, value = model(inputs).SerializeToString(), runtime.OrtValue.ortvalue_from_numpy(OTHER)
    options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    assert result(source, options) == [[1.5, 2.5]]
    options.add_initializer("w", value)
    assert result(source, options) == [[10.5, 20.5]]
    assert runtime.InferenceSession(source, options).run(None, FEED)[0].tolist() == [[10.5, 20.5]]


@pytest.mark.parametrize("array", [np.float32([1, 2, 3]), np.int32([1, 2])])
def test_an_initializer_that_does_not_fit_is_refused(runtime, options, array):
    value = runtime.OrtValue.ortvalue_from_numpy(array)
    options.add_initializer("w", value)
    with pytest.raises(ValueError, match=r"sess_options.*initializer"):
        InferenceSession(model().SerializeToString(), options)


@pytest.mark.parametrize("as_files", [False, True])
def test_external_initializers_are_refused(runtime, options, tmp_path, as_files):
    import onnx

    path, value = tmp_path / "model.onnx", runtime.OrtValue.ortvalue_from_numpy(OTHER)
    onnx.save(model(), path, save_as_external_data=True, location="weights", size_threshold=0)
    assert result(path, options) == [[1.5, 2.5]]
    contents = np.zeros(16, np.uint8)
    if as_files:
        options.add_external_initializers_from_files_in_memory(["weights"], [contents], [16])
    else:
        options.add_external_initializers(["w"], [value])
    with pytest.raises(ValueError, match=r"sess_options holds .* external initializers"):
        InferenceSession(path, options)


@pytest.mark.parametrize(("how", "key"), [("name", "n"), ("denotation", "DATA_BATCH")])
def test_a_free_dimension_can_be_fixed(options, how, key):
    proto = model()
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    assert InferenceSession(proto.SerializeToString(), options).get_inputs()[0].shape == ["n", 2]
    getattr(options, f"add_free_dimension_override_by_{how}")(key, 3)
    session = InferenceSession(proto.SerializeToString(), options)
    assert session.get_inputs()[0].shape == [3, 2]
    with pytest.raises(ValueError, match=r"the model takes \(3, 2\)"):
        session.run(None, FEED)


def test_flushing_denormal_numbers_is_refused(options):
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(ValueError, match="set_denormal_as_zero"):
        InferenceSession(model().SerializeToString(), options)


def test_reading_the_options_leaves_them_and_their_files_alone(options, tmp_path, capfd):
    folder = tmp_path / "files"
    folder.mkdir()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimized.onnx"), 0
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    assert result(model().SerializeToString(), options) == [[1.5, 2.5]]
    assert (options.enable_profiling, options.log_severity_level) == (True, 0)
    assert options.optimized_model_filepath == str(folder / "optimized.onnx")
    assert (list(folder.iterdir()), capfd.readouterr().err) == ([], "")


def test_a_pickle_keeps_what_the_options_override(runtime, options):
    options.add_initializer("w", value := runtime.OrtValue.ortvalue_from_numpy(OTHER))
    options.add_free_dimension_override_by_name("n", 1)
    session = pickle.loads(pickle.dumps(InferenceSession(model().SerializeToString(), options)))
    assert (session.get_inputs()[0].shape, value.shape()) == ([1, 2], [2])
    assert session.run(None, FEED)[0].tolist() == [[10.5, 20.5]]


def test_run_options_that_change_the_run_are_refused(runtime, tmp_path):
    session, options = InferenceSession(model().SerializeToString()), runtime.RunOptions()
    assert session.run(None, FEED, options)[0].tolist() == [[1.5, 2.5]]
    options.terminate = True
    with pytest.raises(RuntimeError, match="terminate"):
        session.run(None, FEED, options)
    options.terminate, path = False, str(tmp_path / "lora.onnx_adapter")
    stored, adapter = runtime.AdapterFormat(), runtime.LoraAdapter()
    stored.set_parameters({"w": runtime.OrtValue.ortvalue_from_numpy(OTHER)})
    stored.export_adapter(path)
    adapter.Load(path)
    options.add_active_adapter(adapter)
    with pytest.raises(ValueError, match=r"run_options holds .* an adapter"):
        session.run(None, FEED, options)
