"""Small models, written in ONNX's text syntax."""

import numpy as np

from fastops.onnx import InferenceSession
from fastops.onnx._graph import Tensor
from fastops.onnx._reading import read


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def parsed(signature, body, opset=17, **weights):
    """Python's floats become float32, and its integers int64."""
    from onnx import numpy_helper, parser

    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {signature} {{ {body} }}')
    for name, value in weights.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def session_of(*arguments, **weights):
    return InferenceSession(parsed(*arguments, **weights).SerializeToString())


def graph_of(model):
    return read(model.SerializeToString()).graph


def tensors_of(feed):
    return {name: Tensor(one.shape, one.dtype) for name, one in feed.items()}


def assert_as_reference(model, feed):
    """The onnx package's evaluator runs one node at a time in NumPy."""
    from onnx.reference import ReferenceEvaluator

    found = InferenceSession(model.SerializeToString()).run(None, feed)
    for one, right in zip(found, ReferenceEvaluator(model).run(None, feed), strict=True):
        np.testing.assert_allclose(one, right, rtol=0, atol=2e-5 * np.abs(right).max())
        assert one.shape == right.shape


def assert_as_onnx_runtime(model, *feeds):
    """Returns the session, after it has run on each feed."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    ours = InferenceSession(model.SerializeToString())
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for feed in feeds:
        for found, right in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            assert type(found) is type(right)
            for a, b in zip(found, right, strict=True) if isinstance(right, list) else [(found, right)]:
                np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5, strict=True)
    return ours
