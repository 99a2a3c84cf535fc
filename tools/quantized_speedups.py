"""Times quantized models on fastops, against its peers on the same file and fastops on the float32 one.

Prints Markdown. The first run downloads, exports and quantizes the models, which takes some minutes.
MobileNetV2 has random weights. An error is the norm of the difference from the float32 model's first output,
as a share of that output's norm. OpenVINO's cells are blank if it is not installed, or refuses the file.
"""

import argparse
import logging
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import model_speedups
import numpy as np
from model_speedups import Feed, block, file_of, fresh_start, peer_session, print_row

import fastops
from fastops.onnx import InferenceSession
from fastops.runner import BenchmarkConfig
from fastops.runner.models.openvino_session import OpenVinoSession, import_openvino
from fastops.runtime.timing import interleave

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CALIBRATION, PHOTOS = ("chelsea", "coffee", "astronaut", "rocket"), ("hubble_deep_field", "retina", "cat")
LENGTHS = (9, 23, 40, 57, 128)  # of MiniLM's inputs, which take turns
LAYERS, HEADS, DEPTH, CACHED = 30, 3, 64, 64  # SmolLM2's cache, and the tokens in it
CACHES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]
WORSE = 1.5  # times ONNX Runtime's error is a wrong result: two exact runtimes differ by their roundings


def pixels(name: str) -> Any:
    photo = import_module("PIL.Image").fromarray(getattr(import_module("skimage.data"), name)())
    values = (np.asarray(photo.resize((224, 224))) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)


def export_smollm(path: Path) -> None:
    torch, transformers = import_module("torch"), import_module("transformers")

    class Step(torch.nn.Module):  # type: ignore[name-defined, misc]
        def __init__(self) -> None:
            super().__init__()
            load = transformers.AutoModelForCausalLM.from_pretrained
            self.model = load(SMOLLM, attn_implementation="eager", dtype=torch.float32).eval()

        def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
            cache = transformers.DynamicCache()
            for layer in range(LAYERS):
                cache.update(*past[2 * layer : 2 * layer + 2], layer)
            logits = self.model(ids, mask, positions, cache, use_cache=True).logits
            return logits, *(one for layer in cache.layers for one in (layer.keys, layer.values))

    feed = tokens_feed(2, 5, 7)
    free = {name: {0: "batch", 1 + (one.ndim > 2): f"{name} length"} for name, one in feed.items()}
    names = {"input_names": list(feed), "output_names": ["logits", *(f"present.{one}" for one in CACHES)]}
    with warnings.catch_warnings(action="ignore"):
        example = tuple(map(torch.from_numpy, feed.values()))
        torch.onnx.export(Step(), example, path, dynamo=False, opset_version=17, dynamic_axes=free, **names)


def tokens_feed(batch: int, tokens: int, cached: int) -> Feed:
    return {
        "input_ids": np.random.default_rng(0).integers(100, 5000, (batch, tokens)),
        "attention_mask": np.ones((batch, cached + tokens), np.int64),
        "position_ids": np.tile(np.arange(cached, cached + tokens), (batch, 1)),
    } | {f"past_key_values.{one}": np.zeros((batch, HEADS, cached, DEPTH), np.float32) for one in CACHES}


def to_qdq(source: Path, target: Path) -> None:
    """Quantize with unsigned activations: on x86, ONNX Runtime takes twice as long over signed ones."""
    feeds = ({"pixels": pixels(name)} for name in CALIBRATION)
    reader = SimpleNamespace(get_next=partial(next, feeds, None))
    tools = import_module("onnxruntime.quantization")
    tools.quantize_static(source, target, reader, per_channel=True, activation_type=tools.QuantType.QUInt8)


def published_minilm(_: Path, target: Path) -> None:
    download = import_module("huggingface_hub").hf_hub_download
    shutil.copyfile(download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), target)


def to_four_bits(source: Path, target: Path) -> None:
    """Quantize products and embeddings in blocks of 32, and let ONNX Runtime use its fastest kernel."""
    onnx = import_module("onnx")
    model = onnx.version_converter.convert_version(onnx.load(source), 21)  # which int4 needs
    quantizer = import_module("onnxruntime.quantization.matmul_nbits_quantizer").MatMulNBitsQuantizer(
        model, block_size=32, is_symmetric=True, accuracy_level=4, op_types_to_quantize=("MatMul", "Gather")
    )
    quantizer.process()
    target.write_bytes(quantizer.model.model.SerializeToString())


QUANTIZERS: dict[str, Callable[[Path, Path], None]] = {
    "resnet50": to_qdq,
    "mobilenetv2": to_qdq,
    "minilm": published_minilm,
    "smollm": to_four_bits,
}


def files_of(name: str, folder: Path) -> tuple[Path, Path]:
    """Return the quantized file and the float32 one."""
    plain = file_of(name, folder, model_speedups.MODELS.get(name, export_smollm))
    return file_of(f"{name}-quantized", folder, partial(QUANTIZERS[name], plain)), plain


