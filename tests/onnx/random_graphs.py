"""Grows random models, one layer at a time, on values whose shapes are known by running them."""

import random

import numpy as np

LARGEST = 20_000  # values in a tensor on which layers are still put
# Their results may be outputs even from the middle of a layer, which a pass must then leave apart.
INNER = (
    "Conv",
    "BatchNormalization",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Sigmoid",
    "MatMul",
    "Softmax",
    "Transpose",
)


def reference(model, feed):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


class Builder:
    """Every value keeps the batch as its first axis, so that the model also runs on other batches."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.pick(11, 12, 13, 14, 17, 18, 19, 20, 21, 23)
        self.nodes, self.constants = [], {}
        shape = self.pick(1, 2), self.pick(1, 3, 4, 8, 16, 18, 32), self.between(1, 14), self.between(1, 14)
        self.shapes = {"x": shape}

    def pick(self, *choices):
        return self.random.choice(choices)

    def between(self, least, most):
        return self.random.randint(least, most)

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def constant(self, value, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.array(value, dtype)
        return name

    def integers(self, *values):
        return self.constant(values, np.int64)

    def weights(self, *shape, scale=1.0, least=-1.0):
        """Sometimes those of an earlier layer."""
        alike = [k for k, one in self.constants.items() if one.shape == shape and one.dtype == np.float32]
        if alike and least < 0 and self.maybe(0.2):
            return self.pick(*alike)
        return self.constant(self.numbers.uniform(least, 1, shape) * scale)

    def node(self, op, *inputs, outputs=1, **attributes):
        from onnx import helper

        names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def with_axes(self, op, x, axes, since, **attributes):
        if self.opset >= since:
            return self.node(op, x, self.integers(*axes), **attributes)
        return self.node(op, x, axes=axes, **attributes)

    def model(self, outputs, inputs, first=0):
        from onnx import TensorProto, helper, numpy_helper

        def declared(name, shape=None):
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        used = {name for node in self.nodes[first:] for name in node.input}
        graph = helper.make_graph(
            self.nodes[first:],
            "random",
            [declared(name, shape) for name, shape in inputs.items() if name in used],
            list(map(declared, outputs)),
            [numpy_helper.from_array(one, name) for name, one in self.constants.items() if name in used],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def grow(self):
        """Adds a layer to the latest value, or to an earlier one."""
        usable = [name for name, shape in self.shapes.items() if np.prod(shape) <= LARGEST]
        x, first = usable[-1] if self.maybe(0.75) else self.pick(*usable), len(self.nodes)
        y = self.pick(*LAYERS)(self, x, self.shapes[x])
        model = self.model([y], self.shapes, first)
        feed = {one.name: np.zeros(self.shapes[one.name], np.float32) for one in model.graph.input}
        self.shapes[y] = reference(model, feed)[0].shape

    def alike(self, x, free=None):
        """A value with the shape of `x`, except on one axis."""

        def key(name):
            return [length for axis, length in enumerate(self.shapes[name]) if axis != free]

        return self.pick(*(name for name in self.shapes if key(name) == key(x)))


def window(g, lengths, dilates=True, pads_beyond=False):
    sizes = (
        [g.pick(1, 1, 2, 3, 3, 3, 5)] * len(lengths) if g.maybe(0.7) else [g.between(1, 4) for _ in lengths]
    )
    strides = [g.pick(1, 1, 1, 2, 3) for _ in lengths] if g.maybe() else [1] * len(lengths)
    if g.maybe(0.2):  # ONNX Runtime crops where the padding would be negative
        strides = list(map(min, strides, sizes))
        return {"kernel_shape": sizes, "strides": strides, "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}
    steps = [g.pick(1, 1, 1, 2) if dilates and n > 1 else 1 for n in lengths]
    pads = (
        [k // 2 for k in sizes] * 2
        if g.maybe(0.7)
        else [g.between(0, k - 1 + pads_beyond) for k in sizes * 2]
    )
    for i, n in enumerate(lengths):
        if (sizes[i] - 1) * steps[i] >= n + pads[i] + pads[i + len(lengths)]:
            sizes[i], pads[i], pads[i + len(lengths)] = 1, 0, 0
    return {"kernel_shape": sizes, "strides": strides, "pads": pads} | (
        {"dilations": steps} if dilates else {}
    )


def convolution(g, x, shape):
    groups = g.pick(1, 1, 1, shape[1], 2 - shape[1] % 2)
    filters = groups * (g.pick(1, 1, 2) if groups > 2 else g.pick(1, 3, 8, 16, 20, shape[1], shape[1]))
    where = window(g, shape[2:], pads_beyond=True)
    each = shape[1] // groups, *where["kernel_shape"]
    weight = g.weights(filters, *each, scale=1.7 / np.sqrt(np.prod(each)))
    return g.node("Conv", x, weight, *[g.weights(filters)] * g.maybe(), group=groups, **where)


def transposed(g, x, shape):
    groups, rank = g.pick(1, 1, 1, shape[1]), len(shape) - 2
    sizes, strides = ([g.between(1, most) for _ in range(rank)] for most in (4, 3))
    where = {"strides": strides, "dilations": [g.pick(1, 1, 2) for _ in sizes], "group": groups}
    where["pads"] = [g.between(0, (size - 1) // 2) for size in sizes * 2]
    where["output_padding"] = [g.between(0, stride - 1) for stride in strides]
    each = g.pick(1, 2) if groups > 1 else g.pick(1, 5, 16)
    weight = g.weights(shape[1], each, *sizes, scale=(groups / shape[1]) ** 0.5)
    return g.node("ConvTranspose", x, weight, *[g.weights(each * groups)] * g.maybe(), **where)


def pooling(g, x, shape):
    op = g.pick("MaxPool", "AveragePool")
    where = window(g, shape[2:], op == "MaxPool" or g.opset >= 19)
    # Before opset 22, ONNX's inferred shape counts a last window that lies wholly in the padding.
    ends = zip(
        where["kernel_shape"], where["strides"], where.get("pads", [0] * 4)[len(shape) - 2 :], strict=False
    )
    if "pads" in where and (g.opset >= 22 or all(stride <= size - after for size, stride, after in ends)):
        where["ceil_mode"] = g.between(0, 1)
    return g.node(op, x, **where, **({} if op == "MaxPool" else {"count_include_pad": g.between(0, 1)}))


def signal(g, x, shape):
    """A layer with one spatial axis."""
    flat = g.node("Reshape", x, g.integers(0, 0, -1))
    y = g.pick(convolution, transposed, pooling, batch_norm)(g, flat, (*shape[:2], shape[2] * shape[3]))
    return g.with_axes("Unsqueeze", activation(g, y, None), [g.pick(2, -1)], 13)


def batch_norm(g, x, shape):
    scale, bias, mean = (g.weights(shape[1]) for _ in range(3))
    return g.node("BatchNormalization", x, scale, bias, mean, g.weights(shape[1], least=0.3), epsilon=0.01)


def group_norm(g, x, shape):
    parameters = x, g.weights(shape[1]), g.weights(shape[1])
    if g.opset >= 21 and g.maybe():
        return g.node("GroupNormalization", *parameters, num_groups=2 - shape[1] % 2, epsilon=0.1)
    return g.node("InstanceNormalization", *parameters, epsilon=0.1)


def layer_norm(g, x, shape):
    if g.opset >= 17 and g.maybe():
        axis = g.pick(-1, -1, 2, 1)
        return g.node(
            "LayerNormalization",
            x,
            g.weights(*shape[axis:]),
            g.weights(*shape[axis:]),
            axis=axis,
            epsilon=0.1,
        )
    axis = g.pick(-1, -1, 1)
    centred = g.node("Sub", x, g.with_axes("ReduceMean", x, [axis], 18))
    variance = g.with_axes("ReduceMean", g.node("Pow", centred, g.constant(2)), [axis], 18)
    y = g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, g.constant(0.1))))
    return scaling(g, scaling(g, y, shape), shape)


def activation(g, x, _):
    def gelu():
        erf = g.node("Erf", g.node("Div", x, g.constant(g.pick(2**0.5, 2**0.5, 1.5))))
        return g.node("Mul", g.node("Mul", x, g.node("Add", erf, g.constant(1))), g.constant(0.5))

    plain = ["Relu"] * 5 + ["Sigmoid", "Tanh", "Elu", "Softplus", "Abs", "Neg", "Identity", "Dropout"]
    plain += ["HardSwish"] * (g.opset >= 14) + ["Mish"] * (g.opset >= 18) + ["Gelu"] * (g.opset >= 20)
    return g.pick(
        *[lambda: g.node(g.pick(*plain), x)] * 5,
        lambda: g.node("LeakyRelu", x, alpha=g.pick(0.1, 2.0, -0.5)),
        lambda: g.node("HardSigmoid", x, alpha=g.pick(0.2, 1 / 6)),
        lambda: g.node("Clip", x, g.constant(g.pick(0, 0, -0.5)), *[g.constant(g.pick(6, 0.5))] * g.maybe()),
        lambda: g.node("Mul", x, g.node("Sigmoid", x)),
        lambda: g.node("Mul", g.node("HardSigmoid", x, alpha=g.pick(0.2, 1 / 6)), x),
        lambda: g.node(g.pick("Softmax", "LogSoftmax"), x, axis=g.pick(1, 2, -1)),
        gelu,
    )()


def scaling(g, x, shape):
    """By a constant that is broadcast in some way."""
    lengths = g.pick((), (1,), shape[3:], shape[3:], (shape[1], 1, 1), (1, shape[1], 1, 1), (1, *shape[1:]))
    op = g.pick("Add", "Add", "Mul", "Mul", "Sub", "Div", "PRelu", "Max")
    operands = [x, g.weights(*lengths, least=0.5 if op == "Div" else -1)]
    return g.node(op, *(operands if op in ("Div", "PRelu") else g.random.sample(operands, 2)))


def residual(g, x, _):
    return g.node(g.pick("Add", "Add", "Add", "Sub", "Min", "Sum"), *g.random.sample([x, g.alike(x)], 2))


def block(g, x, shape):
    """As in a ResNet, with each part there or not."""
    size, groups = g.pick(1, 3), g.pick(1, shape[1])
    weight = g.weights(shape[1], shape[1] // groups, size, size, scale=(groups / shape[1]) ** 0.5 / size)
    y = g.node("Conv", x, weight, pads=[size // 2] * 4, group=groups)
    for layer in (batch_norm, scaling, activation, None, activation):
        if g.maybe(0.6):
            y = layer(g, y, shape) if layer else g.node("Add", *g.random.sample([y, g.alike(x)], 2))
    return y


def excitation(g, x, shape):
    pooled = g.pick(
        lambda: g.node(g.pick("GlobalAveragePool", "GlobalMaxPool"), x),
        lambda: g.with_axes(
            g.pick("ReduceMean", "ReduceMax"), x, g.pick([2, 3], [-1, -2], [1], [2], [1, 3]), 18
        ),
    )()
    return g.node(g.pick("Mul", "Mul", "Add"), *g.random.sample([x, g.node("Sigmoid", pooled)], 2))


def concat(g, x, _):
    axis = g.pick(1, 1, 2, 3)
    return g.node("Concat", x, *(g.alike(x, axis) for _ in range(g.between(0, 2))), axis=axis - g.pick(0, 4))


def split(g, x, shape):
    axis = g.pick(1, 1, 2, 3)
    if shape[axis] < 2:
        return g.node("Identity", x)
    sizes = [first := g.between(1, shape[axis] - 1), shape[axis] - first]
    if g.opset < 13:
        a, b = g.node("Split", x, outputs=2, axis=axis, split=sizes)
    else:
        a, b = g.node("Split", x, g.integers(*sizes), outputs=2, axis=axis)
    return g.pick(a, b) if g.maybe() else g.node("Concat", g.node("Relu", b), a, axis=axis)


def cut(g, x, shape):
    axes = g.random.sample([1, 2, 3], g.between(1, 3))
    starts, steps = (
        [g.between(-shape[i], shape[i] - 1) for i in axes],
        [g.pick(1, 1, 2, -1, -3) for _ in axes],
    )
    ends = [2**62 * np.sign(step) for step in steps]
    return g.node("Slice", x, *(g.integers(*part) for part in (starts, ends, axes, steps)))


def pad(g, x, shape):
    mode = g.pick("constant", "constant", "reflect", "edge", *["wrap"] * (g.opset >= 19))
    most = [0, g.pick(0, 0, 2), 2, 2] if mode == "constant" else [0, *(min(n - 1, 2) for n in shape[1:])]
    pads = [
        g.between(-(mode == "constant" and n > 2 and top > 0), top)
        for n, top in zip(shape * 2, most * 2, strict=True)
    ]
    return g.node("Pad", x, g.integers(*pads), *[g.constant(g.pick(0, 1.5))] * g.maybe(), mode=mode)


def resize(g, x, shape):
    mode, nothing = g.pick("nearest", "linear", "cubic"), g.constant([]) if g.opset < 13 else ""
    how = {"coordinate_transformation_mode": g.pick("half_pixel", "asymmetric", "pytorch_half_pixel")}
    if mode == "nearest":  # by factors that are exact in float32, in which ONNX Runtime rounds
        how["nearest_mode"] = g.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    elif g.maybe(0.3):
        how["coordinate_transformation_mode"] = "align_corners"
    if mode == "nearest" or g.maybe():
        scales = [g.pick(1, 2, 2, 4, *[0.5] * (n > 3)) for n in shape[2:]]
        return g.node("Resize", x, nothing, g.constant([1, 1, *scales]), mode=mode, **how)
    kept = g.node("Slice", g.node("Shape", x), g.integers(0), g.integers(2))
    sizes = g.node("Concat", kept, g.integers(g.between(2, 20), g.between(2, 20)), axis=0)
    return g.node("Resize", x, nothing, nothing, sizes, mode=mode, **how)


def transpose(g, x, _):
    return g.node(
        "Transpose", x, perm=g.pick([0, 2, 3, 1], [0, 3, 1, 2], [0, *g.random.sample([1, 2, 3], 3)])
    )


def reshape(g, x, shape):
    if shape[1] % 4 == 0 and g.maybe():
        return g.node("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))
    if shape[2] % 2 == shape[3] % 2 == 0 and g.maybe():
        return g.node("SpaceToDepth", x, blocksize=2)
    batch = g.with_axes("Unsqueeze", g.node("Gather", g.node("Shape", x), g.constant(0, np.int64)), [0], 13)
    lengths = g.integers(*g.random.sample([-1, *g.random.sample(shape[1:], 2)], 3))
    return g.node("Reshape", x, g.node("Concat", batch, lengths, axis=0))


def product(g, x, shape):
    width = g.pick(shape[3], 5, 16)
    y = g.node("MatMul", x, g.weights(shape[3], width, scale=shape[3] ** -0.5))
    return g.node("Add", y, g.weights(width)) if g.maybe() else y


def mix_channels(g, x, shape):
    """As in ConvNeXt."""
    y, turned = g.node("Transpose", x, perm=[0, 2, 3, 1]), (shape[0], *shape[2:], shape[1])
    y = product(g, layer_norm(g, y, turned) if g.maybe() else y, turned)
    return g.node("Transpose", activation(g, y, None), perm=[0, 3, 1, 2])


def attention(g, x, shape):
    scores = g.node("MatMul", x, g.node("Transpose", g.node("Tanh", g.alike(x)), perm=[0, 1, 3, 2]))
    scores = (
        g.node("Div", scores, g.constant(shape[3])) if g.maybe() else g.node("Mul", g.constant(0.1), scores)
    )
    if g.maybe():
        scores = g.node(
            "Add", scores, g.weights(*g.pick((shape[2],), (shape[1], shape[2], shape[2]), (shape[2], 1)))
        )
    return g.node("MatMul", g.node("Softmax", scores, axis=g.pick(-1, -1, 3, 2)), g.alike(x))


def head(g, x, shape):
    width, depth, turned = g.pick(1, 7, 16), int(np.prod(shape[1:])), g.between(0, 1)
    weight = g.weights(*((width, depth) if turned else (depth, width)), scale=depth**-0.5)
    bias = [g.weights(*g.pick((width,), (1, width), (1,)))] * g.maybe(0.8)
    y = g.node(
        "Gemm",
        g.node("Flatten", x),
        weight,
        *bias,
        transB=turned,
        alpha=g.pick(1.0, 0.5),
        beta=g.pick(1.0, 2.0),
    )
    if g.maybe():
        y = batch_norm(g, y, (shape[0], width))
    return g.with_axes("Unsqueeze", g.node(g.pick("Relu", "Tanh"), y), [2, 3], 13)


LAYERS = (
    *(convolution, block, activation, residual) * 3,
    *(
        pooling,
        signal,
        batch_norm,
        group_norm,
        layer_norm,
        scaling,
        excitation,
        concat,
        split,
        cut,
        pad,
        resize,
    ),
    *(transposed, transpose, reshape, product, mix_channels, attention, head),
)


def random_model(seed):
    """The model, and two inputs for it, of different batches if it allows that."""
    g = Builder(seed)
    for _ in range(g.between(1, 10)):
        g.grow()
    used = {name for node in g.nodes for name in node.input}
    floats = [node.output[0] for node in g.nodes if node.output[0] in g.shapes or node.op_type in INNER]
    outputs = [name for name in floats if name not in used or g.maybe(0.08)] or list(g.shapes)[-1:]
    shape, dynamic = g.shapes["x"], g.maybe()
    model = g.model(outputs, {"x": ("n", "c", "h", None) if dynamic else shape})
    return model, [
        g.numbers.standard_normal((shape[0] + more, *shape[1:]), np.float32) for more in (0, dynamic)
    ]
