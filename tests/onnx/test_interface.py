"""`import fastops.onnx as ort`. Where a test takes `ort`, it also runs on ONNX Runtime, as the reference."""

import copy
import inspect
import pickle
import queue
import sys
from importlib import import_module

import numpy as np
import pytest

import fastops.onnx as ours
from fastops import accelerate
from tests.onnx.models import parsed

pytestmark = pytest.mark.peer
ADDED = {"explain", "profile", "precision"}
X = np.float32([[1, 2]])


@pytest.fixture(params=["fastops.onnx", "onnxruntime"])
def ort(request):
    return import_module(request.param)


def model(inputs="float[n,2] x"):
    signature = f"({inputs}) => (float[n,2] y, float[n,2] a)"
    return parsed(signature, "a = Mul(x, w)  y = Add(a, b)", w=[1.0, 2], b=[0.5, 0.5])


def load(ort, proto=None, options=None):
    return ort.InferenceSession((proto or model()).SerializeToString(), options, enable_fallback=False)


def result(session, **feed):
    return session.run(["y"], {"x": X, **feed})[0].tolist()


def test_names_and_defaults_are_onnx_runtimes():
    import onnxruntime

    for name in set(ours.__all__) - {"ModelError", "NodeTime", "Profile"}:
        one, theirs = getattr(ours, name), getattr(onnxruntime, name)
        if hasattr(one, "__members__"):
            assert one.__members__ == {key: int(value) for key, value in theirs.__members__.items()}
        elif name.endswith("Options"):
            for key, value in vars(one()).items():
                if not key.startswith("_") and key not in ADDED:
                    default = getattr(theirs(), key)
                    assert value == getattr(default, "value", default), key
        if inspect.isclass(one):
            assert {key for key in vars(one) if key[0] != "_"} - ADDED <= set(dir(theirs))


def test_what_programs_do_around_a_session(ort):
    ort.disable_telemetry_events()
    assert "CPUExecutionProvider" in ort.get_available_providers()
    assert (ort.get_device(), ort.get_version_string()) == ("CPU", ort.__version__)
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode, options.inter_op_num_threads = ort.ExecutionMode.ORT_SEQUENTIAL, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run_options.add_run_config_entry("disable_synchronize_execution_providers", "0")
    with pytest.raises(RuntimeError):
        options.get_session_config_entry("absent")
    session = load(ort, options=options)
    session.set_providers(["CPUExecutionProvider"])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert (session.get_session_options().inter_op_num_threads, session.end_profiling()) == (1, "")
    assert session.run(None, {"x": X}, run_options)[0].tolist() == [[1.5, 4.5]]
    run_options.terminate = True
    with pytest.raises(Exception, match="terminate"):
        session.run(None, {"x": X}, run_options)


def test_in_onnx_runtimes_place_among_the_modules(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", ours)
    with accelerate("onnxruntime"):
        assert load(ours).run(["a"], {"x": X}, ours.RunOptions())[0].tolist() == [[1, 4]]


def test_metadata(ort):
    proto = model()
    assert load(ort, proto).get_modelmeta().version == 2**63 - 1
    proto.producer_name, proto.domain, proto.doc_string, proto.model_version = "p", "d", "text", 3
    proto.graph.doc_string = "more"
    proto.metadata_props.add(key="character", value="a\né")
    session = load(ort, proto)
    session.get_modelmeta().custom_metadata_map.clear()
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.description, meta.version) == ("p", "d", "text", 3)
    assert (meta.graph_name, meta.graph_description) == ("g", "more")
    assert meta.custom_metadata_map == {"character": "a\né"}


@pytest.mark.parametrize("values", [[1, 0], [2, 0], [0.5, 0.0], [True, False]])
def test_numbers_for_a_bool_input(ort, values):
    session = load(ort, parsed("(bool[2] x) => (bool[2] y)", "y = Not(x)"))
    assert session.run(None, {"x": values})[0].tolist() == [False, True]


def test_a_sound_feed_does_not_vouch_for_the_next():
    session = load(ours)
    for _ in range(2):
        assert result(session) == result(session, x=X.astype(">f4")) == result(session) == [[1.5, 4.5]]
        for feed in (
            {"x": X.T},
            {"x": X.astype("f8")},
            {"x": np.ma.masked_equal(X, 1)},
            {"x": X, "z": 1},
            {},
        ):
            with pytest.raises((ValueError, TypeError), match="input_feed"):
                session.run(None, feed)


