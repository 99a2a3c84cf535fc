"""Time a whole model: loading, latency, tokens and memory, with each backend in its own process."""

import argparse
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fastops.cli.console import INTERRUPTED, check_writable, progress_bar
from fastops.cli.parsing import whole_number
from fastops.runner import BenchmarkConfig
from fastops.runner.engine.config import check_count
from fastops.runner.models.backends import BUILT_IN, onnx_file
from fastops.runner.models.processes import run_apart
from fastops.runner.reports.text import results_as_text
from fastops.runtime.threads import MAX_THREADS, get_num_threads, use_threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="an ONNX file or its folder, or the name or folder of a Hugging Face model")
    add(
        "--backend",
        action="append",
        help=f"{', '.join(BUILT_IN)} or a plugin's; repeatable, and the first is the reference "
        "(default: transformers if there are prompts and the model is no ONNX file, else onnxruntime)",
    )
    add("--plugin", action="append", default=[], metavar="FILE", help="defines BACKENDS")
    add("--prompt", action="append", default=[], metavar="TEXT", help="generate from this; repeatable")
    add(
        "--inputs", type=Path, metavar="FILE", help="arrays by name, from numpy.savez (default: seeded noise)"
    )
    add(
        "--shape",
        action="append",
        default=[],
        metavar="NAMES=SHAPE",
        help="makes up these inputs, as in x=1x3x224x224, or ids,mask=1x5..256 for a range; repeatable",
    )
    for flag, default, text in [
        ("--max-new-tokens", BenchmarkConfig.max_new_tokens, "per prompt"),
        ("--warmup", BenchmarkConfig.warmup_iterations, "iterations that do not count"),
        ("--iterations", BenchmarkConfig.measurement_iterations, "iterations that count"),
        ("--seed", BenchmarkConfig.seed, "of Python, NumPy and PyTorch"),
        ("--threads", get_num_threads(), "for the built-in backends"),
    ]:
        add(flag, type=whole_number, default=default, metavar="N", help=f"{text} (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="save the results")


def _arrays(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"--inputs is {path}, which is no file of numpy.savez: {error}") from None


def _shapes(given: list[str]) -> dict[str, str]:
    shapes = {}
    for text in given:
        names, _, shape = text.rpartition("=")
        for name in names.split(","):
            if not name:
                raise ValueError(f"--shape is {text!r}, but it needs an input's name, as in x=1x3x224x224")
            if name in shapes:
                raise ValueError(f"--shape names {name!r} twice")
            shapes[name] = shape
    return shapes


def run(options: argparse.Namespace) -> int:
    check_writable(options.json, "--json")
    check_count(options.threads, "threads", 1, MAX_THREADS)
    inputs = options.inputs and _arrays(options.inputs)
    counts = options.max_new_tokens, options.warmup, options.iterations, options.seed
    config = BenchmarkConfig(options.model, options.prompt, inputs, *counts, _shapes(options.shape))
    by_name = options.prompt and not Path(options.model).is_file()
    backends = options.backend or ["transformers" if by_name else "onnxruntime"]
    if {"fastops", "onnxruntime", "openvino"} & set(map(str.lower, backends)) and not onnx_file(
        options.model
    ):
        hint = "export it to ONNX" if options.prompt else "for a language model, give --prompt"
        raise ValueError(f"the model {options.model!r} is not a file, or a folder with a model.onnx; {hint}")
    with use_threads(options.threads), progress_bar() as progress:
        report = run_apart(config, backends, options.plugin, progress)
    if options.json and any(one.runs or one.error for one in report.results):
        report.save(options.json)
    print(results_as_text(report, sys.stdout.isatty()))
    return INTERRUPTED if report.results[0].interrupted else int(any(one.error for one in report.results))
