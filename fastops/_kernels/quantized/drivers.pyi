from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Quantization = tuple[_Array, _Array] | None
_Fields = tuple[Any, ...]

BLOCK_PANEL: int

class ProductKernel:
    lanes: int
    nr: int
    kr: int
    takes_floats: bool
    def __init__(self, capsule: object) -> None: ...

def convert(
    x: _Array, x_quantization: _Quantization, out: _Array, out_quantization: _Quantization, /
) -> None: ...
def combine(
    multiplies: bool,
    a: _Array,
    a_quantization: _Quantization,
    b: _Array,
    b_quantization: _Quantization,
    out: _Array,
    quantization: _Quantization,
    least: float,
    most: float,
    /,
) -> None: ...
def choose_quantization(x: _Array, scale: _Array, zero: _Array, /) -> None: ...
def look_up(x: _Array, table: _Array, out: _Array, /) -> None: ...
def convolve(
    kernel: ProductKernel,
    weights: _Array,
    shape: _Fields,
    filters: _Fields,
    x: _Array,
    quantization: _Quantization,
    residual: _Array | None,
    out: _Array,
    epilogue: _Fields,
    /,
) -> None: ...
def convolve_depthwise(
    weights: _Array,
    shape: _Fields,
    filters: _Fields,
    x: _Array,
    quantization: _Quantization,
    residual: _Array | None,
    out: _Array,
    epilogue: _Fields,
    /,
) -> None: ...
def pool(
    maximum: bool,
    count_padding: bool,
    shape: _Fields,
    x: _Array,
    x_quantization: _Quantization,
    out: _Array,
    quantization: _Quantization,
    /,
) -> None: ...
def multiply_blocks(
    matrix: _Fields,
    bias: _Array | None,
    rows: int,
    x: _Array,
    residual: _Array | None,
    out: _Array,
    activation: _Fields,
    /,
) -> None: ...