def test_an_initializer_among_the_inputs_can_be_fed(ort):
    proto = model("float[n,2] x, float[k] w, float[2] b")
    session = load(ort, proto)
    assert [one.name for one in session.get_inputs()] == ["x"]
    found = sorted((one.name, one.type, one.shape) for one in session.get_overridable_initializers())
    assert found == [("b", "tensor(float)", [2]), ("w", "tensor(float)", ["k"])]
    for _ in range(2):
        assert result(session) == [[1.5, 4.5]]
        assert result(session, w=np.float32([10])) == [[10.5, 20.5]]
        assert result(session, w=np.float32([3, 4]), b=np.float32([0, 1])) == [[3, 9]]
    proto.ir_version = 3
    assert load(ort, proto).get_overridable_initializers() == []


def test_options_override_weights_and_lengths(ort):
    proto, options, weight = model(), ort.SessionOptions(), np.float32([10, 20])
    options.add_initializer("w", value := ort.OrtValue.ortvalue_from_numpy(weight))
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options.add_free_dimension_override_by_denotation("data_batch", 1)
    session = load(ort, proto, options)
    assert (session.get_inputs()[0].shape, result(session), value.shape()) == ([1, 2], [[10.5, 40.5]], [2])
    options.add_free_dimension_override_by_name("n", 3)
    with pytest.raises(Exception, match=r"(?i)conflicting|fixes axis 0 of the input 'x'"):
        load(ort, proto, options)


def test_a_constant_node_can_be_overridden(ort):
    proto = parsed("(float[1,2] x) => (float[1,2] y)", "w = Constant<value=float[2]{1,2}>()  y = Mul(x, w)")
    options = ort.SessionOptions()
    options.add_initializer("w", value := ort.OrtValue.ortvalue_from_numpy(np.float32([10, 20])))
    assert result(load(ort, proto, options)) == result(load(ours, proto, options)) == [[10, 40]]
    assert value.is_tensor()


def test_external_weights_from_memory(ort, tmp_path):
    import onnx

    onnx.save(model(), tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()
    options = ort.SessionOptions()
    values = [ort.OrtValue.ortvalue_from_numpy(one) for one in np.float32([[3, 4], [0, 1]])]
    options.add_external_initializers(["w", "b"], values)
    assert result(ort.InferenceSession(tmp_path / "m.onnx", options)) == [[3, 9]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda one: one.add_session_config_entry("session.set_denormal_as_zero", "1"), "denormal"),
        (lambda one: one.add_session_config_entry("session.gqa_value_layout", "BNHS"), "layout"),
        (lambda one: one.add_initializer("w", np.float32([1])), r"'w' as a tensor\(float\) of shape \(1,\)"),
        (lambda one: one.add_initializer("w", np.zeros(2, "M8[s]")), "'w' with dtype"),
        (lambda one: one.add_external_initializers(["w"], []), "names has 1 items"),
        (lambda one: one.add_external_initializers_from_files_in_memory([], [], []), "add_initializer"),
        (lambda one: one.add_free_dimension_override_by_name("n", -1), "length is -1"),
        (lambda one: ours.RunOptions().add_active_adapter(None), "no adapters"),
    ],
)
def test_what_cannot_be_honoured_is_refused(change, message):
    options = ours.SessionOptions()
    with pytest.raises(ValueError, match=message):
        change(options) or load(ours, options=options)


def test_set_seed_repeats_the_draws_of_later_sessions(monkeypatch):
    monkeypatch.setattr("fastops.onnx._operators.random_numbers._default_seed", None)
    proto = parsed("(float[1,2] x) => (y, z)", "y = RandomNormalLike(x)  z = RandomNormalLike(x)")

    def draws(seed):
        ours.set_seed(seed)
        session = load(ours, proto)
        return np.ravel([session.run(None, {"x": X}) for _ in range(2)]).tolist()

    assert draws(-1) == draws(-1) != draws(1)
    assert len(set(draws(0))) == 8


