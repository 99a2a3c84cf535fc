"""Tokens from an ONNX file, whose next token is the sum of all tokens and positions so far, modulo 7."""

import json
import sys

import numpy as np
import pytest

from fastops.cli import main
from fastops.runner import BenchmarkConfig, BenchmarkRunner
from fastops.runner.models.backends import find_backend
from fastops.runner.models.results import ModelReport
from tests.onnx.models import parsed
from tests.outcomes import only_nightly

pytestmark = [pytest.mark.peer, pytest.mark.usefixtures("no_calibration")]
BACKENDS = ["fastops", "onnxruntime", pytest.param("openvino", marks=only_nightly)]
INPUTS = "int64[b,s] input_ids, int64[b,t] attention_mask, int64[b,s] position_ids"
BODY = """
    sums = Add(input_ids, position_ids)  new = Cast<to=1>(sums)  all = {}
    mask = Cast<to=1>(attention_mask)  seen = Mul(all, mask)  total = ReduceSum(seen)
    whole = Cast<to=7>(total)  token = Mod(whole, seven)  logits = Gather(table, token)
"""


@pytest.fixture
def no_calibration(monkeypatch):
    monkeypatch.setattr("fastops.layout.LayoutOptimizer.conversion_cost", lambda *_: 0)


def expected(tokens, count):
    for _ in range(count):
        tokens = [*tokens, (sum(tokens) + sum(range(len(tokens)))) % 7]
    return tokens[-count:]


def export(folder, cache=True, **settings):
    from tokenizers import Tokenizer, models, pre_tokenizers

    past, present = (", float[b,p] past", ", float[b,t] all") if cache else ("", "")
    body = BODY.format("Concat<axis=1>(past, new)" if cache else "Identity(new)")
    signature = f"({INPUTS}{past}) => (float[1,1,7] logits{present})"
    model = parsed(signature, body, seven=7, table=np.eye(7))
    names = {"past": "past_key_values.0.key", "all": "present.0.key"}
    for one in (*model.graph.input, *model.graph.output):
        one.name = names.get(one.name, one.name)
    for listed in (listed for node in model.graph.node for listed in (node.input, node.output)):
        listed[:] = [names.get(name, name) for name in listed]
    (folder / "onnx").mkdir()
    (folder / "onnx/model.onnx").write_bytes(model.SerializeToString())
    tokenizer = Tokenizer(models.WordLevel(dict(zip("abcdefg", range(7), strict=True)), "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps(settings))
    return str(folder)


def generated(name, path, prompt="b d c", count=6):
    backend = find_backend(name)
    backend.load_model(path)
    return list(backend.generate(prompt, count))


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("cache", [True, False])
def test_tokens(tmp_path, name, cache):
    assert generated(name, export(tmp_path, cache)) == expected([1, 3, 2], 6)
    assert "openvino.tools.ovc" not in sys.modules


def test_the_end_of_a_text_and_of_the_room(tmp_path):
    right = expected([1, 3, 2], 2)
    path = export(tmp_path, eos_token_id=[99, right[1]], n_positions=9)
    results = BenchmarkRunner(BenchmarkConfig(path, "b d c", max_new_tokens=6)).run("fastops")
    assert {run.tokens for run in results.runs} == {2}
    with pytest.raises(ValueError, match="exceed the model's 9"):
        generated("fastops", path, count=7)
    with pytest.raises(ValueError, match="has no tokens"):
        generated("fastops", path, "")


def test_what_cannot_generate(tmp_path):
    path = export(tmp_path)
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(ValueError, match=r"config\.json is no JSON object"):
        generated("fastops", path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(ValueError, match=r"need a tokenizer\.json"):
        generated("fastops", path)
    model = parsed("(float[1] x) => (float[1] logits)", "logits = Relu(x)")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="causal language model, but this one takes 'x'"):
        generated("fastops", path)


@pytest.mark.native
@pytest.mark.parametrize("other", ["fastops", BACKENDS[-1]])
def test_the_command_compares_backends_on_a_range(tmp_path, other):
    path, out = export(tmp_path, cache=False), tmp_path / "out.json"
    flags = ["--backend=onnxruntime", f"--backend={other}", "--iterations=2", f"--json={out}"]
    assert main(["bench-model", path, "--shape=input_ids,attention_mask,position_ids=1x2..40", *flags]) == 0
    assert [len(one.runs) for one in ModelReport.load(out).results] == [16, 16]
