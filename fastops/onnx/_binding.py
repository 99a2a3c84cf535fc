"""`IOBinding`: the inputs of a run, and the memory for its outputs, given ahead of it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fastops._arrays import Array, unmasked
from fastops.onnx._values import OrtValue, array_at, as_value, check_device

if TYPE_CHECKING:
    from fastops.onnx._session import InferenceSession


class IOBinding:
    """Inputs and outputs for `InferenceSession.run_with_iobinding`, which `io_binding` makes.

    Inputs are read at each run, so they can be changed in place between runs. Memory that is bound by its
    address must be as large as its shape says, and must stay allocated while it is bound.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._names = {
            "input": [one.name for one in (*session.get_inputs(), *session.get_overridable_initializers())],
            "output": [one.name for one in session.get_outputs()],
        }
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, Array | None] = {}  # None where each run makes a new array
        self._results: dict[str, OrtValue] = {}

    def _checked(self, name: str, kind: str) -> str:
        if name not in self._names[kind]:
            raise ValueError(f"name is {name!r}, but the model's {kind}s are {self._names[kind]}")
        return name

    def _bind_target(self, name: str, target: Array | None) -> None:
        if target is not None and not target.flags.writeable:
            raise ValueError(f"the memory for the output {name!r} is read-only")
        self._targets[self._checked(name, "output")] = target
        self._results.pop(name, None)
        if target is not None:
            self._results[name] = OrtValue(target)

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Bind an input to an array."""
        self._inputs[self._checked(name, "input")] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Bind an input to a tensor."""
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Bind an input to the memory at an address."""
        check_device(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Bind an output to the memory at an address, or else to a new tensor at each run."""
        check_device(device_type)
        if buffer_ptr is None:
            self._bind_target(name, None)
        elif element_type is None or shape is None:
            raise ValueError("buffer_ptr needs element_type and shape")
        else:
            self._bind_target(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Bind an output to a tensor of its shape and dtype."""
        if not hasattr(ortvalue, "numpy"):
            raise TypeError(f"ortvalue must be an OrtValue, not a {type(ortvalue).__name__}")
        self._bind_target(name, unmasked(ortvalue, "ortvalue"))

    def get_outputs(self) -> list[OrtValue]:
        """Return the latest run's outputs, in the order in which they were bound."""
        if absent := [name for name in self._targets if name not in self._results]:
            raise RuntimeError(f"the output {absent[0]!r} has no value until run_with_iobinding is called")
        return [self._results[name] for name in self._targets]

    def copy_outputs_to_cpu(self) -> list[Array]:
        """Return copies of the latest run's outputs."""
        return [one.numpy().copy() for one in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Do nothing: there is no device to wait for."""

    def synchronize_outputs(self) -> None:
        """Do nothing: there is no device to wait for."""

    def _run(self, session: "InferenceSession", run_options: object) -> None:
        """Run the model. No bound memory is written unless every output fits its own."""
        if session is not self._session:
            raise ValueError("iobinding was made by another session")
        if not self._targets:
            raise ValueError("iobinding has no outputs; call bind_output first")
        arrays = session.run(list(self._targets), self._inputs, run_options)
        results = {name: as_value(name, one) for name, one in zip(self._targets, arrays, strict=True)}
        bound = {name: target for name, target in self._targets.items() if target is not None}
        for name, target in bound.items():
            found = results[name].numpy()
            if (found.shape, found.dtype) != (target.shape, target.dtype):
                raise ValueError(
                    f"the output {name!r} is {found.dtype} of shape {found.shape}, "
                    f"but it is bound to {target.dtype} of shape {target.shape}"
                )
        for name, target in bound.items():
            target[...] = results.pop(name).numpy()
        self._results.update(results)
