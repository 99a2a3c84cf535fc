from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def by_matrix(
    left: _Array, right: _Array, bias: _Array | None, activation: tuple[int, float], out: _Array
) -> None: ...
def by_packed(
    left: _Array,
    packed: _Array,
    bias: _Array | None,
    residual: _Array | None,
    activation: tuple[int, float],
    out: _Array,
) -> None: ...
def by_vectors(
    vectors: _Array, matrix: _Array, bias: _Array | None, activation: tuple[int, float], out: _Array
) -> None: ...
def pack_matrix(weights: _Array) -> _Array: ...
def direct_conv(
    source: _Array,
    weights: _Array,
    bias: _Array | None,
    residual: _Array | None,
    activation: tuple[int, float],
    out: _Array,
    axes: tuple[tuple[int, ...], tuple[int, ...]],
    groups: int,
    channels_last: bool,
) -> None: ...
def spread(
    source: _Array, weights: _Array, bias: _Array | None, activation: tuple[int, float], out: _Array
) -> None: ...
def whole_panels(parts: int, filters: int) -> bool: ...
def pack_conv_weights(weights: _Array, groups: int, by_tap: bool) -> _Array: ...
def weight_peaks(weights: _Array) -> _Array: ...
def winograd_conv(
    source: _Array,
    weights: _Array,
    peaks: _Array,
    bias: _Array | None,
    residual: _Array | None,
    activation: tuple[int, float],
    out: _Array,
    axes: tuple[tuple[int, ...], tuple[int, ...]],
) -> _Array: ...
def reduce_windows(
    reduction: int,
    source: _Array,
    out: _Array,
    axes: tuple[tuple[int, ...], tuple[int, ...]],
    channels_last: bool,
    weights: _Array | None = None,
    bias: _Array | None = None,
    residual: _Array | None = None,
    activation: tuple[int, float] = ...,
    count_padding: bool = False,
    divisor: float = 0,
) -> None: ...

ACTIVATIONS: dict[str, int]

def activate(source: _Array, activation: tuple[int, float], out: _Array) -> None: ...
def softmax(source: _Array, out: _Array, shape: tuple[int, int, int], log: bool) -> None: ...
def batch_norm(
    source: _Array,
    means: _Array,
    variances: _Array,
    weights: _Array | None,
    biases: _Array | None,
    out: _Array,
    shape: tuple[int, int, int],
    epsilon: float,
    channels_last: bool,
) -> None: ...
def global_average(source: _Array, out: _Array, shape: tuple[int, int, int], channels_last: bool) -> None: ...
def normalize(
    source: _Array,
    weights: _Array | None,
    biases: _Array | None,
    out: _Array,
    shape: tuple[int, int, int],
    groups: int,
    epsilon: float,
    channels_last: bool = False,
    centred: bool = True,
) -> None: ...

class BoundUpsample:
    def __init__(
        self, source: _Array, out: _Array, rows: tuple[_Array, _Array], columns: tuple[_Array, _Array]
    ) -> None: ...
    def __call__(self) -> None: ...

def attend(
    query: _Array,
    key: _Array,
    value: _Array,
    mask: _Array | None,
    scale: float,
    empty_rows_are_zero: bool,
    out: _Array,
) -> None: ...
