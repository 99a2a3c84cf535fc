"""The fused operators that ONNX Runtime's optimizers write into files, against ONNX Runtime."""

import numpy as np
import pytest

from fastops.onnx import InferenceSession, ModelError
from tests.onnx.models import noise
from tests.onnx.nodes import compare_node, node_model, run_node

pytestmark = pytest.mark.peer
MS = "com.microsoft."
X, ROW, IDS = noise(2, 5, 32), noise(32), np.int32([[1, 6, 2, 0, 3], [4, 4, 5, 1, 0]])
FLAGS = np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
CONV = noise(1, 4, 9, 8), noise(6, 2, 3, 3), noise(6)
TABLES = noise(7, 32), noise(9, 32), noise(2, 32), ROW, -ROW
ANGLES = np.cos(noise(20, 8)), np.sin(noise(20, 8))


@pytest.fixture(autouse=True)
def layouts(set_layouts):
    set_layouts(0.5)


def case(op, *inputs, **options):
    return pytest.param(op, inputs, options, id=op)


@pytest.mark.parametrize("fed", [1, 9], ids=["weights", "fed"])
@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        case(MS + "FusedConv", *CONV, group=2, activation="Relu", strides=[2, 1]),
        case(MS + "FusedConv", *CONV, noise(1, 6, 9, 8), group=2, pads=[1] * 4, activation="Tanh"),
        case(MS + "FusedConv", *CONV[:2], group=2, activation="Clip", activation_params=[0.0, 6.0]),
        case(MS + "FusedConv", *CONV, group=2, activation="HardSigmoid", activation_params=[0.3, 0.4]),
        case(MS + "FusedGemm", X[0], noise(7, 32), noise(7), transB=1, alpha=0.5, activation="Relu"),
        case(MS + "FusedGemm", X[0], noise(5, 7), transA=1, activation="LeakyRelu", activation_alpha=0.2),
        case(MS + "FusedMatMul", X, noise(32, 7), alpha=0.3),
        case(MS + "FusedMatMul", X, noise(7, 32), transB=1),
        case(MS + "FusedMatMul", X, noise(2, 3, 5), transA=1, transB=1, alpha=2.0),
        case(
            MS + "FusedMatMul", noise(5, 2, 3, 4), noise(6, 2, 3, 4), transBatchA=1, transBatchB=1, transB=1
        ),
        case(MS + "Gelu", X),
        case(MS + "BiasGelu", X, ROW),
        case(MS + "FastGelu", X, ROW),
        case(MS + "QuickGelu", X),
        case(MS + "QuickGelu", X, alpha=1.0),
        case("LayerNormalization", X, ROW, -ROW, opset=11),
        case("SimplifiedLayerNormalization", X, ROW, epsilon=0.1, opset=14),
        case(MS + "SkipLayerNormalization", X, X[::-1], ROW),
        case(MS + "SkipLayerNormalization", X, X[0], ROW, -ROW, ROW / 2, epsilon=0.1, outputs=[1, 0, 0, 1]),
        case(MS + "SkipSimplifiedLayerNormalization", X, X[::-1], ROW, -ROW, outputs=[1, 0, 0, 1]),
        case(MS + "EmbedLayerNormalization", IDS, IDS % 2, *TABLES, FLAGS, outputs=3),
        case(
            MS + "EmbedLayerNormalization", IDS, None, *TABLES[:2], None, ROW, ROW, None, IDS[:1], outputs=2
        ),
        case(MS + "RotaryEmbedding", X, [3], *ANGLES),
        case(MS + "RotaryEmbedding", X, IDS.astype(np.int64), *ANGLES, interleaved=1),
        case(MS + "RotaryEmbedding", noise(2, 3, 5, 20), [0], *ANGLES, num_heads=3, rotary_embedding_dim=16),
        case(MS + "Attention", X, noise(32, 40) / 4, noise(40), num_heads=2, qkv_hidden_sizes=[16, 16, 8]),
        case(
            MS + "Attention",
            *(X, noise(32, 48) / 4, noise(48), None, noise(2, 2, 2, 3, 8)),
            num_heads=2,
            unidirectional=1,
            outputs=2,
        ),
        case(
            MS + "MultiHeadAttention", X, noise(2, 7, 32), noise(2, 7, 12), noise(76), num_heads=4, scale=0.1
        ),
        case(MS + "MultiHeadAttention", X, noise(2, 4, 7, 8), -noise(2, 4, 7, 8), noise(96), num_heads=4),
        case(
            MS + "MultiHeadAttention",
            *(X, X[::-1], -X, None, None, noise(1, 4, 5, 8), noise(2, 4, 3, 8), -noise(2, 4, 3, 8)),
            num_heads=4,
            unidirectional=1,
            outputs=3,
        ),
    ],
)
def test_as_onnxruntime(op, inputs, options, fed):
    compare_node(op, *inputs, fed=fed, **options)


