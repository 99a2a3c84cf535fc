"""Measures fastops against its peers, rewrites the pages of results and the chart, and prints the headlines.

The measurements run one after another, each in a process of its own, and need an otherwise idle machine.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fastops.runner import Report
from fastops.runner.reports import charts, tables
from fastops.runner.reports.markdown import as_markdown

ROOT = Path(__file__).parents[1]
QUICK = ("--time-budget=0.15", "--no-reference")
FULL = ("--time-budget=0.4",)


class Sweep(NamedTuple):
    """The nightly cases whose names match `cases`. Only a full run includes those that match `optional`."""

    peers: str
    cases: str
    optional: str = "(?!)"
    threads: int = 1


class Program(NamedTuple):
    """A tool that times whole programs, and prints a Markdown table with a column named speedup."""

    title: str
    command: str
    quick: str


_4K, _LARGE_WINDOWS = "2160x3840", "window=(15|21|31)"
_VISION = "^image/(clahe|canny|bilateral|match_template|convolve.*kernel=|gaussian_blur.*content=)"
_IMAGES = f"^(?!{_VISION})image/(?!warp|remap|convert_color|resize|equalize|non_max|match)"
_LINEAR = f"^ndimage/(gaussian|uniform|conv|corr|sobel|prewitt|generic_[gl]|laplace)(?!.*{_LARGE_WINDOWS})"
_EXTREMES, _REGIONS = "(min|max)imum_filter@", "/label@|_edt@"
_AS_OPENCV = f"{_EXTREMES}.*dtype=(uint|float32)|median_filter.*nearest|antialias=False|non_max|match_f"
_AS_SCIPY = f"{_EXTREMES}.*dtype=(float64|bool)|median_filter@shape=(?!1080)|/binary_|function=nan"
_AUGMENTATION = "^image/(warp|remap|convert_color)|^pipeline/"
_GEOMETRY = "/(zoom|shift|rotate|affine|map_|spline)"
_MEASURES = "/(find_|sum|mean|variance|standard_|extrema|center_|histogram|(m..imum|median)(@|_pos))"
_ARITHMETIC = "(add|subtract|multiply|divide|equal|not_equal)@"
_ARRAYS = f"matmul|^elementwise/{_ARITHMETIC}|^layout"
_ELEMENTARY = f"^elementwise/(?!{_ARITHMETIC}|erf@)"  # NumPy has no erf to compare with

SWEEPS = {
    "images": Sweep("opencv", _IMAGES, _4K),
    "images-2": Sweep("opencv", _IMAGES, f"{_4K}|512x512|1920x3", threads=2),
    "linear": Sweep("scipy", _LINEAR, f"{_4K}|1920x3|128x256x256"),
    "standardize": Sweep("numpy", "standardize", _4K),
    "analysis": Sweep("opencv", f"{_AS_OPENCV}|equalize.*uint8"),
    "vision": Sweep("opencv oaconvolve", _VISION, "x3:.*kernel=(63|201)|x3:.*template=128|sigma=40"),
    "vision-2": Sweep("opencv", _VISION, "x3:|2048x2048|sigma=40", threads=2),
    "antialiased": Sweep("pillow", "antialias=True", "=noise"),
    "ndimage": Sweep(
        "scipy", f"{_AS_SCIPY}|{_GEOMETRY}|{_REGIONS}|{_MEASURES}", "=noise|128x256x256.*order=3"
    ),
    "regions": Sweep("opencv edt cc3d", f"({_REGIONS})(?!.*return_indices)", "=noise"),
    "augmentation": Sweep("opencv", _AUGMENTATION),
    "augmentation-2": Sweep("opencv", _AUGMENTATION, "perspective|nearest$", threads=2),
    "layers": Sweep("torch", "^nn"),
    "layers-2": Sweep("torch", "^nn", "shape=8x", threads=2),
    "arrays": Sweep("numpy", _ARRAYS, "2500x2000"),
    "arrays-2": Sweep("numpy", _ARRAYS, "2500x2000|float64", threads=2),
    "fused": Sweep("unfused", "^fuse"),
    "fused-2": Sweep("unfused", "^fuse", threads=2),
    "numexpr": Sweep("numexpr", "^fuse/ten_"),
    "numexpr-2": Sweep("numexpr", "^fuse/ten_", threads=2),
    "elementary": Sweep("numpy", _ELEMENTARY, "2500x2000"),
    "elementary-2": Sweep("numpy", _ELEMENTARY, "2500x2000|250x400", threads=2),
}
PROGRAMS = {
    "skimage": Program("Unchanged scikit-image code", "skimage_speedups.py --patience=inf", "--patience=1"),
    "models": Program("Whole models", "model_speedups.py --table=speed --threads=1 --batch=1", "--seconds=4"),
    "quantized": Program(
        "Quantized models, against ONNX Runtime on the same file", "quantized_speedups.py", "--threads=1"
    ),
}
PAGES = {
    "performance.md": ("on images", "images images-2 augmentation augmentation-2 linear standardize"),
    "analysis-performance.md": ("in image analysis", "analysis vision vision-2 antialiased ndimage regions"),
    "fuse-performance.md": (
        "of fused programs and elementary functions",
        "fused fused-2 numexpr numexpr-2 elementary elementary-2",
    ),
    "network-performance.md": ("on networks", "layers layers-2 arrays arrays-2 models quantized"),
}
# The README's words, the peer, the measurement, and its group of cases or the first cell of its row.
HEADLINES = [
    ("`ndimage`'s float Gaussian, box, convolution and Sobel", "SciPy", "linear", "ndimage filters, float"),
    ("`image`'s float Gaussian, box and convolution", "OpenCV", "images", "image filters, float"),
    ("the same on uint8 and uint16", "OpenCV", "images", "image filters, uint8 and uint16"),
    ("float convolutions from 15x15 to 31x31", "OpenCV", "images", "image, large windows"),
    ("convolutions from 21x21 to 201x201", "OpenCV", "vision", "image.convolve, large kernels"),
    ("`sobel_gradients`", "OpenCV", "images", "image.sobel_gradients"),
    ("`to_tensor`", "OpenCV", "images", "image.to_tensor"),
    ("minimum and maximum over boxes and disks", "OpenCV", "analysis", "minimum and maximum"),
    ("3x3 and 5x5 medians", "OpenCV", "analysis", "median, 3x3 and 5x5"),
    ("larger medians on uint8", "OpenCV", "analysis", "median, uint8"),
    ("medians on wider types and volumes", "SciPy", "ndimage", "median, wider types, disks and volumes"),
    ("`generic_filter` with `np.nanmean` and `np.nanmedian`", "SciPy", "ndimage", "generic_filter with NaN"),
    ("`resize`, antialiased", "Pillow", "antialiased", "image.resize, antialiased"),
    ("`warp_affine`, `warp_perspective` and `remap`", "OpenCV", "augmentation", "warps and remap"),
    ("`convert_color`", "OpenCV", "augmentation", "image.convert_color"),
    (
        "augmenting photographs, 1024x1024 to 224x224",
        "OpenCV",
        "augmentation",
        "augmentation, 1024x1024 to 224x224",
    ),
    ("augmenting 1,024 images of 32x32", "OpenCV", "augmentation", "augmentation, 32x32 to 32x32"),
    ("`zoom` and `shift`", "SciPy", "ndimage", "zoom and shift"),
    ("rotations and other maps", "SciPy", "ndimage", "rotate, affine_transform and map_coordinates"),
    ("distance transform", "SciPy", "ndimage", "distance_transform_edt"),
    ("`label`", "SciPy", "ndimage", "label"),
    ("per-label statistics", "SciPy", "ndimage", "per-label statistics"),
    (
        "six fused programs on large images and volumes, in float64",
        "the same calls unfused",
        "fused",
        "fused programs, float64",
    ),
    ("the same in float32", "the same calls unfused", "fused", "fused programs, float32"),
    ("ten fused elementwise operations", "NumPy", "fused", "ten elementwise operations"),
    ("the same", "numexpr", "numexpr", "ten elementwise operations"),
    ("`exp`, `log`, `power` and other elementary functions", "NumPy", "elementary", "elementary functions"),
    (
        "ResNet-50's 3x3 convolutions with stride 1",
        "PyTorch",
        "layers",
        "ResNet-50 convolutions, 3x3 stride 1",
    ),
    ("ResNet-50's other convolutions", "PyTorch", "layers", "ResNet-50 convolutions, others"),
    ("MobileNetV2's convolutions", "PyTorch", "layers", "MobileNetV2 convolutions"),
    (
        "normalizations, softmax, GELU and pooling",
        "PyTorch",
        "layers",
        "normalizations, softmax, GELU, pooling",
    ),
    (
        "the scikit-image functions that fastops replaces",
        "scikit-image",
        "skimage",
        "geometric mean of the functions",
    ),
    (
        "other common ones, through those that they call",
        "scikit-image",
        "skimage",
        "geometric mean of the other functions",
    ),
    ("unchanged scikit-image workflows, the median", "scikit-image", "skimage", "median of the workflows"),
    ("ResNet-18 at batch 1", "ONNX Runtime", "models", "resnet18"),
    ("ResNet-50 at batch 1", "ONNX Runtime", "models", "resnet50"),
    ("MobileNetV2 at batch 1", "ONNX Runtime", "models", "mobilenetv2"),
    ("MiniLM at batch 1", "ONNX Runtime", "models", "minilm"),
]


def name_filter(sweep: Sweep, full: bool, also: str = "") -> str:
    """Return the regular expression for the sweep's cases, of which only those that match `also` are kept."""
    return f"^(?=.*(?:{sweep.cases}))(?=.*(?:{also}))" + ("" if full else f"(?!.*(?:{sweep.optional}))")


