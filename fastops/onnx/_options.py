"""The options of a session and of a run, under ONNX Runtime's names."""

from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from typing import Any, NoReturn

from fastops._arrays import unmasked, whole_number
from fastops.onnx._overrides import Overrides


class GraphOptimizationLevel(IntEnum):
    """ONNX Runtime's levels. fastops optimizes in the same way at each."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    """ONNX Runtime's modes. fastops always runs one node at a time, on all its threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    """ONNX Runtime's orders of nodes. fastops chooses its own."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no config entry with the key {key!r}")
    return entries[key]


def _text(value: object, argument: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{argument} must be a string, not {value!r}")
    return value


@dataclass
class SessionOptions:
    """A session's settings, which it reads when it is made.

    `intra_op_num_threads` of 0 follows `fastops.get_num_threads()`. A `precision` of "bfloat16" lets linear
    layers and convolutions round their operands to that, if the CPU gains by it. The other attributes cannot
    change an answer, and have no effect. What the methods set is honoured or refused; see docs/onnx.md.
    """

    intra_op_num_threads: int = 0
    _: KW_ONLY
    precision: str = "float32"
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: str = ""
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _overrides: Overrides = field(default_factory=Overrides, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Set an entry. A session refuses those that would change its answers, and ignores the rest."""
        self._entries[_text(key, "key")] = _text(value, "value")

    def get_session_config_entry(self, key: str) -> str:
        """Return an entry's value, or raise a RuntimeError if it was never set."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, length: int) -> None:
        """Fix the inputs' lengths that have this name."""
        self._overrides.named_lengths[_text(name, "name")] = whole_number(length, "length", 0)

    def add_free_dimension_override_by_denotation(self, denotation: str, length: int) -> None:
        """Fix the inputs' lengths that have this denotation, such as "DATA_BATCH"."""
        key = _text(denotation, "denotation").lower()
        self._overrides.denoted_lengths[key] = whole_number(length, "length", 0)

    def add_initializer(self, name: str, value: Any) -> None:
        """Replace a weight by an `OrtValue` or an array of the same shape and dtype."""
        self._overrides.weights[_text(name, "name")] = unmasked(value, "value")

    def add_external_initializers(self, names: list[str], values: list[Any]) -> None:
        """Replace several weights, whose external files then need not exist."""
        if len(names) != len(values):
            raise ValueError(f"names has {len(names)} items, but values has {len(values)}")
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(self, *files: object) -> NoReturn:
        """Refuse, with a ValueError."""
        raise ValueError("fastops reads no external files from memory; give the weights to add_initializer")

    def register_custom_ops_library(self, path: str) -> None:
        """Do nothing. A model that uses one of the library's operators is refused when it is loaded."""


def allows_bfloat16(options: object) -> bool:
    """Check the `precision` of a session's options. ONNX Runtime's own have none."""
    precision = getattr(options, "precision", "float32")
    if not isinstance(precision, str) or precision.lower() not in ("float32", "bfloat16"):
        raise ValueError(f"sess_options.precision is {precision!r}, not 'float32' or 'bfloat16'")
    return precision.lower() == "bfloat16"


@dataclass(kw_only=True)
class RunOptions:
    """A run's settings. A run that starts while `terminate` is set raises; the others have no effect."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Set an entry. ONNX Runtime's are about memory and other devices, and have no effect."""
        self._entries[_text(key, "key")] = _text(value, "value")

    def get_run_config_entry(self, key: str) -> str:
        """Return an entry's value, or raise a RuntimeError if it was never set."""
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        """Refuse, with a ValueError."""
        raise ValueError("fastops runs no adapters; put the adapter's weights in input_feed")
