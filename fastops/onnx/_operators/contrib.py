"""The fused operators that ONNX Runtime's optimizers write into files, in terms of ONNX's own.

Each function gets a `Writer`, the node and its inputs' names, and returns the name of the node's result.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastops import nn
from fastops._arrays import FLOAT32, Array, stand_in
from fastops.nn._matrices import product_shape
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.arguments import other_than, unknown_choice
from fastops.onnx._operators.registry import Kernel, Signature, Writer, calling, lowered, operator

# The activations of FusedConv and FusedGemm, and the attributes that their parameters become.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("", "Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}
CONV_ATTRIBUTES = {"auto_pad": "NOTSET", "group": 1} | dict.fromkeys(
    ("dilations", "kernel_shape", "pads", "strides"), tuple
)
_GEMM = {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0}
_TRANSPOSES = ("transA", "transB", "transBatchA", "transBatchB")
_EPSILON = 1e-12


def _only(node: Node, names: Sequence[str]) -> dict[str, Any]:
    return {name: node.attributes[name] for name in names if name in node.attributes}


def plus(write: Writer, x: str, *terms: str) -> str:
    for term in filter(None, terms):
        x = write("Add", x, term)
    return x


def _lacks_conv_activation(node: Node, _: object) -> str | None:
    name, parameters = node.attributes["activation"], node.attributes.get("activation_params", ())
    wanted = ("min", "max") if name == "Clip" else _ACTIVATIONS.get(name)
    if wanted is None or len(parameters) < len(wanted) or any(isinstance(one, bytes) for one in parameters):
        return f"activation={name!r} and {len(parameters)} activation_params"
    return None


@lowered(
    "com.microsoft.FusedConv",
    Signature(
        "float float float? float?",
        attributes=CONV_ATTRIBUTES | {"activation": "", "activation_params": tuple},
    ),
    lacks=_lacks_conv_activation,
)
def fused_conv(write: Writer, node: Node, x: str, weight: str, bias: str = "", residual: str = "") -> str:
    y = plus(write, write("Conv", x, weight, bias, **_only(node, list(CONV_ATTRIBUTES))), residual)
    name, parameters = node.attributes["activation"], node.attributes.get("activation_params", ())
    if name == "Clip":
        return write(name, y, *(np.array(limit, FLOAT32) for limit in parameters[:2]))
    return write(name, y, **dict(zip(_ACTIVATIONS[name], parameters, strict=False))) if name else y


@lowered(
    "com.microsoft.FusedGemm",
    Signature(
        "float float float?",
        attributes=_GEMM
        | {"activation": ""}
        | {f"activation_{one}": float for one in ("alpha", "beta", "gamma")},
    ),
    lacks=lambda node, _: unknown_choice(node, {"activation": _ACTIVATIONS}),
)
def fused_gemm(write: Writer, node: Node, *inputs: str) -> str:
    y, name = write("Gemm", *inputs, **_only(node, list(_GEMM))), node.attributes["activation"]
    given = _only(node, [f"activation_{one}" for one in _ACTIVATIONS[name]])
    return (
        write(name, y, **{key.removeprefix("activation_"): one for key, one in given.items()}) if name else y
    )


@lowered(
    "com.microsoft.FusedMatMul",
    Signature("float float", attributes={"alpha": 1.0} | dict.fromkeys(_TRANSPOSES, 0)),
)
def fused_matmul(write: Writer, node: Node, a: str, b: str) -> str:
    transposes, alpha = _only(node, _TRANSPOSES), node.attributes["alpha"]
    if transposes["transB"] and b in write.constants and write.constants[b].ndim == 2:
        b, transposes["transB"] = write("Transpose", b), 0  # a weight, which can then be packed
    y = write("TransposedMatMul", a, b, **transposes) if any(transposes.values()) else write("MatMul", a, b)
    return y if alpha == 1 else write("Mul", y, np.array(alpha, FLOAT32))


@operator("TransposedMatMul", internal=True)
def transposed_matmul(node: Node, a: Tensor, b: Tensor) -> Kernel:
    """Build a product of transposed views, which ONNX's Transpose cannot name without knowing the ranks."""

    def turned(array: Array, which: str) -> Array:
        if array.ndim > 2 and node.attributes[f"transBatch{which}"]:
            array = np.moveaxis(array, 0, -2)
        return array.swapaxes(-1, -2) if array.ndim > 1 and node.attributes[f"trans{which}"] else array

    _, shape = product_shape(turned(stand_in(a.shape, FLOAT32), "A"), turned(stand_in(b.shape, FLOAT32), "B"))
    return Kernel(
        shape, calling(lambda left, right, out: nn.matmul(turned(left, "A"), turned(right, "B"), out=out))
    )


@lowered("com.microsoft.Gelu", Signature("float"))
@lowered("com.microsoft.BiasGelu", Signature("float float"))
@lowered("com.microsoft.FastGelu", Signature("float float?"))
def gelu(write: Writer, node: Node, x: str, bias: str = "") -> str:
    return write("Gelu", plus(write, x, bias), approximate="tanh" if "Fast" in node.op else "none")


