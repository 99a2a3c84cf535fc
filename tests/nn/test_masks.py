"""Masked arrays in the operators of networks, elementwise arithmetic, layouts and the planner."""

import numpy as np
import pytest

from fastops import elementwise, formats, nn
from fastops.planner import Planner, Step
from tests.planner.simulated import Simulated

X = np.arange(16, dtype=np.float32).reshape(2, 2, 2, 2)


def offloaded(op, *arguments):
    return Planner(Simulated()).run(op, *arguments, target="gpu")


CALLS = [
    ("x", nn.relu),
    ("x", nn.softmax),
    ("x", nn.global_avg_pool),
    ("x", lambda x: nn.max_pool2d(x, 2)),
    ("x", lambda x: nn.upsample(x, scale_factor=2)),
    ("x", nn.layer_norm),
    ("x", lambda x: nn.conv2d(x, X)),
    ("x", lambda x: nn.conv_transpose2d(x, X)),
    ("weight", lambda x: nn.Conv2d(x)(X)),
    ("residual", lambda x: nn.conv2d(X, X[:, :, :1, :1], residual=x)),
    ("b", lambda x: nn.matmul(X, x)),
    ("value", lambda x: nn.attention(X, X, x)),
    ("mask", lambda x: nn.attention(X, X, X, mask=x > 3)),
    ("a", lambda x: elementwise.add(x, 1)),
    ("b", lambda x: elementwise.equal(X, x)),
    ("x", elementwise.exp),
    ("x", formats.transpose),
    ("x", lambda x: formats.convert_layout(x, "NCHW", "NHWC")),
    ("a", lambda x: Planner().run("add", x, X)),
    ("b", lambda x: offloaded("add", X, x)),
    ("x", lambda x: offloaded("transpose", x)),
    ("image", lambda x: offloaded("normalize", x)),
    ("array", lambda x: Planner().keep(x).array),
    ("example", lambda x: Planner().plan([Step("add", 1)], x)(X)),
    ("x", lambda x: Planner().plan([Step("add", 1)], X)(x)),
    (r"an argument of steps\[0\]", lambda x: Planner().plan([Step("add", x)], X)(X)),
]


@pytest.mark.parametrize(("argument", "call"), CALLS)
def test_masked_elements_are_refused_by_name(argument, call):
    np.testing.assert_array_equal(call(np.ma.masked_equal(X, -9999)), call(X), strict=True)
    with pytest.raises(ValueError, match=f"^{argument} has masked elements"):
        call(np.ma.masked_equal(X, 5))
