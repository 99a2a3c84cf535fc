"""Runs an installed fastops on every tier of this CPU, with NumPy alone. Start it outside the checkout."""

import doctest
import importlib
import linecache
import os
import pkgutil
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

import fastops
from fastops import image, layout, ndimage, nn
from fastops.runtime.tiers import supported_tiers

SOBEL = np.outer([1, 2, 1], [-1, 0, 1])


def correlation(pixels: NDArray[Any], weights: NDArray[Any]) -> Any:
    padded = np.pad(pixels.astype(float), len(weights) // 2, "symmetric")
    return np.einsum("yxij,ij->yx", sliding_window_view(padded, weights.shape), weights)


def find_edges() -> None:
    """The main job: blur, gradients and normalization, each beside its definition."""
    photo = np.random.default_rng(0).integers(256, size=(301, 403), dtype=np.uint8)
    bell = np.exp(-(np.arange(-8, 9) ** 2) / 8)
    smooth = correlation(photo, np.outer(bell, bell) / bell.sum() ** 2)
    assert_allclose(image.gaussian_blur(photo, 2), smooth, rtol=0, atol=1)
    assert_array_equal(ndimage.correlate(photo, SOBEL, output=np.int32), correlation(photo, SOBEL))
    blurred = ndimage.gaussian_filter(photo.astype(np.float32), 2)
    assert_allclose(blurred, smooth, rtol=1e-5)
    edges = np.hypot(correlation(blurred, SOBEL), correlation(blurred, SOBEL.T))
    magnitude = image.sobel_gradients(blurred).magnitude
    assert_allclose(magnitude, edges, rtol=0, atol=1e-3)
    assert_allclose(image.normalize(magnitude), (edges - edges.min()) / np.ptp(edges), rtol=0, atol=1e-4)


def run_a_layer() -> None:
    rng = np.random.default_rng(0)
    x, weight = rng.random((2, 19, 30, 31), np.float32), rng.random((21, 19, 3, 3), np.float32)
    exact = np.einsum("ncyxij,ocij->noyx", sliding_window_view(x.astype(float), (3, 3), (2, 3)), weight)
    assert_allclose(nn.conv2d(x, weight), exact, rtol=1e-4)
    assert_array_equal(layout.convert_layout(x, "NCHW", "NHWC"), x.transpose(0, 2, 3, 1))


def needs_an_extra(error: BaseException) -> bool:
    """Whether it is an optional package that is missing, and not a part of the wheel."""
    cause = error.__cause__ or error.__context__ or error
    return isinstance(cause, ModuleNotFoundError) and not (cause.name or "fastops").startswith("fastops")


class AnyDefaultInteger(doctest.OutputChecker):
    """Allows for NumPy 1 on Windows, whose default integer has 32 bits, and which so prints other dtypes."""

    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        if np.dtype(int) == np.int32:
            want, got = (re.sub(r",\s+dtype=int(32|64)", "", text) for text in (want, got))
        return super().check_output(want, got, optionflags)


def run_docstring_examples() -> int:
    count, runner = 0, doctest.DebugRunner(AnyDefaultInteger(), optionflags=doctest.ELLIPSIS)
    for found in pkgutil.walk_packages(fastops.__path__, "fastops."):
        try:
            module = importlib.import_module(found.name)
        except ImportError as error:
            if needs_an_extra(error):
                continue
            raise
        tests = [test for test in doctest.DocTestFinder().find(module) if test.examples]
        linecache.clearcache()  # each run looks up every cached file, which is slow under emulation
        for test in tests:
            try:
                count += runner.run(test).attempted
            except doctest.UnexpectedException as failure:
                if not needs_an_extra(failure.exc_info[1]):
                    raise failure.exc_info[1] from None
            except doctest.DocTestFailure as failure:
                sys.exit(f"{test.name}: {failure.example.source}gave {failure.got}not {failure.example.want}")
    return count


def main() -> None:
    if not Path(fastops.__file__).resolve().is_relative_to(Path(sysconfig.get_path("platlib")).resolve()):
        sys.exit(f"{fastops.__file__} is not an installed fastops")
    if fastops.available_tiers() != supported_tiers(fastops.cpu_features()):
        sys.exit(f"this CPU can run more tiers than the wheel has: {', '.join(fastops.available_tiers())}")
    for name in fastops.__all__:  # none of the public modules may need an extra
        getattr(fastops, name)
    for tier in fastops.available_tiers():
        with fastops.use_tier(tier), fastops.use_threads(3):
            find_edges()
            run_a_layer()
        with fastops.use_tier(tier):
            examples = run_docstring_examples()
        if not examples:
            sys.exit("no docstring example ran")
        print(f"NumPy {np.__version__}, {tier}: the main job and {examples} docstring examples are right")
    command = [os.path.join(sysconfig.get_path("scripts"), "fastops"), "info"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["FASTOPS_CACHE_DIR"]:
        main()
