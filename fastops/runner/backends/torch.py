"""PyTorch on the CPU. Tensors share the inputs' memory; padding is part of the work, as it is for fastops."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from fastops._support.extras import require
from fastops.runner.backends.adapters import is_planar, thread_count
from fastops.runner.backends.torch_networks import TorchNetworks
from fastops.runner.references.filters import bell
from fastops.runtime.timing import Call


class TorchBackend(TorchNetworks):
    name = "torch"

    def __init__(self) -> None:
        self.torch = require("torch", "the backend torch", "torch")
        self.packages = {"torch": str(self.torch.__version__)}

    def use_threads(self, n: int) -> AbstractContextManager[None]:
        return thread_count(n, self.torch.get_num_threads, self.torch.set_num_threads)

    def _correlations(self, array: Any, axes: Any, *kernels: Any) -> Call | None:
        """Filter by one depthwise conv2d after another.

        PyTorch's own reflection leaves out the edge pixel.
        """
        torch = self.torch
        if array.dtype != np.float32 or not is_planar(array, axes):  # float64 would unfold every window
            return None
        planes = torch.from_numpy(np.atleast_3d(array)).permute(2, 0, 1)[None]
        channels = planes.shape[1]
        weights = [torch.tensor(k.copy(), dtype=planes.dtype).repeat(channels, 1, 1, 1) for k in kernels]

        def call() -> object:
            x = planes
            for weight in weights:
                for axis in (2, 3):
                    before, after = weight.shape[axis] // 2, (weight.shape[axis] - 1) // 2
                    if before:
                        ends = x.narrow(axis, 0, before), x.narrow(axis, x.shape[axis] - after, after)
                        x = torch.cat([ends[0].flip(axis), x, ends[1].flip(axis)], axis)
                x = torch.nn.functional.conv2d(x, weight, groups=channels)
            return x[0].permute(1, 2, 0).reshape(array.shape)

        return call

    def ndimage_correlate(self, input: Any, weights: Any, axes: Any = None) -> Call | None:
        return self._correlations(input, axes, weights)

    def ndimage_convolve(self, input: Any, weights: Any, axes: Any = None) -> Call | None:
        odd = all(n % 2 for n in weights.shape)
        return self._correlations(input, axes, np.flip(weights)) if odd else None

    def ndimage_gaussian_filter(self, input: Any, sigma: float, axes: Any = None) -> Call | None:
        return (
            None
            if np.ndim(sigma)
            else self._correlations(input, axes, bell(sigma)[:, None], bell(sigma)[None])
        )

    def ndimage_uniform_filter(self, input: Any, size: int = 3, axes: Any = None) -> Call | None:
        if np.ndim(size):
            return None
        return self._correlations(input, axes, np.full((size, 1), 1 / size), np.full((1, size), 1 / size))

    def _on_floats(self, image: Any, function: Any) -> Call:
        tensor = self.torch.from_numpy(image)
        return lambda: function(tensor if tensor.is_floating_point() else tensor.float())

    def image_statistics(self, image: Any) -> Call:
        return self._on_floats(image, lambda x: (*x.aminmax(), *self.torch.std_mean(x, correction=0)[::-1]))

    def image_normalize(self, image: Any) -> Call:
        def normalize(x: Any) -> Any:
            low, high = x.aminmax()
            return (x - low).div_(high - low)

        return self._on_floats(image, normalize)

    def image_standardize(self, image: Any) -> Call:
        def standardize(x: Any) -> Any:
            std, mean = self.torch.std_mean(x, correction=0)
            return (x - mean).div_(std)

        return self._on_floats(image, standardize)

    def image_to_tensor(self, images: Any, mean: Any, std: Any) -> Call | None:
        if np.ndim(mean) or np.ndim(std) or images.ndim > 3:
            return None
        planes = self.torch.from_numpy(np.atleast_3d(images)).permute(2, 0, 1)[None]
        return lambda: (planes.contiguous() / 255).sub_(mean).div_(std).float()