def feeds_for(name: str, batch: int, plain: InferenceSession) -> list[Feed]:
    if name == "smollm":  # one token, after a prompt
        cache = plain.run(None, tokens_feed(batch, CACHED, 0))[1:]
        names = [f"past_key_values.{one}" for one in CACHES]
        return [tokens_feed(batch, 1, CACHED) | dict(zip(names, cache, strict=True))]
    if name == "minilm":
        whole = model_speedups.feed_for(name, batch)
        return [{key: one[:, :length].copy() for key, one in whole.items()} for length in LENGTHS]
    return [{"pixels": np.concatenate([pixels((CALIBRATION + PHOTOS)[i % 7]) for i in range(batch)])}]


def run_all(session: Any, feeds: Sequence[Feed]) -> list[Any]:
    return [session.run(None, feed)[0] for feed in feeds]


def error(found: Sequence[Any], right: Sequence[Any]) -> float:
    a, b = (np.concatenate([one.ravel() for one in outputs]) for outputs in (found, right))
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


def on_openvino(path: Path, threads: int) -> list[OpenVinoSession]:
    """Return a session on OpenVINO, or none."""
    try:
        return [OpenVinoSession(import_openvino(), str(path), threads)] if find_spec("openvino") else []
    except RuntimeError as refusal:
        print(f"OpenVINO refuses {path.name}: {refusal}", file=sys.stderr)
        return []


def speed_rows(name: str, options: argparse.Namespace) -> Iterator[list[str]]:
    quantized, plain = files_of(name, options.folder)
    ours = InferenceSession(quantized), InferenceSession(plain)
    for threads in options.threads:
        sessions = [*ours, peer_session(quantized, threads, spinning=True), *on_openvino(quantized, threads)]
        for batch in options.batch:
            with fastops.use_threads(threads):
                feeds = feeds_for(name, batch, ours[1])
                calls = [partial(run_all, session, feeds) for session in sessions]
                found, right, *theirs = (call() for call in calls)
                errors = [error(one, right) for one in (found, *theirs)]
                if errors[0] > WORSE * errors[1]:
                    sys.exit(f"{name}'s error at batch {batch} is {errors[0]:.3f}, against {errors[1]:.3f}")
                deadline, rounds = time.perf_counter() + options.seconds, []
                for times in interleave([partial(block, call) for call in calls]):
                    rounds.append(times)
                    if time.perf_counter() > deadline:
                        break
            fast, in_float32, in_onnxruntime, *others = np.transpose(rounds)
            speedups = [f"{np.median(slow / fast):.2f}x" for slow in (in_onnxruntime, in_float32, *others)]
            shares, blank = [f"{one:.1%}" for one in errors], [""] * (not others)
            milliseconds = f"{1e3 * np.median(fast) / len(feeds):.2f}"
            yield [str(threads), str(batch), milliseconds, *speedups, *blank, *shares, *blank]


def memory_rows(name: str, options: argparse.Namespace) -> Iterator[list[str]]:
    quantized, plain = files_of(name, options.folder)
    feed = tokens_feed(1, 1, CACHED) if name == "smollm" else model_speedups.feed_for(name, 1)
    config = partial(BenchmarkConfig, inputs=feed, warmup_iterations=0, measurement_iterations=2)
    runs = (quantized, "fastops"), (plain, "fastops"), (quantized, "onnxruntime")
    peaks = [fresh_start(config(path), backend)[2] for path, backend in runs]
    yield [f"{one:.0f}" for one in (quantized.stat().st_size / 2**20, *peaks)]


TABLES = {
    "speed": (
        speed_rows,
        "threads | batch | ms | speedup | speedup over float32 | speedup over OpenVINO | error"
        " | onnxruntime's error | OpenVINO's error",
    ),
    "memory": (memory_rows, "file, MiB | peak memory added, MiB | in float32 | in onnxruntime"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=QUANTIZERS, default=list(QUANTIZERS), help="default: all")
    add("--table", nargs="+", choices=TABLES, default=["speed"], help="default: speed")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--batch", nargs="+", type=int, default=[1, 8], metavar="N", help="default: 1 8")
    add("--seconds", type=float, default=2, help="for a row of speeds (default: 2)")
    add(
        "--folder",
        type=Path,
        default=Path(__file__).parents[1] / "build/onnx-models",
        help="keeps the models",
    )
    options = parser.parse_args()
    if min(*options.threads, *options.batch) < 1 or not 0 <= options.seconds < np.inf:
        parser.error("--threads and --batch must be at least 1, and --seconds a finite time")
    logging.disable(logging.WARNING)  # the quantizers' advice
    import_module("onnxruntime").set_default_logger_severity(3)
    print(f"Tier {fastops.active_tier()}, onnxruntime {version('onnxruntime')}; medians")
    for rows, headings in map(TABLES.__getitem__, options.table):
        print(f"\n| model | {headings} |\n|---|{'--:|' * (headings.count('|') + 1)}")
        for name in options.model:
            for cells in rows(name, options):
                print_row([name, *cells])


if __name__ == "__main__":
    main()
