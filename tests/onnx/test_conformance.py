"""The onnx package's own node tests, through fastops.onnx.backend."""

import runpy
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from fastops.onnx._graph import DTYPES
from fastops.onnx._operators import OPERATORS

LISTED = {"Constant", *(name for name, one in OPERATORS.items() if not one.internal)}
UNPROVEN = {name for name, one in OPERATORS.items() if one.random or one.signature}  # tested elsewhere
# It counts what hangs over the end as padding, unlike ONNX's other cases, ONNX Runtime and PyTorch.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def cases():
    """All that consist of listed operators."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):  # making the cases overflows on purpose
        every = load_model_tests(kind="node")
    every = [one for one in every if one.name != DISPUTED and "bernoulli" not in one.name]  # which is random
    return [
        one for one in every if all(n.op_type in LISTED and not n.domain for n in nodes_in(one.model.graph))
    ]


# ONNX has no case of their own for these.
IN_TEST_FLOW = {"SequenceAt", "SequenceEmpty", "SequenceErase", "SequenceLength", "ConcatFromSequence"}


def nodes_in(graph):
    """With those of its subgraphs."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def tensor_type(kind):
    """That of a tensor, or of those in a sequence or an optional."""
    while (field := kind.WhichOneof("value")) in ("sequence_type", "optional_type"):
        kind = getattr(kind, field).elem_type
    return kind.tensor_type


def rule_against(case):
    """Why the case is beyond the documented limits, if it is. This asks nothing of the runtime."""
    import onnx

    graph = onnx.shape_inference.infer_shapes(case.model).graph
    values = {one.name: tensor_type(one.type) for one in (*graph.value_info, *graph.output, *graph.input)}
    types = {name: one.elem_type for name, one in values.items()}
    types |= {one.name: one.data_type for one in graph.initializer}
    supported = {onnx.helper.np_dtype_to_tensor_dtype(dtype) for dtype in DTYPES.values()}
    if not supported.issuperset(types.values()):
        return "a dtype that no operator takes"
    opset = next(one.version for one in case.model.opset_import if not one.domain)
    feed = dict(zip((one.name for one in graph.input), case.data_sets[0][0], strict=False))
    for node in graph.node:
        op, attributes = node.op_type, {one.name: one for one in node.attribute}
        if op == "Constant":
            continue
        if OPERATORS[op].float32_only and types.get(node.input[0], 1) not in (1, onnx.TensorProto.FLOAT16):
            return "an operator that takes only float32"
        if opset < onnx.defs.get_schema(op, max(opset, 7)).since_version:
            return "a version older than opset 7's"
        if "training_mode" in attributes or (op == "Dropout" and any(feed[one] for one in node.input[2:])):
            return "training"
    return None


def run(case):
    from onnx import TensorProto, numpy_helper

    from fastops.onnx import backend

    def arrays(values):
        return [numpy_helper.to_array(one) if isinstance(one, TensorProto) else one for one in values]

    prepared = backend.prepare(case.model)
    return [(flat(prepared.run(arrays(inputs))), flat(arrays(outputs))) for inputs, outputs in case.data_sets]


def flat(values):
    """A sequence becomes its length and its tensors."""
    groups = ([np.array(len(one)), *one] if isinstance(one, list) else [one] for one in values)
    return [one for group in groups for one in group]


def check(case):
    from onnx.backend.test.runner import Runner

    # Spelled out, LogSoftmax rounds 1 + 3e-8 before it takes the logarithm, whoever runs it.
    spelled_out = "small_log_probability" in case.name and "_expanded" in case.name
    for got, wanted in run(case):
        rounding = np.finfo(wanted[0].dtype).eps if spelled_out else 0
        Runner.assert_similar_outputs(wanted, got, case.rtol, case.atol + rounding)
        assert [one.shape for one in got] == [np.shape(one) for one in wanted]


@pytest.mark.peer
def test_every_case_passes_or_is_refused_by_rule(set_layouts):
    """It is one test because making the cases takes longer than running them."""
    set_layouts(0.5)
    failures, outcomes, proven = [], Counter(), set(IN_TEST_FLOW)
    for case in cases():
        rule = rule_against(case)
        try:
            if rule:
                with pytest.raises(ValueError, match=r"fastops\.onnx lacks|only inference"):
                    run(case)
            else:
                check(case)
                proven.update(
                    node.op_type for node in nodes_in(case.model.graph) if "_expanded" not in case.name
                )
            outcomes[rule or "passed"] += 1
        except (Exception, pytest.fail.Exception) as error:
            failures.append(f"{case.name}: {error!r:.300}")
    print(outcomes)
    assert not failures, "\n".join(failures)
    assert proven >= LISTED - UNPROVEN


def test_the_table_in_the_docs_is_current():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "onnx_table.py"))
    page = tool["PAGE"].read_text(encoding="utf-8")
    assert tool["updated"](page) == page, "run tools/onnx_table.py"


@pytest.mark.peer
def test_the_backend_interface():
    from onnx import helper, parser

    from fastops.onnx import backend

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] a, float[2] b) => (float[2] y) {{ y = {} }}'
    model, a, b = parser.parse_model(text.format("Sub(a, b)")), np.float32([5, 7]), np.float32([1, 2])
    assert backend.run_model(model, [a, b])[0].tolist() == [4, 5]
    assert backend.prepare(model, "CPU:0").run({"b": a, "a": b})["y"].tolist() == [-4, -5]
    assert backend.is_compatible(model)
    assert not backend.is_compatible(model, "CUDA")
    assert not backend.is_compatible(parser.parse_model(text.format("StringNormalizer(a)")))
    with pytest.raises(ValueError, match="device is 'CUDA'"):
        backend.prepare(model, "CUDA")
    with pytest.raises(ValueError, match="inputs has 1 values, but the model takes 2"):
        backend.run_model(model, a)
    assert backend.run_node(helper.make_node("Clip", ["x", "", "m"], ["y"]), [a, np.float32(6)])[
        0
    ].tolist() == [5, 6]
