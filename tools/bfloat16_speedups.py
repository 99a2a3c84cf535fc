"""Times float32 models with `precision="bfloat16"`, against fastops in float32 and OpenVINO in bfloat16.

Prints Markdown. The first run downloads and exports the models, which takes some minutes. An error is the
norm of the difference from the float32 output, as a share of that output's norm.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
from model_speedups import MODELS, feed_for, file_of, print_row, speed_cells

import fastops
from fastops.onnx import InferenceSession, SessionOptions
from fastops.runner.models.openvino_session import OpenVinoSession, import_openvino
from fastops.stats import bfloat16_pays

LARGEST_ERROR = 0.05


def cells(path: Path, name: str, threads: int, batch: int, seconds: float) -> list[str]:
    sessions = (
        InferenceSession(path, SessionOptions(threads, precision="bfloat16")),
        InferenceSession(path, SessionOptions(threads)),
        OpenVinoSession(import_openvino(), str(path), threads, "bf16"),
    )
    ours, plain, peer = (partial(session.run, None, feed_for(name, batch)) for session in sessions)
    right = plain()[0]
    errors = [np.linalg.norm(call()[0] - right) / np.linalg.norm(right) for call in (ours, peer)]
    if not errors[0] < LARGEST_ERROR:
        sys.exit(f"{name}'s error at batch {batch} is {errors[0]:.3f}")
    over_plain, over_peer = (speed_cells(ours, [other], seconds) for other in (plain, peer))
    return [*over_plain[1:3], over_peer[2], *(f"{error:.2%}" for error in errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=MODELS, default=["resnet50", "minilm"], help="default: resnet50 minilm")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--batch", nargs="+", type=int, default=[1, 8], metavar="N", help="default: 1 8")
    add("--seconds", type=float, default=1, help="for a comparison (default: 1)")
    add(
        "--folder",
        type=Path,
        default=Path(__file__).parents[1] / "build/onnx-models",
        help="keeps the models",
    )
    options = parser.parse_args()
    if not bfloat16_pays():
        sys.exit(f"this CPU gains nothing from bfloat16 on the tier {fastops.active_tier()}")
    print(f"Tier {fastops.active_tier()} with {', '.join(sorted(fastops.active_variants()))}; medians\n")
    print("| model | threads | batch | ms | over float32 | over OpenVINO | error | OpenVINO's error |")
    print(f"|---|{'--:|' * 7}")
    for name in options.model:
        path = file_of(name, options.folder, MODELS[name])
        for threads in options.threads:
            for batch in options.batch:
                print_row(
                    [name, str(threads), str(batch), *cells(path, name, threads, batch, options.seconds)]
                )


if __name__ == "__main__":
    main()
