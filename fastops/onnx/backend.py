"""The interface of `onnx.backend.base.Backend`, through which ONNX's own tests drive a runtime.

The module itself can be given wherever a backend is asked for. Importing it needs the onnx package.

Examples
--------
>>> from onnx.helper import make_node
>>> run_node(make_node("Relu", ["x"], ["y"]), [np.float32([-1, 2])])["y"]
array([0., 2.], dtype=float32)
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastops._arrays import unmasked
from fastops.onnx._file import onnx_module
from fastops.onnx._graph import ModelError
from fastops.onnx._opsets import NEWEST_OPSET
from fastops.onnx._reading import read
from fastops.onnx._session import InferenceSession

if TYPE_CHECKING:
    import onnx
    from onnx.backend import base
else:
    onnx, base = onnx_module(), onnx_module("onnx.backend.base")


def _feed(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = [inputs] if isinstance(inputs, np.ndarray | np.generic) else list(inputs)
    if len(values) != len(names):
        raise ValueError(f"inputs has {len(values)} values, but the model takes {len(names)}: {list(names)}")
    return dict(zip(names, values, strict=True))


class BackendRep(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._outputs = base.namedtupledict("Outputs", [one.name for one in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Run the model on `inputs`, in its order or by name. The outputs can be indexed either way."""
        feed = _feed([one.name for one in self.session.get_inputs()], inputs)
        return self._outputs(*self.session.run(None, feed))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether fastops has every operator and dtype of the model."""
        try:
            read(model.SerializeToString())
        except ModelError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise ValueError(f"device is {device!r}, but only 'CPU' is supported")
        return BackendRep(InferenceSession(model.SerializeToString()))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Run one node, in the opset `opset_version` or else the newest. `outputs_info` is not needed."""
        helper, given = onnx.helper, _feed([name for name in node.input if name], inputs)
        feed = {name: unmasked(value, f"inputs[{name!r}]") for name, value in given.items()}
        arguments = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(one.dtype), one.shape)
            for name, one in feed.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = kwargs.get("opset_version", min(NEWEST_OPSET, onnx.defs.onnx_opset_version()))
        graph = helper.make_graph([node], node.op_type, arguments, results)
        return cls.run_model(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), feed, device
        )


is_compatible, prepare, supports_device = Backend.is_compatible, Backend.prepare, Backend.supports_device
run_model, run_node = Backend.run_model, Backend.run_node
