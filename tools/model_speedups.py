"""Times whole models on fastops and on ONNX Runtime with all its optimizations. Prints Markdown.

The first run downloads and exports the models. ResNet-18 and MobileNetV2 have random weights.
"""

import argparse
import shutil
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import fastops
from fastops.layout import LayoutOptimizer
from fastops.onnx import InferenceSession
from fastops.runner import BenchmarkConfig
from fastops.runner.engine.checking import difference
from fastops.runner.instruments.quiet import wait_for_quiet
from fastops.runner.models.processes import run_apart
from fastops.runtime.timing import Call, interleave, seconds

Feed = dict[str, Any]

TOKENS = 128
BLOCK_SECONDS = 0.1
LEAST_ROUNDS = 3
BACKENDS = ("onnxruntime", "fastops")


def export(model: Any, path: Path) -> None:
    torch = import_module("torch")
    names = {"input_names": ["pixels"], "output_names": ["logits"]}
    free = {"pixels": {0: "batch"}, "logits": {0: "batch"}}
    with warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(
            model.eval(), example, path, dynamo=False, opset_version=17, dynamic_axes=free, **names
        )


def untrained(family: str, path: Path, **config: object) -> None:
    """Export a model with random weights. Its batch norms learn from noise, or its values would dwindle."""
    torch, transformers = import_module("torch"), import_module("transformers")
    torch.manual_seed(0)
    settings = getattr(transformers, f"{family}Config")(num_labels=1000, **config)
    model = getattr(transformers, f"{family}ForImageClassification")(settings).train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model(torch.randn(4, 3, 224, 224))
    export(model, path)


def resnet50(path: Path) -> None:
    export(
        import_module("transformers").ResNetForImageClassification.from_pretrained("microsoft/resnet-50"),
        path,
    )


def minilm(path: Path) -> None:
    hub = import_module("huggingface_hub")
    shutil.copyfile(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


MODELS: dict[str, Callable[[Path], None]] = {
    "resnet18": partial(
        untrained, "ResNet", layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]
    ),
    "resnet50": resnet50,
    "mobilenetv2": partial(untrained, "MobileNetV2", tf_padding=False),
    "minilm": minilm,
}


def file_of(name: str, folder: Path, make: Callable[[Path], None]) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        make(unfinished := path.with_suffix(".part"))
        unfinished.replace(path)
    return path


def feed_for(name: str, batch: int) -> Feed:
    rng = np.random.default_rng(0)
    if name != "minilm":
        return {"pixels": rng.standard_normal((batch, 3, 224, 224), np.float32)}
    ids = rng.integers(1000, 30000, (batch, TOKENS))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def peer_session(path: Path, threads: int, spinning: bool) -> Any:
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spinning)))
    return runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def block(call: Call) -> float:
    """Return the median of a few runs, once other threads rest and a first run has woken its own."""
    wait_for_quiet()
    repeats = max(round(BLOCK_SECONDS / seconds(call)), 1)
    return statistics.median(seconds(call) for _ in range(repeats))


def speed_cells(ours: Call, peers: Sequence[Call], budget: float) -> list[str]:
    """Time fastops against the quickest of `peers`.

    Each round gives a ratio, as the machine's speed drifts.
    """
    deadline, rounds = time.perf_counter() + budget, []
    for times in interleave([partial(block, call) for call in (ours, *peers)]):
        rounds.append(times)
        if len(rounds) >= LEAST_ROUNDS and time.perf_counter() > deadline:
            break
    fast, *others = 1e3 * np.transpose(rounds)
    slow = min(others, key=np.median)
    low, middle, high = np.percentile(slow / fast, [25, 50, 75])
    return [f"{np.median(slow):.2f}", f"{np.median(fast):.2f}", f"{middle:.2f}x", f"{low:.2f} to {high:.2f}"]


def speed_rows(name: str, path: Path, threads: int, options: argparse.Namespace) -> Iterator[list[str]]:
    sessions = [InferenceSession(path)]
    sessions += [peer_session(path, threads, spinning) for spinning in (True, False)[: min(threads, 2)]]
    for batch in options.batch:
        ours, *peers = (partial(session.run, None, feed_for(name, batch)) for session in sessions)
        for peer in peers:
            if wrong := difference(ours(), peer(), rtol=1e-4):
                sys.exit(f"{name} at batch {batch} departs from onnxruntime's result: {wrong}")
        yield [str(batch), *speed_cells(ours, peers, options.seconds)]


def fresh_start(config: BenchmarkConfig, backend: str) -> tuple[float, float, float]:
    """Return a new process's milliseconds to load and to the first result, and the most MiB that it adds."""
    (results,) = run_apart(config, [backend]).results
    if results.error:
        sys.exit(f"{backend} failed on {config.model_path}: {results.error}")
    grown = (results.peak_memory_mb or np.nan) - (results.memory_before_load_mb or np.nan)
    return results.loads_ms[0], results.loads_ms[0] + results.runs[0].latency_ms, grown


def load_rows(name: str, path: Path, threads: int, options: argparse.Namespace) -> Iterator[list[str]]:
    for batch in options.batch:
        config = BenchmarkConfig(
            path, inputs=feed_for(name, batch), warmup_iterations=0, measurement_iterations=2
        )
        starts = [[fresh_start(config, backend) for backend in BACKENDS] for _ in range(options.loads)]
        figures = np.median(starts, axis=0).T
        yield [str(batch), *(f"{ours:.0f} / {theirs:.0f} = {ours / theirs:.2f}" for theirs, ours in figures)]


TABLES = {
    "speed": (speed_rows, ["onnxruntime, ms", "fastops, ms", "speedup", "quartiles"]),
    "load": (
        load_rows,
        ["load, ms (fastops / onnxruntime)", "to the first result, ms", "peak memory added, MiB"],
    ),
}


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=MODELS, default=list(MODELS), help="default: all")
    add("--table", nargs="+", choices=TABLES, default=list(TABLES), help="default: both")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--batch", nargs="+", type=int, default=[1, 8], metavar="N", help="default: 1 8")
    add(
        "--seconds",
        type=float,
        default=8,
        help=f"for a speed, in at least {LEAST_ROUNDS} rounds (default: 8)",
    )
    add("--loads", type=int, default=3, metavar="N", help="new processes for a load time (default: 3)")
    add(
        "--folder",
        type=Path,
        default=Path(__file__).parents[1] / "build/onnx-models",
        help="keeps the models",
    )
    options = parser.parse_args()
    if min(*options.threads, *options.batch, options.loads) < 1 or not 0 <= options.seconds < np.inf:
        parser.error("--threads, --batch and --loads must be at least 1, and --seconds a finite time")
    return options


def main() -> None:
    options = parse_options()
    paths = {name: file_of(name, options.folder, MODELS[name]) for name in options.model}
    print(f"Tier {fastops.active_tier()}, onnxruntime {version('onnxruntime')}; medians")
    for rows, headings in map(TABLES.__getitem__, options.table):
        print()
        print_row(["model", "threads", "batch", *headings])
        print_row(["---", *["--:"] * (len(headings) + 2)])
        for (name, path), threads in product(paths.items(), options.threads):
            with fastops.use_threads(threads):
                LayoutOptimizer().conversion_cost("NCHW", "NHWC")  # calibration is no part of a load
                for cells in rows(name, path, threads, options):
                    print_row([name, str(threads), *cells])


if __name__ == "__main__":
    main()
