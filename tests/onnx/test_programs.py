"""Programs from PyPI give the same answers under `fastops run`, and with `fastops.onnx` as their onnxruntime.

Their packages are in the dependency group `programs`, which only `make nightly` installs.
"""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.outcomes import only_nightly
from tests.processes import ROOT

pytestmark = [only_nightly, pytest.mark.peer, pytest.mark.native, pytest.mark.usefixtures("calibrated")]

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
LINES = ["Invoice 20417", "Total due: 1,284.50 EUR", "Please pay within thirty days of delivery"]

# Each prints its answer as JSON. RapidOCR is given the models of its wheel, or it might download others.
RAPIDOCR = """
import json, pathlib, sys, rapidocr
models = pathlib.Path(rapidocr.__file__).with_name("models")
files = {part: max(models.glob(f"*_{part.lower()}_*.onnx")) for part in ("Det", "Cls", "Rec")}
params = {f"{part}.model_path": str(file) for part, file in files.items()}
result = rapidocr.RapidOCR(params=params)(sys.argv[1])
print(json.dumps([result.txts, result.scores, result.boxes.tolist()]))
"""
MAGIKA = """
import json, sys, magika
results = magika.Magika().identify_paths(sys.argv[1:])
print(json.dumps([[one.output.label for one in results], [one.score for one in results]]))
"""
# Without noise, a voice says the same every time.
PIPER = """
import json, sys, piper
config = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
chunks = piper.PiperVoice.load(sys.argv[1]).synthesize("Hello there. The model runs unchanged.", config)
print(json.dumps([chunk.audio_float_array.tolist() for chunk in chunks]))
"""
SILERO = """
import json, sys, numpy, silero_vad, torch
model = silero_vad.load_silero_vad(onnx=True)
print(json.dumps(silero_vad.get_speech_timestamps(torch.from_numpy(numpy.load(sys.argv[1])), model)))
"""


def answer(script, *arguments, through=()):
    command = [sys.executable, *through, script, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


@pytest.fixture(params=["fastops run", "in onnxruntime's place"])
def both(tmp_path, request):
    """Returns a program's answers with fastops, which must run all its models, and without."""

    def run(code, *arguments, models=1):
        (script := tmp_path / "program.py").write_text(code)
        right, _ = answer(script, *arguments)
        if request.param != "fastops run":
            script.write_text(f"import sys, fastops.onnx; sys.modules['onnxruntime'] = fastops.onnx{code}")
            return answer(script, *arguments)[0], right
        found, report = answer(script, *arguments, through=["-m", "fastops", "run", "--report"])
        rows = re.findall(r"InferenceSession\.run \(.*\) +(\d+) +[\d.]+ +(\d+)$", report, re.MULTILINE)
        assert [(int(here) > 0, int(back)) for here, back in rows] == [(True, 0)] * models, report
        return found, right

    return run


@pytest.fixture(scope="module")
def voice():
    from huggingface_hub import hf_hub_download

    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", VOICE)


def test_rapidocr(both, tmp_path):
    from PIL import Image, ImageDraw

    page = Image.new("RGB", (800, 300), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(page).text((30, 40 + 80 * row), line, "black", font_size=32)
    page.save(tmp_path / "page.png")
    (texts, scores, boxes), right = both(RAPIDOCR, tmp_path / "page.png", models=3)
    assert texts == right[0] == LINES
    np.testing.assert_allclose(scores, right[1], atol=1e-3)
    np.testing.assert_allclose(boxes, right[2], atol=1)


def test_magika(both):
    names = ["README.md", "setup.py", "Makefile", "pyproject.toml", "docs/speedups.svg"]
    (labels, scores), right = both(MAGIKA, *names)
    assert labels == right[0] == ["markdown", "python", "makefile", "toml", "svg"]
    np.testing.assert_allclose(scores, right[1], atol=1e-4)


def test_piper(both, voice):
    found, right = both(PIPER, voice)
    assert len(right) == 2
    for sentence, expected in zip(found, right, strict=True):
        np.testing.assert_allclose(sentence, expected, rtol=0, atol=2e-3)


def test_silero_vad(both, voice, tmp_path):
    from scipy.signal import resample_poly

    (tmp_path / "speak.py").write_text(PIPER)
    first, second = answer(tmp_path / "speak.py", voice)[0]
    pause = np.zeros(22050)
    audio = resample_poly(np.concatenate([pause, first, pause, second, pause]), 16000, 22050)
    np.save(tmp_path / "audio.npy", audio.astype(np.float32))
    found, right = both(SILERO, tmp_path / "audio.npy")
    assert found == right
    assert len(right) == 2
