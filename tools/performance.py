"""Measures fastops against its peers, and rewrites the pages of results, the chart and the README's table.

The measurements run one after another, each in a process of its own, and need an otherwise idle machine.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fastops.runner import Report
from fastops.runner.reports import charts
from fastops.runner.reports.markdown import as_markdown
from fastops.stats import bfloat16_pays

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


class Headline(NamedTuple):
    """A row of the README's table: all cases of `measurements`, or a tool's under `heading`."""

    work: str
    peer: str
    measurements: str
    heading: str = ""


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
    "bfloat16": Program("Models in bfloat16, against float32", "bfloat16_speedups.py", "--threads=1"),
}
PAGES = {
    "performance.md": ("on images", "images images-2 augmentation augmentation-2 linear standardize"),
    "analysis-performance.md": ("in image analysis", "analysis vision vision-2 antialiased ndimage regions"),
    "fuse-performance.md": (
        "of fused programs and elementary functions",
        "fused fused-2 numexpr numexpr-2 elementary elementary-2",
    ),
    "network-performance.md": ("on networks", "layers layers-2 arrays arrays-2 models quantized bfloat16"),
}
HEADLINES = [
    Headline(
        "[whole workflows](docs/skimage-performance.md), unchanged", "scikit-image", "skimage", "Workflows"
    ),
    Headline("the functions that fastops replaces", "scikit-image", "skimage", "Functions that fastops"),
    Headline("other common functions", "scikit-image", "skimage", "Functions that stay"),
    Headline("`ndimage`'s [linear filters](docs/performance.md)", "SciPy", "linear"),
    Headline("[the rest of `ndimage`](docs/analysis-performance.md)", "SciPy", "ndimage"),
    Headline(
        "[filters](docs/performance.md), morphology, resizing and features",
        "OpenCV",
        "images analysis vision",
    ),
    Headline("warps, colour and augmentation", "OpenCV", "augmentation"),
    Headline("[fused programs](docs/fuse-performance.md)", "the same calls unfused", "fused"),
    Headline("[single layers](docs/network-performance.md)", "PyTorch", "layers"),
    Headline("[float32 models](docs/network-performance.md#whole-models)", "ONNX Runtime", "models"),
    Headline("int8 and 4-bit models", "ONNX Runtime", "quantized"),
]
HEADER = "| work | compared with | median | geometric mean | lowest |"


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


def speedups_in(result: Report | str, heading: str) -> list[float]:
    """Return each case's speedup over a report's first peer, or those in a tool's table under `heading`."""
    if isinstance(result, Report):
        return [ratio.value for (_, peer), ratio in result.speedups().items() if peer == result.backends[1]]
    section = result.partition(f"## {heading}")[2].partition("\n## ")[0] if heading else result
    header, _, *rows = (re.findall(r" *([^|]*?) *\|", line[1:]) for line in re.findall(r"(?m)^\|.*", section))
    return [float(row[header.index("speedup")][:-1]) for row in rows if row[1]]  # a row of means has no size


def headline_rows(results: Mapping[str, Report | str]) -> Iterator[str]:
    yield f"{HEADER}\n|---|---|--:|--:|--:|\n"
    for work, peer, measurements, heading in HEADLINES:
        found = [results[name] for name in measurements.split() if name in results]
        if values := [value for result in found for value in speedups_in(result, heading)]:
            figures = statistics.median(values), statistics.geometric_mean(values), min(values)
            cells = (f"{value:.{1 if value < 9.95 else 0}f}x" for value in figures)
            yield f"| {work} | {peer} | {' | '.join(cells)} |\n"


def write_headlines(results: Mapping[str, Report | str], readme: Path) -> None:
    """Print the table of headlines, and put it in the README if none of its measurements is missing."""
    table = "".join(headline_rows(results))
    print(table, end="")
    if all(name in results for headline in HEADLINES for name in headline.measurements.split()):
        before, old = readme.read_text(encoding="utf-8").split(HEADER)
        readme.write_text(before + table + old[old.index("\n\n") + 1 :], encoding="utf-8")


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
    names = [name for name in (*SWEEPS, *PROGRAMS) if name != "bfloat16" or bfloat16_pays()]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--full", action="store_true", help="every size and content, checked against the plain references")
    add("--only", nargs="*", choices=names, default=names, help="measure these, and reuse the stored rest")
    add("--filter", default="", metavar="REGEX", help="for a trial: only the kernel cases that match")
    add("--results", type=Path, default=ROOT / "build/performance", help="keeps the measurements")
    add("--docs", type=Path, default=ROOT / "docs", help="receives the pages; README.md lies beside it")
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
    write_headlines(results, options.docs.parent / "README.md")
    if failed:
        print(f"These failed, wholly or in some cases: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