def test_values(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([1, 2], "tensor(float)", 1)
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (array.ctypes.data, 8)
    value.update_inplace(2 * X)
    assert array.tolist() == np.from_dlpack(value).tolist() == [[2, 4]]
    session = load(ort)
    assert result(session, x=value) == [[2.5, 8.5]]
    outputs = session.run_with_ort_values(None, {"x": value})
    assert [one.numpy().tolist() for one in outputs] == [[[2.5, 8.5]], [[2, 8]]]
    assert ort.OrtValue.ortvalue_from_shape_and_type([], 7).data_type() == "tensor(int64)"


def test_binding(ort):
    session, given, target = load(ort), X.copy(), np.zeros((1, 2), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, given.shape, given.ctypes.data)
    binding.bind_output("a")
    binding.bind_output("y", "cpu", 0, np.float32, target.shape, target.ctypes.data)
    session.run_with_iobinding(binding)
    assert [one.tolist() for one in binding.copy_outputs_to_cpu()] == [[[1, 4]], [[1.5, 4.5]]]
    given *= 2
    session.run_with_iobinding(binding)
    assert target.tolist() == binding.get_outputs()[1].numpy().tolist() == [[2.5, 8.5]]
    binding.clear_binding_inputs()
    binding.clear_binding_outputs()
    binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(X))
    binding.bind_ortvalue_output("a", ort.OrtValue.ortvalue_from_numpy(target))
    session.run_with_iobinding(binding)
    assert target.tolist() == [[1, 4]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: one.bind_cpu_input("z", X), "name is 'z', but the model's inputs"),
        (lambda one: one.bind_output("x"), "name is 'x', but the model's outputs"),
        (lambda one: one.bind_output("y", "cuda"), "device_type is 'cuda'"),
        (lambda one: one.bind_output("y", buffer_ptr=8), "needs element_type and shape"),
        (lambda one: one.bind_input("x", "cpu", 0, np.float32, [1, 2], 0), "buffer_ptr is 0"),
        (lambda one: one.bind_input("x", "cpu", 0, object, [1, 2], 8), "element_type must be"),
        (lambda one: one.bind_input("x", "cpu", 0, 1, [-1], 8), r"shape\[0\] is -1"),
        (lambda one: one.bind_ortvalue_output("y", [0]), "must be an OrtValue"),
        (lambda one: one.bind_output("y") or one.get_outputs(), "no value until"),
        (lambda one: one._session.run_with_iobinding(one), "has no outputs"),
        (lambda one: load(ours).run_with_iobinding(one), "another session"),
        (lambda one: ours.OrtValue.ortvalue_from_numpy(X.copy()).update_inplace([1]), "data has 1 values"),
    ],
)
def test_a_wrong_binding(call, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        call(load(ours).io_binding())


def test_an_output_that_does_not_fit_writes_nothing():
    session, target = load(ours), np.zeros((1, 2), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_output("y", ours.OrtValue.ortvalue_from_numpy(target))
    binding.bind_ortvalue_output("a", ours.OrtValue.ortvalue_from_shape_and_type([1], np.float32))
    with pytest.raises(ValueError, match=r"'a' is float32 of shape \(1, 2\), but it is bound to"):
        session.run_with_iobinding(binding)
    assert not target.any()


def test_run_async():
    session, answers = load(ours), queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *answer: answers.put(answer), "mine")
    (output,), data, error = answers.get(timeout=60)
    assert (output.tolist(), data, error) == ([[1.5, 4.5]], "mine", "")
    session.run_async(None, {"x": X}, lambda *answer: answers.put(answer), 1, ours.RunOptions(terminate=True))
    outputs, _, error = answers.get(timeout=60)
    assert (outputs, "terminate" in error) == ([], True)
    with pytest.raises(ValueError, match="lacks 'x'"):
        session.run_async(None, {}, print, None)


@pytest.mark.parametrize("external", [False, True])
def test_pickling(tmp_path, monkeypatch, external):
    import onnx

    monkeypatch.chdir(tmp_path)
    onnx.save(model(), "m.onnx", save_as_external_data=external, size_threshold=0)
    options = ours.SessionOptions(1)
    options.add_initializer("b", bias := np.float32([0, 1]))
    session = ours.InferenceSession("m.onnx", options)
    session.note, bias[0] = "kept", 99
    monkeypatch.chdir(tmp_path.parent)
    pickled = pickle.dumps(session)
    for other in (pickle.loads(pickled), copy.deepcopy(session)):
        assert (result(other), other.note, other._threads) == ([[1, 5]], "kept", 1)
    (tmp_path / "m.onnx").write_bytes(b"other")
    with pytest.raises(OSError, match="has changed or gone"):
        pickle.loads(pickled) if external else pickle.dumps(session)
    assert external or result(pickle.loads(pickled)) == [[1, 5]]
