"""Models of one node, and their comparison with ONNX Runtime."""

import numpy as np

from fastops.onnx import InferenceSession


def node_model(op, *inputs, opset=21, outputs=1, fed=1, **attributes):
    """Return a serialized model and its feed, which is the first `fed` inputs. None leaves an input out.

    `outputs` is their number, or for each place whether it is there.
    """
    from onnx import helper, numpy_helper

    domain, _, name = op.rpartition(".")
    names = ["" if one is None else f"x{place}" for place, one in enumerate(inputs)]
    given = [(label, np.asarray(one)) for label, one in zip(names, inputs, strict=True) if label]
    places = [True] * outputs if isinstance(outputs, int) else outputs
    results = [f"y{place}" if there else "" for place, there in enumerate(places)]
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **attributes)],
        name,
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for k, x in given[:fed]
        ],
        [helper.make_empty_tensor_value_info(one) for one in results if one],
        [numpy_helper.from_array(one, label) for label, one in given[fed:]],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return model.SerializeToString(), dict(given[:fed])


def run_node(*arguments, **options):
    model, feed = node_model(*arguments, **options)
    return InferenceSession(model).run(None, feed)


def assert_as_onnxruntime(model, feed, tolerance=2e-5):
    """The second run shows that no state is left over from the first."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    wanted, session = onnxruntime.InferenceSession(model, options).run(None, feed), InferenceSession(model)
    for _ in range(2):
        for found, right in zip(session.run(None, feed), wanted, strict=True):
            scale = np.abs(right[np.isfinite(right)]).max(initial=1)
            np.testing.assert_allclose(found, right, rtol=0, atol=tolerance * scale)
            assert (found.shape, found.dtype) == (right.shape, right.dtype)


def compare_node(*arguments, **options):
    assert_as_onnxruntime(*node_model(*arguments, **options))