def file_of(name: str, folder: Path) -> Path:
    return folder / f"{name}.{'json' if name in SWEEPS else 'md'}"


def measure(name: str, file: Path, full: bool, also: str) -> bool:
    """Run one measurement into `file`, and return whether all its results were right."""
    file.unlink(missing_ok=True)
    if name in PROGRAMS:
        tool, *flags = f"{PROGRAMS[name].command} {'' if full else PROGRAMS[name].quick}".split()
        command = [str(ROOT / "tools" / tool), *flags]
    else:
        sweep = SWEEPS[name]
        command = ["-m", "fastops", "bench", "--mode=nightly", *(FULL if full else QUICK), f"--json={file}"]
        command += [f"--backend={backend}" for backend in ("fastops", *sweep.peers.split())]
        command += [f"--threads={sweep.threads}", f"--filter={name_filter(sweep, full, also)}"]
    done = subprocess.run([sys.executable, *command], stdout=subprocess.PIPE, text=True)
    if name in PROGRAMS and not done.returncode:
        file.write_text(done.stdout, encoding="utf-8")
    return not done.returncode


def speedups_in(result: Report | str) -> dict[str, float]:
    """Return the geometric mean of each group of a report, or the speedup in each row of a tool's table."""
    if isinstance(result, Report):
        return {group.name: group.mean for group in reversed(tables.groups(result))}  # the first peer's
    header, _, *rows = (re.findall(r" *([^|]*?) *\|", line[1:]) for line in re.findall(r"(?m)^\|.*", result))
    cells = {row[0]: row[header.index("speedup")] for row in rows}  # later tables repeat the header
    return {name: float(cell[:-1]) for name, cell in cells.items() if cell.endswith("x")}


