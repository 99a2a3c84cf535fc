"""Rewrites the table of operators in docs/onnx-operators.md from the registry.

With --count, it also runs all of the onnx package's node tests on fastops and on ONNX Runtime, which takes
about a minute, rewrites the table of the counts, and prints the tests that only ONNX Runtime passes.
"""

import argparse
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fastops.onnx import InferenceSession
from fastops.onnx._operators import OPERATORS
from fastops.onnx._operators.registry import Operator

PAGE = Path(__file__).parent.parent / "docs" / "onnx-operators.md"
_HEADER = "| operator | dtypes | limits |\n"
_COUNTS = "| node tests |"
# A test is in the first group whose pattern is found in its name, its operators or its dtypes.
_GROUPS = {
    "floats of 8 bits or fewer": "FLOAT[468]E",
    "quantization": r"[qQ]uantize|QLinear|Integer|INT[24]\b",
    "strings": "STRING",
    "training": "training",
    "outside the groups below": "",
}


def _dtypes(operator: Operator) -> str:
    if operator is OPERATORS["DynamicQuantizeLinear"]:
        return "float32"
    if operator.check or (operator.lower and (not operator.signature or "int8" in operator.signature.inputs)):
        return "quantized"
    return "float32" if operator.float32_only or operator.signature else "all"


def table() -> str:
    rows = {"Constant": "all | no sparse tensors "} | {
        name: f"{_dtypes(one)} | {one.limits and one.limits + ' '}"
        for name, one in OPERATORS.items()
        if not one.internal
    }
    return _HEADER + "|---|---|---|\n" + "".join(f"| `{name}` | {rows[name]}|\n" for name in sorted(rows))


def _replaced(page: str, start: str, rows: str) -> str:
    text, count = re.subn(f"(?m)^(?={re.escape(start)})" + r"(\|.*\n)+", rows, page)
    if count != 1:
        raise SystemExit(f"the page must have one table that starts with {start}")
    return text


def updated(page: str) -> str:
    return _replaced(page, _HEADER, table())


def _group_of(case: Any) -> str:
    from onnx import TensorProto

    graph = case.model.graph
    dtypes = [
        TensorProto.DataType.Name(one.type.tensor_type.elem_type) for one in (*graph.input, *graph.output)
    ]
    words = " ".join([case.name, *dtypes, *(f"{node.domain}.{node.op_type}" for node in graph.node)])
    return next(group for group, pattern in _GROUPS.items() if re.search(pattern, words))


def _passes(case: Any, load: Callable[[bytes], Any]) -> bool:
    """Whether a runtime gives the case's outputs, by the onnx package's comparison and tolerances."""
    from onnx import TensorProto, numpy_helper
    from onnx.backend.test.runner import Runner

    def arrays(values: Any) -> list[Any]:
        values = [numpy_helper.to_array(one) if isinstance(one, TensorProto) else one for one in values]
        return [np.asarray(one) if isinstance(one, np.generic) else one for one in values]

    try:
        session, names = load(case.model.SerializeToString()), [one.name for one in case.model.graph.input]
        for inputs, outputs in case.data_sets:
            found = session.run(None, dict(zip(names, arrays(inputs), strict=False)))
            Runner.assert_similar_outputs(arrays(outputs), found, case.rtol, case.atol)
    except Exception:  # a refusal fails the test, and each runtime has its own classes for that
        return False
    return True


def counts() -> str:
    import onnx
    import onnxruntime  # type: ignore[import-untyped]
    from onnx.backend.test.loader import load_model_tests

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sums = {group: np.zeros(3, int) for group in reversed(_GROUPS)}
    with warnings.catch_warnings(action="ignore"):  # making the cases overflows on purpose
        cases = load_model_tests(kind="node")
    for case in cases:
        ours = _passes(case, InferenceSession)
        theirs = _passes(case, lambda model: onnxruntime.InferenceSession(model, options))
        sums[group := _group_of(case)] += 1, ours, theirs
        if theirs and not ours:
            print(f"{group}: {case.name}")
    rows = [*sums.items(), ("total", np.sum(list(sums.values()), 0))]
    header = f"{_COUNTS} in onnx {onnx.__version__} | fastops | ONNX Runtime {onnxruntime.__version__} |"
    lines = (f"| {group} | {' | '.join(f'{one:,}' for one in row)} |\n" for group, row in rows)
    return f"{header}\n|---|--:|--:|--:|\n{''.join(lines)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", action="store_true", help="also count the node tests that pass")
    wants_counts, page = parser.parse_args().count, updated(PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(_replaced(page, _COUNTS, counts()) if wants_counts else page, encoding="utf-8")