@lowered("com.microsoft.QuickGelu", Signature("float", attributes={"alpha": 1.702}))
def quick_gelu(write: Writer, node: Node, x: str) -> str:
    return write("Swish", x, alpha=node.attributes["alpha"])


@lowered(
    "SimplifiedLayerNormalization",
    Signature("float float", "float float", {"axis": -1, "epsilon": 1e-5, "stash_type": 1}),
    limits="no output of statistics",
    outputs=1,
)
def simplified_norm(write: Writer, node: Node, x: str, scale: str) -> str:
    return write("RMSNormalization", x, scale, **_only(node, ("axis", "epsilon")))


@lowered(
    "com.microsoft.SkipLayerNormalization",
    Signature("float float float float? float?", "float float float float", {"epsilon": _EPSILON}),
)
def skip_norm(
    write: Writer, node: Node, x: str, skip: str, gamma: str, beta: str = "", bias: str = ""
) -> str:
    total = plus(write, x, bias, skip)  # in the order in which the layer before can take them in
    if node.place == 3:
        return total
    return write("LayerNormalization", total, gamma, beta, place=node.place, places=3, **node.attributes)


@lowered(
    "com.microsoft.SkipSimplifiedLayerNormalization",
    Signature("float float float float?", "float float float float", {"epsilon": _EPSILON}),
    lacks=lambda node, _: "an output of statistics" if node.place in (1, 2) else None,
    limits="no output of statistics",
)
def skip_simplified_norm(write: Writer, node: Node, x: str, skip: str, gamma: str, bias: str = "") -> str:
    total = plus(write, x, bias, skip)
    return total if node.place else write("RMSNormalization", total, gamma, **node.attributes)


@lowered(
    "com.microsoft.EmbedLayerNormalization",
    Signature(
        "int32 int32? float float float? float float int32? int32?",
        "float int32 float",
        {"epsilon": _EPSILON, "mask_index_type": int},
    ),
)
def embed_norm(write: Writer, node: Node, ids: str, segments: str, *others: str) -> str:
    by_word, by_position, by_segment, gamma, beta, mask, positions = (*others, "", "")[:7]
    shape, zero, one = write("Shape", ids, dtype=np.int64), np.array(0, np.int64), np.array(1, np.int64)
    if node.place == 1 and mask:
        return write("ReduceSum", mask, one[None], dtype=np.int32, keepdims=0)
    if node.place == 1:
        batch = write("Gather", shape, zero[None], dtype=np.int64)
        return write("Expand", np.array(0, np.int32), batch, dtype=np.int32)
    positions = positions or write(
        "Range", zero, write("Gather", shape, one, dtype=np.int64), one, dtype=np.int64
    )
    lookups = (by_word, ids), (by_position, positions), (by_segment, segments)
    total = plus(write, *(write("Gather", *pair) for pair in lookups if all(pair)))
    return (
        total if node.place else write("LayerNormalization", total, gamma, beta, **_only(node, ["epsilon"]))
    )


def _lacks_attention(node: Node, _: object) -> str | None:
    sizes = node.attributes.get("qkv_hidden_sizes", (1, 1, 1))
    if len(sizes) != 3 or not all(isinstance(one, int) for one in sizes):
        return f"qkv_hidden_sizes={sizes}"
    return other_than(node, do_rotary=0, past_present_share_buffer=0)


@lowered(
    "com.microsoft.Attention",
    Signature(
        "float float float? int32? float? float? int32?",
        "float float",
        {"num_heads": int, "scale": 0.0, "mask_filter_value": -10000.0, "unidirectional": 0}
        | {
            "qkv_hidden_sizes": tuple,
            "do_rotary": 0,
            "rotary_embedding_dim": 0,
            "past_present_share_buffer": 0,
        },
        ("num_heads",),
    ),
    lacks=_lacks_attention,
    limits="no rotation or shared cache buffer",
)
def projected_attention(write: Writer, node: Node, x: str, weights: str, *others: str) -> str:
    bias, mask, past, added = (*others, "", "", "", "")[:4]
    sizes = (
        np.array(node.attributes["qkv_hidden_sizes"], np.int64)
        if "qkv_hidden_sizes" in node.attributes
        else ""
    )

    def third(whole: str, place: int) -> str:
        return whole and write("Split", whole, sizes, axis=-1, place=place, places=3)

    projected = [plus(write, write("MatMul", x, third(weights, i)), third(bias, i)) for i in range(3)]
    return attend(write, node, projected, mask, past, added)


def attend(write: Writer, node: Node, projected: Sequence[str], mask: str, past: str, added: str = "") -> str:
    """Write what follows the projections in ONNX Runtime's Attention."""
    cache = [past and write("Gather", past, np.array(i, np.int64)) for i in range(2)]
    options = _only(node, ("num_heads", "scale", "mask_filter_value", "unidirectional"))
    result, *present = (
        write(
            "com.microsoft.MultiHeadAttention",
            *projected,
            "",
            mask,
            added,
            *cache,
            place=i,
            places=3,
            **options,
        )
        for i in range(1 + 2 * node.place)
    )
    if not present:
        return result
    return write("Concat", *(write("Unsqueeze", one, np.zeros(1, np.int64)) for one in present), axis=0)