def headline_rows(results: Mapping[str, Report | str]) -> Iterator[str]:
    yield "| work | compared with | speedup |\n|---|---|---|"
    speedups = {name: speedups_in(result) for name, result in results.items()}
    for work, peer, name, group in HEADLINES:
        if value := speedups.get(name, {}).get(group):
            yield f"| {work} | {peer} | {value:.{1 if value < 9.95 else 0}f}x |"


def write_pages(results: Mapping[str, Report | str], folder: Path) -> None:
    """Write the chart, and each page for which there are results of kernel cases."""
    for page, (subject, names) in PAGES.items():
        found = {name: results[name] for name in names.split() if name in results}
        if reports := [one for one in found.values() if isinstance(one, Report)]:
            text = as_markdown(reports, f"Performance {subject} (make performance)", brief=True)
            text += "".join(
                f"\n## {PROGRAMS[name].title}\n\n{found[name]}" for name in found if name in PROGRAMS
            )
            (folder / page).write_text(text, encoding="utf-8")
    if isinstance(page_of_its_own := results.get("skimage"), str):
        (folder / "skimage-performance.md").write_text(page_of_its_own, encoding="utf-8")
    if isinstance(images := results.get("images"), Report) and (chart := charts.speedups(images)):
        (folder / "speedups.svg").write_text(chart, encoding="utf-8")


def main() -> int:
    names = [*SWEEPS, *PROGRAMS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--full", action="store_true", help="every size and content, checked against the plain references")
    add("--only", nargs="*", choices=names, default=names, help="measure these, and reuse the stored rest")
    add("--filter", default="", metavar="REGEX", help="for a trial: only the kernel cases that match")
    add("--results", type=Path, default=ROOT / "build/performance", help="keeps the measurements")
    add("--docs", type=Path, default=ROOT / "docs", help="receives the pages and the chart")
    options = parser.parse_args()
    for folder in (options.results, options.docs):
        folder.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in options.only:
        start = time.perf_counter()
        if not measure(name, file_of(name, options.results), options.full, options.filter):
            failed.append(name)
        print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    results: dict[str, Report | str] = {
        name: Report.load(file) if name in SWEEPS else file.read_text(encoding="utf-8")
        for name in names
        if (file := file_of(name, options.results)).exists()
    }
    write_pages(results, options.docs)
    print(*headline_rows(results), sep="\n")
    if failed:
        print(f"These failed, wholly or in some cases: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
