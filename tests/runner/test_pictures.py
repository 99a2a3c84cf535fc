"""The noise and the photograph that cases share."""

import sys

import numpy as np
import pytest

from fastops.runner import Case, Framework, FrameworkConfig
from fastops.runner.suites import pictures
from fastops.runner.suites.pictures import NOISE, PHOTO, picture

pytestmark = [pytest.mark.native, pytest.mark.usefixtures("known_limits")]


@pytest.mark.parametrize("shape", [(600, 1100), (520, 520, 3), (3, 520, 520)])
@pytest.mark.parametrize(("dtype", "top"), [("uint8", 255), ("uint16", 65535), ("float32", 1), ("bool", 1)])
def test_both_fill_the_range_and_only_the_photograph_is_coherent(shape, dtype, top):
    noise, photo = (picture(content, shape, dtype, np.random.default_rng(0)) for content in (NOISE, PHOTO))
    for image in (noise, photo):
        assert (image.shape, image.dtype, image.flags.c_contiguous) == (shape, dtype, True)
        assert image.min() <= 0.01 * top < 0.99 * top <= image.max() <= top
        assert len(np.unique(image.ravel()[::7])) > {"bool": 1, "uint8": 200}.get(dtype, 10000)
    rough, smooth = (np.abs(np.diff(image.astype(float), axis=0)).mean() for image in (noise, photo))
    assert 0 < smooth < rough / 5


def test_a_missing_photograph_fails_its_own_case(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.data", None)
    pictures._photograph.cache_clear()
    cases = [
        Case("ndimage/sobel", {"on": on}, lambda rng, on=on: picture(on, (9, 9), "f4", rng), mode="all")
        for on in (NOISE, PHOTO)
    ]
    noise, photo = Framework(FrameworkConfig(), cases).run("fastops").results
    assert (noise.case, noise.status) == ("ndimage/sobel@on=noise", "passed")
    assert photo.status == "failed"
    assert "needs skimage.data" in photo.error
