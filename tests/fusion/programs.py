"""Random programs over a pool of arrays. Each step draws its operands and arguments from its own seed."""

import operator
import random

import numpy as np

import fastops.ndimage as ndi
from fastops import image

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
DTYPES = list("ddfffB?bHhiIlL")
STEPS = {}


def step(function):
    STEPS[function.__name__] = function
    return function


class Choices(random.Random):
    """The choices of one step. They depend on the arrays' shapes and dtypes, never on their types."""

    def __init__(self, seed, pool):
        super().__init__(seed)
        self.pool = pool

    def array(self, suits=lambda array: True, otherwise=None):
        """A recent array by preference, so that chains grow long."""
        found = [array for array in self.pool if array.ndim and suits(array)]
        found = found or [self.pool[0] if otherwise is None else otherwise]
        return found[-1] if self.random() < 0.5 else self.choice(found)

    def numbers(self):
        """Sums of booleans leave bytes above 1, on which NumPy's own comparisons vary along a row."""
        array = self.array()
        return array.astype(np.uint8) if array.dtype == bool else array

    def like(self, model):
        return self.array(lambda array: array.shape == model.shape, model)

    def number(self):
        return self.choice([2, 3, -1, 0, 0.5, -2.25, np.float32(1.5), np.int16(7), np.float64(0.1), True])

    def other(self, model):
        """An operand that broadcasts against `model`."""
        kind = self.random()
        if kind < 0.55:
            return self.like(model)
        if kind < 0.8:
            return self.number()
        picks = tuple(self.choice([slice(None), slice(0, 1)]) for _ in model.shape)
        if kind < 0.9:
            return self.like(model)[picks]
        return self.values(np.empty(model.shape)[picks].shape)

    def values(self, shape):
        return np.random.default_rng(self.getrandbits(32)).integers(-4, 5, shape) / 4

    def border(self):
        return {"mode": self.choice(MODES), "cval": self.choice([0, 0, 3, 1.5])}

    def axes(self, array):
        long = [axis for axis, length in enumerate(array.shape) if length > 4 or self.random() < 0.1]
        return sorted(self.sample(long, self.randint(1, len(long)))) if long else [0]

    def footprint(self, axes):
        cells = self.values([self.randint(1, 4 if len(axes) < 3 else 3) for _ in axes]) > -0.5
        cells.flat[0] = True
        return cells

    def window(self, array):
        """A view's index: mostly crops, and sometimes steps, picks and new axes."""
        parts = []
        for length in array.shape:
            start, cut = self.randint(0, min(3, length // 3)), self.randint(0, min(3, length // 3))
            odd = [slice(None, None, -1), slice(start, None, 2), slice(length // 2, None), length - 1]
            parts.append(slice(start, length - cut) if self.random() < 0.8 else self.choice(odd))
        if self.random() < 0.1:
            parts.insert(self.randint(0, len(parts)), None)
        return (*parts, ...)


def signless(array):
    """Which of 0.0 and -0.0 is the smaller is left open, by NumPy too."""
    return array + 0.0 if array.dtype.kind == "f" else array


def tame(array):
    """Casting a float beyond an integer's range is undefined."""
    return np.where(abs(array) < 100, abs(array), 1) if array.dtype.kind == "f" else array


@step
def arithmetic(c):
    a = c.array()
    function = c.choice([operator.add, operator.sub, operator.mul, operator.truediv])
    return function(a, c.other(a)) if c.random() < 0.7 else function(c.other(a), a)


@step
def formula(c):
    a = c.array(lambda array: array.dtype.kind == "f")
    terms = [a, c.like(a) * 1.5]
    for _ in range(c.randint(2, 8)):
        function = c.choice([operator.add, operator.sub, operator.mul, operator.truediv])
        terms.append(function(c.choice(terms[-2:]), c.choice(terms)))
    return terms[-1]


@step
def binary_ufunc(c):
    a = c.array()
    names = "less greater_equal equal not_equal logical_and logical_xor bitwise_and floor_divide remainder"
    return getattr(np, c.choice(names.split()))(a, c.other(a))


@step
def unary(c):
    a = c.array()
    powers = [lambda x: x**2, lambda x: x**0.5 if x.dtype.kind == "f" else x**3]
    return c.choice([np.sqrt, abs, operator.neg, operator.invert, np.floor, np.isnan, np.square, *powers])(a)


@step
def compound(c):
    a = c.array()
    return c.choice(
        [
            lambda: np.diff(a, c.randint(0, 2), c.randrange(a.ndim)) if min(a.shape) > 2 else a,
            lambda: np.round(a) if a.dtype.kind == "f" else a,
            lambda: np.nan_to_num(a, nan=c.choice([0, -1.5]), posinf=c.choice([None, 9])),
            lambda: np.roll(a, 1, 0),
        ]
    )()


@step
def bounds(c):
    a = c.array()
    if c.random() < 0.4:
        return signless(c.choice([np.minimum, np.maximum])(a, c.other(a)))
    return signless(np.clip(a, c.choice([None, 0, c.other(a)]), c.choice([50, 2.5, c.other(a)])))


@step
def where(c):
    a = c.array()
    return np.where(c.like(a) > 1 if c.random() < 0.8 else c.like(a), c.other(a), a)


@step
def cast(c):
    a, dtype = c.array(), np.dtype(c.choice(DTYPES))
    return (tame(a) if dtype.kind in "iu" else a).astype(dtype)


@step
def view(c):
    a = c.array()
    return a[c.window(a)] if c.random() < 0.8 else c.choice([np.transpose, np.flip, np.squeeze])(a)


@step
def difference(c):
    a = c.array()
    axis, by = c.randrange(a.ndim), c.choice([1, 1, 2, 20])
    by = min(by, a.shape[axis] // 2) or None
    before = (slice(None),) * axis
    return a[(*before, slice(by, None))] * 1.0 - a[(*before, slice(None, by and -by))]


@step
def patch(c):
    a = c.array()
    return a[tuple(slice(start := c.randrange(length), start + c.randint(1, 70)) for length in a.shape)]


@step
def stack(c):
    a = c.array(lambda array: array.size < 30_000)
    return np.stack([c.like(a) for _ in range(c.randint(1, 3))], c.choice([0, -1, -1, 1]))


@step
def reduction(c):
    a = c.array()
    name = c.choice(["min", "max", "min" if a.dtype.kind == "f" else "sum"])
    axis = c.choice([None, c.randrange(a.ndim), -1, tuple(c.axes(a))])
    options = {"dtype": c.choice([None, np.int16, np.float64])} if name == "sum" and a.itemsize < 4 else {}
    result = signless(getattr(a, name)(axis, keepdims=True, **options))
    return result if c.random() < 0.5 else a * 1.0 - result


@step
def smoothing(c):
    a = c.numbers()
    axes = c.axes(a)
    output = c.choice([None, None, np.float32, np.float64])
    if c.random() < 0.5:
        sigma, order = c.choice([0.1, 0.6, 1, 2.5]), c.choice([0, 0, 1, 2])
        return ndi.gaussian_filter(a, sigma, order, output, **c.border(), axes=axes)
    size = c.choice([2, 3, 4, 7, 8, 13, 31, 40])
    return ndi.uniform_filter(a, size, output, **c.border(), origin=c.choice([0, 0, -1]), axes=axes)


@step
def derivative(c):
    a = c.numbers()
    if c.random() < 0.5:
        return c.choice([ndi.sobel, ndi.prewitt])(a, c.randrange(a.ndim), **c.border())
    if c.random() < 0.5:
        return ndi.laplace(a, **c.border(), axes=c.axes(a))
    return ndi.gaussian_gradient_magnitude(a * 1.0, 0.7, **c.border())


@step
def correlation(c):
    a = c.numbers()
    axes = c.axes(a)
    if c.random() < 0.4:
        weights = c.values(c.randint(1, 6))
        return ndi.correlate1d(a, weights, axes[0], **c.border(), origin=-(len(weights) > 2))
    weights = c.values([c.randint(1, 4) for _ in axes]) + c.choice([0, 0.1])
    return c.choice([ndi.correlate, ndi.convolve])(a, weights, **c.border(), axes=axes)


@step
def order_filter(c):
    a = c.array()
    axes = c.axes(a)
    window = {"size": c.choice([2, 3, 5, 9, 30])} if c.random() < 0.6 else {"footprint": c.footprint(axes)}
    function = c.choice([ndi.minimum_filter, ndi.maximum_filter, ndi.grey_opening, ndi.white_tophat])
    if c.random() < 0.3:
        function, window = ndi.median_filter, c.choice([{"size": 3}, {"footprint": c.footprint(axes)}])
    elif c.random() < 0.2:
        function, window = ndi.grey_dilation, {"structure": 4 * c.values([3] * len(axes))}
    return signless(function(a, **window, **c.border(), axes=axes))


@step
def binary_morphology(c):
    a = c.array()
    axes = c.axes(a)
    a, structure = (
        a > 1 if c.random() < 0.7 else a,
        c.choice([None, c.footprint(axes), np.ones([3] * len(axes))]),
    )
    if c.random() < 0.2:
        return ndi.binary_hit_or_miss(a, c.footprint(axes), axes=axes)
    function = c.choice([ndi.binary_erosion, ndi.binary_dilation, ndi.binary_opening, ndi.binary_closing])
    return function(a, structure, c.randint(1, 2), border_value=c.randint(0, 1), axes=axes)


@step
def image_filter(c):
    a = c.array(lambda array: array.ndim in (2, 3) and array.dtype.char in "BHfd")
    kind, options = c.random(), {**c.border(), "dtype": c.choice([None, None, np.float32])}
    if kind < 0.3:
        return image.gaussian_blur(a, c.choice([0.8, (0, 1), (2, 0.5)]), **options)
    if kind < 0.5:
        return image.box_blur(a, c.choice([3, (1, 4), 9]), **options)
    if kind < 0.8:
        return image.convolve(a, c.values((c.randint(1, 5), c.randint(1, 5))) + c.choice([0, 0.1]), **options)
    return c.choice(list(image.sobel_gradients(a, **c.border())))


@step
def update(c):
    a = c.array()
    target = a if c.random() < 0.6 else a[c.window(a)]
    c.choice([operator.iadd, operator.imul, operator.isub])(target, c.other(target))
    return a


@step
def assignment(c):
    a = c.array()
    kind = c.random()
    if kind < 0.3:
        a[c.like(a) > 1] = c.choice([0, 1])
    elif kind < 0.4:
        a[(0,) * a.ndim] = 1
    elif kind < 0.6:
        a[...] = tame(c.like(a))
    else:
        index = c.window(a)
        a[index] = tame(c.like(a))[index]
    return a


@step
def output(c):
    a = c.numbers()
    target = c.array(lambda array: array.shape == a.shape and array.dtype != bool, a)
    if c.random() < 0.5:
        return np.multiply(a, c.other(a), out=target)
    return c.choice([ndi.uniform_filter, ndi.maximum_filter])(signless(a), 3, output=target)


@step
def interruption(c):
    a = c.array()
    kind = c.random()
    if kind < 0.25:
        return np.sort(signless(a), axis=0)
    if kind < 0.5:
        return a + 1 if a.max() > 3 else a * 2
    if kind < 0.75:
        return np.asarray(a)
    return c.choice([lambda: a.copy(), lambda: a.reshape(a.shape[::-1]), lambda: np.ones_like(a)])()


@step
def forget(c):
    if len(c.pool) > 2:
        del c.pool[c.randrange(2, len(c.pool))]
    return c.pool.pop() if len(c.pool) > 2 else c.pool[0]


def run(steps, kept, *arrays):
    """Return the last `kept` arrays, and for each step the type of its error, if any."""
    pool, errors = list(arrays), []
    for name, seed in steps:
        try:
            with np.errstate(all="ignore"):
                pool.append(STEPS[name](Choices(seed, pool)))
        except (TypeError, ValueError, RuntimeError, OverflowError) as error:
            errors.append((name, type(error)))
    return pool[-kept:], errors
