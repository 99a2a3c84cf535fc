from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

_ConvShape = tuple[int, int, int, int, tuple[tuple[int, ...], ...], bool]

WINOGRAD_TILE_SIDE: int
CONV_METHODS: dict[str, int]
POOLINGS: dict[str, int]

class PreparedLayer:
    def __call__(
        self,
        source: _Array,
        weights: _Array | None,
        bias: _Array | None,
        residual: _Array | None,
        out: _Array,
        /,
    ) -> None: ...

class PreparedLinear(PreparedLayer):
    def __init__(self, rows: int, inputs: int, outputs: int, activation: tuple[int, float], /) -> None: ...

class PreparedConv(PreparedLayer):
    def __init__(self, shape: _ConvShape, activation: tuple[int, float], /) -> None: ...

class PreparedSubpixelConv(PreparedLayer):
    suits: bool
    def __init__(self, shape: _ConvShape, parts: int, activation: tuple[int, float], /) -> None: ...

class PreparedWinograd:
    def __init__(self, shape: _ConvShape, activation: tuple[int, float], /) -> None: ...
    def __call__(
        self,
        source: _Array,
        weights: _Array,
        bias: _Array | None,
        residual: _Array | None,
        out: _Array,
        peaks: _Array,
        /,
    ) -> _Array: ...

class PreparedDepthwise(PreparedLayer):
    def __init__(self, shape: _ConvShape, has_residual: bool, activation: tuple[int, float], /) -> None: ...

class PreparedPool(PreparedLayer):
    def __init__(self, shape: _ConvShape, pooling: int, count_padding: bool, divisor: float, /) -> None: ...

def matmul(
    left: _Array, right: _Array, bias: _Array | None, activation: tuple[int, float], out: _Array
) -> None: ...
def pack_matrix(weights: _Array) -> _Array: ...
def is_depthwise(channels: int, filters: int, groups: int) -> bool: ...
def conv_method(shape: _ConvShape, wanted: int) -> int: ...
def pack_conv_weights(weights: _Array, groups: int, by_tap: bool) -> _Array: ...
def weight_peaks(weights: _Array) -> _Array: ...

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

FOLDS: dict[str, int]

class PreparedRowPool(PreparedLayer):
    def __init__(self, shape: _ConvShape, pooling: int, count_padding: bool, divisor: float, /) -> None: ...

def max_pool_with_indices(
    source: _Array, out: _Array, places: _Array, volumes: int, axes: tuple[tuple[int, ...], ...]
) -> None: ...
def reduce_axis(
    source: _Array, out: _Array, shape: tuple[int, int, int], fold: int, scale: float, root: bool
) -> None: ...
def locate_extremes(
    source: _Array, out: _Array, shape: tuple[int, int, int], largest: bool, last: bool
) -> None: ...
def running_sums(
    source: _Array, out: _Array, shape: tuple[int, int, int], exclusive: bool, reverse: bool
) -> None: ...
def top_k(
    source: _Array,
    values: _Array | None,
    places: _Array | None,
    shape: tuple[int, int, int],
    count: int,
    largest: bool,
) -> None: ...
def suppress_boxes(extents: _Array, scores: _Array, most: int, floor: float, overlap: float) -> _Array: ...
def gather_elements(source: _Array, places: _Array, out: _Array) -> bool: ...
