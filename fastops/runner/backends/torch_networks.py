"""PyTorch's operators for neural networks.

A prepared layer is the quickest of the eager function and of oneDNN's with packed weights, which is what
`torch.compile` calls for a frozen model.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from fastops.runner.backends.adapters import Adapters, quickest
from fastops.runner.references.networks import plain_images
from fastops.runner.suites.cases import Case
from fastops.runtime.timing import Call

# Those that take the same arguments as ours, with their names in the module torch.
_SAME = {
    **{
        f"nn/{name}": f"nn.functional.{name}"
        for name in ("relu6", "leaky_relu", "silu", "hardsigmoid", "hardswish", "gelu", "linear")
    },
    **{f"nn/{name}": name for name in ("relu", "sigmoid", "tanh", "matmul")},
    **{f"elementwise/{name}": name for name in ("add", "subtract", "multiply", "divide", "not_equal")},
    **{f"elementwise/{name}": name for name in ("exp", "log", "sqrt", "tanh", "erf", "hypot", "arctan2")},
    **{f"elementwise/{name}": name for name in ("sin", "cos", "tan", "arcsin", "arccos", "arctan")},
    "nn/attention": "nn.functional.scaled_dot_product_attention",
    "elementwise/power": "pow",
    "elementwise/equal": "eq",
}


class TorchNetworks(Adapters):
    torch: Any

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        if case.op.startswith(("nn/", "elementwise/", "layout/")):
            inputs = tuple(map(self.torch.as_tensor, inputs))
        if case.op in _SAME and set(case.keywords) <= {"approximate"}:
            return partial(attrgetter(_SAME[case.op])(self.torch), *inputs, **case.keywords)
        return super().prepare(case, inputs)

    def _laid_out(self, layout: str, *tensors: Any) -> list[list[Any]]:
        formats = [self.torch.contiguous_format, *[self.torch.channels_last] * (layout == "best")]
        return [[tensor.contiguous(memory_format=each) for tensor in tensors] for each in formats]

    def _on_images(self, function: Callable[..., Any], layout: str, x: Any, *arguments: Any) -> Call | None:
        if not plain_images(layout):
            return None
        return quickest(*(partial(function, *images, *arguments) for images in self._laid_out(layout, x)))

    def nn_conv2d(
        self,
        x: Any,
        weight: Any,
        bias: Any,
        stride: int = 1,
        padding: int = 0,
        groups: int = 1,
        layout: str = "NCHW",
    ) -> Call | None:
        if not plain_images(layout, stride, padding):
            return None
        pairs = self._laid_out(layout, x, weight)
        return quickest(
            *(partial(self.torch.conv2d, *pair, bias, stride, padding, 1, groups) for pair in pairs)
        )

    def nn_Conv2d(
        self,
        x: Any,
        weight: Any,
        bias: Any,
        stride: int = 1,
        padding: int = 0,
        groups: int = 1,
        layout: str = "NCHW",
    ) -> Call | None:
        eager = self.nn_conv2d(x, weight, bias, stride, padding, groups, layout)
        if eager is None or layout != "best" or not self.torch.backends.mkldnn.is_available():
            return eager
        ops, geometry = self.torch.ops.mkldnn, ([padding] * 2, [stride] * 2, [1, 1], groups)
        packed = ops._reorder_convolution_weight(weight, *geometry, x.shape)
        (x,) = self._laid_out(layout, x)[-1]
        return quickest(
            eager, partial(ops._convolution_pointwise.default, x, packed, bias, *geometry, "none", [], "")
        )

    def nn_conv_transpose2d(
        self, x: Any, weight: Any, bias: Any, stride: int = 1, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        if not plain_images(layout, stride, padding):
            return None
        pairs = self._laid_out(layout, x, weight)
        return quickest(
            *(partial(self.torch.conv_transpose2d, *pair, bias, stride, padding) for pair in pairs)
        )

    def nn_ConvTranspose2d(
        self, x: Any, weight: Any, bias: Any, stride: int = 1, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        eager = self.nn_conv_transpose2d(x, weight, bias, stride, padding, layout)
        if eager is None or layout != "best" or not self.torch.backends.mkldnn.is_available():
            return eager
        ops, geometry = self.torch.ops.mkldnn, ([padding] * 2, [0, 0], [stride] * 2, [1, 1], 1)
        packed = ops._reorder_convolution_transpose_weight(weight, *geometry, x.shape)
        (x,) = self._laid_out(layout, x)[-1]
        return quickest(
            eager, partial(ops._convolution_transpose_pointwise, x, packed, bias, *geometry, "none", [], "")
        )

    def nn_conv3d(self, x: Any, weight: Any, bias: Any, padding: int = 0) -> Call:
        return partial(self.torch.conv3d, x, weight, bias, 1, padding)

    def nn_conv_transpose3d(self, x: Any, weight: Any, bias: Any, stride: int = 1) -> Call:
        return partial(self.torch.conv_transpose3d, x, weight, bias, stride)

    def nn_max_pool3d(self, x: Any, size: int) -> Call:
        return partial(self.torch.max_pool3d, x, size)

    def nn_avg_pool3d(self, x: Any, size: int) -> Call:
        return partial(self.torch.nn.functional.avg_pool3d, x, size)

    def nn_upsample(
        self, x: Any, scale_factor: float, mode: str = "nearest", layout: str = "NCHW"
    ) -> Call | None:
        return self._on_images(self.torch.nn.functional.interpolate, layout, x, None, scale_factor, mode)

    def nn_Linear(self, x: Any, weight: Any, bias: Any) -> Call:
        eager = partial(self.torch.nn.functional.linear, x, weight, bias)
        if not self.torch.backends.mkldnn.is_available():
            return eager
        ops = self.torch.ops.mkldnn
        packed = ops._reorder_linear_weight(weight, len(x))
        return quickest(eager, partial(ops._linear_pointwise.default, x, packed, bias, "none", [], ""))

    def nn_max_pool2d(
        self, x: Any, size: int, stride: int = 0, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        return self._on_images(self.torch.max_pool2d, layout, x, size, stride or size, padding)

    def nn_avg_pool2d(
        self, x: Any, size: int, stride: int = 0, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        return self._on_images(self.torch.nn.functional.avg_pool2d, layout, x, size, stride or size, padding)

    def nn_global_avg_pool(self, x: Any, layout: str = "NCHW") -> Call | None:
        return self._on_images(self.torch.nn.functional.adaptive_avg_pool2d, layout, x, 1)

    def nn_batch_norm(
        self, x: Any, mean: Any, var: Any, weight: Any, bias: Any, layout: str = "NCHW"
    ) -> Call | None:
        return self._on_images(self.torch.nn.functional.batch_norm, layout, x, mean, var, weight, bias)

    def nn_group_norm(self, x: Any, num_groups: int, layout: str = "NCHW") -> Call | None:
        return self._on_images(self.torch.group_norm, layout, x, num_groups)

    def nn_layer_norm(self, x: Any, weight: Any, bias: Any) -> Call:
        return partial(self.torch.layer_norm, x, weight.shape, weight, bias)

    def nn_rms_norm(self, x: Any, weight: Any) -> Call:
        return partial(self.torch.rms_norm, x, weight.shape, weight, 1e-6)

    def nn_softmax(self, x: Any, axis: int = -1) -> Call:
        return partial(x.softmax, axis)

    def nn_log_softmax(self, x: Any, axis: int = -1) -> Call:
        return partial(x.log_softmax, axis)

    def layout_convert_layout(self, x: Any, source: str, target: str) -> Call:
        return lambda: x.permute([source.index(axis) for axis in target]).contiguous()
