"""Models with real weights from Hugging Face, and the programs that run them."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

from fastops.onnx import InferenceSession
from tests.onnx.models import noise
from tests.outcomes import only_nightly
from tests.processes import ROOT

pytestmark = [pytest.mark.peer, pytest.mark.native, pytest.mark.usefixtures("calibrated")]
MINILM = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture
def example(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["classify.py", *map(str, arguments)])
        return runpy.run_path(str(ROOT / "examples/classify.py"), run_name="__main__")

    return run


def agreeing_outputs(path, feeds):
    """Ours and ONNX Runtime's first output for each feed, which must be within 1e-4 of the largest value."""
    import onnxruntime

    sessions = InferenceSession(path), onnxruntime.InferenceSession(path)
    pairs = [[session.run(None, feed)[0] for session in sessions] for feed in feeds]
    for found, right in pairs:
        np.testing.assert_allclose(found, right, rtol=0, atol=1e-4 * np.abs(right).max(), strict=True)
    return pairs


def test_resnet_50_from_a_jpeg_to_a_label(example, tmp_path, capsys, monkeypatch):
    from PIL import Image
    from skimage import data

    Image.fromarray(data.coffee()).save(tmp_path / "my cup.jpg")
    example(tmp_path / "my cup.jpg", "--folder", tmp_path)
    assert capsys.readouterr().out.splitlines()[1].endswith("%  espresso")

    with monkeypatch.context() as patch:  # it is exported only once
        patch.setitem(sys.modules, "transformers", None)
        prepare = example("--folder", tmp_path)["prepare"]
    assert "cat" in capsys.readouterr().out.splitlines()[0]

    photos = np.concatenate([prepare(photo) for photo in (data.chelsea(), data.rocket(), data.astronaut())])
    for found, right in agreeing_outputs(
        tmp_path / "resnet-50.onnx", [{"pixels": photos[:1]}, {"pixels": photos}]
    ):
        np.testing.assert_array_equal(np.argsort(-found)[:, :5], np.argsort(-right)[:, :5])


def test_the_example_names_a_bad_file(example, tmp_path, capsys):
    for name in ("notes.jpg", "resnet-50.onnx", "resnet-50.txt"):
        (tmp_path / name).write_text("notes")
    for photo, named in (([tmp_path / "notes.jpg"], "notes.jpg: "), ([], "resnet-50.onnx: ")):
        with pytest.raises(SystemExit, match="2"):
            example(*photo, "--folder", tmp_path)
        assert named in capsys.readouterr().err


def test_minilm_with_and_without_padding():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    texts = [
        "A cat sleeps on the sofa.",
        "The kitten is napping on a couch by the window.",
        "Rates rose.",
        "",
    ]

    def feed(texts, length):
        tokenizer.enable_padding(length=length)
        encoded = tokenizer.encode_batch(texts)
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        return {name: np.array([getattr(one, field) for one in encoded]) for name, field in fields.items()}

    feeds = [feed(texts, None), feed(texts[:1], None), feed([texts[0], " ".join(texts * 4)], 128)]
    (padded, _), (alone, _), _ = agreeing_outputs(hf_hub_download(MINILM, "onnx/model.onnx"), feeds)
    np.testing.assert_allclose(padded[:1, : alone.shape[1]], alone, rtol=0, atol=1e-4)
    meanings = (padded * feeds[0]["attention_mask"][..., None]).sum(axis=1)
    cat, kitten, rates, _ = meanings / np.linalg.norm(meanings, axis=1, keepdims=True)
    assert cat @ kitten > 0.5 > cat @ rates


@only_nightly
def test_whispers_merged_decoder_with_and_without_its_cache():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
    caches = [one.name for one in InferenceSession(path).get_inputs() if one.name.startswith("past")]

    def feed(tokens, before):
        return {name: noise(1, 6, 1500 if "encoder" in name else before, 64) for name in caches} | {
            "input_ids": np.array([tokens]),
            "encoder_hidden_states": noise(1, 1500, 384),
            "use_cache_branch": np.array([before > 0]),
        }

    agreeing_outputs(path, [feed([50258, 50259], 0), feed([440], 2), feed([257], 3), feed([50258], 0)])


def test_the_table_of_speedups_has_every_row(tmp_path):
    flags = [
        "--model=mobilenetv2",
        "--threads=2",
        "--batch=1",
        "--seconds=0",
        "--loads=1",
        f"--folder={tmp_path}",
    ]
    command = [sys.executable, ROOT / "tools/model_speedups.py", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| mobilenetv2 | 2 | 1 |") == 2


def test_minilms_int8_file_is_as_near_to_float32_as_in_onnxruntime(tmp_path):
    flags = ["--model=minilm", "--threads=1", "--batch=1", "--seconds=0", f"--folder={tmp_path}"]
    command = [sys.executable, ROOT / "tools/quantized_speedups.py", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    ours, theirs = (float(cell.strip(" %")) for cell in done.stdout.split("|")[-4:-2])
    assert 0 < ours < 1.1 * theirs