@pytest.mark.parametrize("added", [None, noise(2, 1, 5, 5)])
@pytest.mark.parametrize("mask", [FLAGS, [4, 2], [5, 4, 1, 2], noise(2, 5, 5) > -0.5, [5, 0]])
def test_padding_masks(mask, added):
    inputs = X, noise(32, 48) / 4, noise(48), np.int32(mask), None, added
    compare_node(MS + "Attention", *inputs, num_heads=2, mask_filter_value=-20.0, fed=4)


def grouped(tokens, room, ends, packed=False):
    batch = len(ends)
    new = [noise(batch, tokens, width, seed=seed) for seed, width in enumerate((64, 32, 32))]
    new = [np.concatenate(new, 2), None, None] if packed else new
    return [*new, *noise(2, batch, 2, room, 16), np.int32(ends) - 1, np.int32(max(ends))]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("tokens", "room", "ends"), [(5, 0, [5, 5]), (5, 12, [5]), (1, 7, [8, 8]), (1, 12, [9, 4]), (3, 6, [9])]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 3},
        {"softcap": 1.5},
    ],
)
def test_group_query_attention(tokens, room, ends, packed, options):
    inputs = grouped(tokens, room, ends, packed) + list(ANGLES) * ("do_rotary" in options)
    compare_node(
        MS + "GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, outputs=3, fed=7, **options
    )


@pytest.mark.parametrize(("tokens", "room", "ends"), [(1, 7, [8, 6]), (4, 0, [4, 4]), (3, 2, [5])])
def test_group_query_attention_with_positions_and_a_bias(tokens, room, ends):
    positions, added = IDS[: len(ends), :tokens].astype(np.int64), noise(len(ends), 1, tokens, max(ends))
    inputs = *grouped(tokens, room, ends), *ANGLES, positions, added
    compare_node(MS + "GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, outputs=3, do_rotary=1)


def test_lowered_layers_are_packed_and_fused():
    model, _ = node_model(MS + "FusedConv", *CONV, group=2, activation="Relu")
    assert "Conv+Relu" in str(InferenceSession(model).explain()).replace(" ", "")


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        case(MS + "FusedConv", *CONV, activation="Clip"),
        case(MS + "FusedGemm", X[0], noise(32, 2), activation="ScaledTanh"),
        case(MS + "Attention", X, noise(32, 48), num_heads=2, do_rotary=1),
        case(MS + "MultiHeadAttention", X, num_heads=2),
        case(MS + "GroupQueryAttention", *grouped(1, 3, [4]), num_heads=4, kv_num_heads=2, smooth_softmax=1),
        case(
            MS + "GroupQueryAttention",
            *grouped(1, 3, [4]),
            *[None] * 4,
            noise(4),
            num_heads=4,
            kv_num_heads=2,
        ),
    ],
)
def test_what_is_not_supported_is_refused_at_load(op, inputs, options):
    with pytest.raises(ModelError, match=f"lacks: {op} with"):
        run_node(op, *inputs, **options)


def test_lengths_beyond_the_cache_are_refused():
    with pytest.raises(ValueError, match="seqlens_k does not suit"):
        run_node(MS + "GroupQueryAttention", *grouped(1, 3, [9]), num_heads=4, kv_num_heads=2)
