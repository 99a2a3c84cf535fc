import os

import numpy as np
import pytest

from fastops.cli import main
from fastops.runner import BenchmarkResults
from fastops.runner.models.results import ModelReport

pytestmark = pytest.mark.native

PLUGIN = """
import os, signal

class Echo:
    def __init__(self, name, shift=0, third_call=None):
        self.name, self.shift, self.third_call, self.calls = name, shift, third_call, 0

    def note(self, event):
        with open("events", "a") as file:
            print(self.name, event, os.getpid(), file=file)

    def load_model(self, path):
        self.note("load")

    def generate(self, prompt, max_new_tokens):
        self.note("run")
        self.calls += 1
        if self.calls == 3 and self.third_call:
            self.third_call()
        return (ord(letter) + self.shift for letter in prompt)

    def unload(self):
        self.note("unload")

BACKENDS = [
    Echo("a"), Echo("b"), Echo("wrong", shift=1), Echo("raises", third_call=lambda: 1 / 0),
    Echo("dies", third_call=lambda: os._exit(9)),
    Echo("ctrl-c", third_call=lambda: os.kill(os.getppid(), signal.SIGINT)),
]
"""
ECHO = [
    "bench-model",
    "m",
    "--plugin=mine.py",
    "--prompt=hello",
    "--warmup=0",
    "--iterations=3",
    "--json=out.json",
]


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)
    return lambda: [line.split() for line in (tmp_path / "events").read_text().splitlines()]


def test_backends_take_turns_in_processes_of_their_own(events, capsys):
    assert main([*ECHO, "--backend=a", "--backend=b", "--max-new-tokens=4"]) == 0
    assert len({pid for *_, pid in events()} - {str(os.getpid())}) == 2
    assert "".join(name for name, event, _ in events() if event == "run") == "ab" + "aabb" + "bbaa" + "aabb"
    assert [event for _, event, _ in events()][-2:] == ["unload"] * 2
    assert [run.tokens for run in BenchmarkResults.load("out.json", "b").runs] == [4] * 3
    out = capsys.readouterr().out
    assert all(text in out for text in ("time to first token", "memory at peak", "Compared with a"))
    assert main(["compare", "out.json", "out.json", "--baseline-backend=a", "--candidate-backend=a"]) == 0
    assert main(["compare", "out.json", "out.json"]) == 2
    assert main(["report", "out.json", "-o", "out.html"]) == 0


def test_a_wrong_failing_or_dying_backend_fails_alone(events):
    assert main([*ECHO, *(f"--backend={name}" for name in ("a", "wrong", "raises", "dies"))]) == 1
    good, wrong, raises, dies = ModelReport.load("out.json").results
    assert (len(good.runs), good.error) == (3, "")
    assert wrong.error.startswith("wrong result, compared with a")
    assert raises.error.startswith("ZeroDivisionError")
    assert "status 9" in dies.error
    assert wrong.runs == raises.runs == dies.runs == ()
    assert {name for name, event, _ in events() if event == "unload"} == {"a", "wrong", "raises"}


@pytest.mark.skipif(os.name != "posix", reason="Windows sends Ctrl-C only to a whole console")
def test_ctrl_c_keeps_the_finished_iterations_and_unloads(events):
    assert main([*ECHO, "--backend=ctrl-c"]) == 130
    results = BenchmarkResults.load("out.json")
    assert results.interrupted
    assert 1 <= len(results.runs) < 3
    assert events()[-1][1] == "unload"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backend=c", "backend is 'c'"),
        ("--backend=a --plugin=mine.py", "needs prompts"),
        ("--inputs=mine.py", "no file of numpy.savez"),
        ("--backend=onnxruntime", "'m' is not a file"),
        ("--backend=fastops", "'m' is not a file"),
        ("--iterations=0", "measurement_iterations"),
        ("--shape=1x3", "needs an input's name"),
        ("--shape=x=1 --shape=y,x=2", "names 'x' twice"),
        ("--shape=x=3by4", "not a shape such as"),
    ],
)
def test_wrong_usage(capsys, arguments, message):
    assert main(["bench-model", "m", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.peer
def test_onnxruntime(capsys):
    import onnx

    text = """<ir_version: 8, opset_import: ["": 17]>
        square (float[N, 64] x) => (float[N, N] y) { t = Transpose(x) y = MatMul(x, t) }"""
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    np.savez("good.npz", x=np.ones((5, 64), np.float32))
    np.savez("bad.npz", z=np.ones(3))
    assert main(["bench-model", "m.onnx", "--json=noise.json", "--threads=1"]) == 0
    assert main(["bench-model", "m.onnx", "--json=own.json", "--inputs=good.npz"]) == 0
    noise, own = map(BenchmarkResults.load, ("noise.json", "own.json"))
    assert (noise.backend_name, len(noise.runs), noise.environment.threads) == ("onnxruntime", 10, 1)
    assert noise.workload != own.workload
    assert main(["bench-model", "m.onnx", "--inputs=bad.npz", "--json=own.json"]) == 1
    assert BenchmarkResults.load("own.json").error
    assert "unchecked" in capsys.readouterr().out


@pytest.mark.peer
def test_fastops_beside_onnxruntime(capsys):
    import onnx

    text = """<ir_version: 8, opset_import: ["": 17]>
        pooled (float[N, 3, 8, 8] x) => (float[N, 3, 1, 1] y) { t = Relu(x) y = GlobalAveragePool(t) }"""
    both = [
        "bench-model",
        "m.onnx",
        "--backend=fastops",
        "--backend=onnxruntime",
        "--iterations=2",
        "--json=out.json",
    ]
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    assert main(both) == 0
    assert "Compared with" in capsys.readouterr().out
    ours, theirs = ModelReport.load("out.json").results
    assert (ours.backend_name, len(ours.runs), ours.workload) == ("fastops", 2, theirs.workload)
    onnx.save(
        onnx.parser.parse_model(
            text.replace("Relu(x)", "Cast<to=1>(h)").replace("{", "{ h = Cast<to=16>(x)")
        ),
        "m.onnx",
    )
    assert main(both) == 1
    ours, theirs = ModelReport.load("out.json").results
    assert "bfloat16" in ours.error
    assert len(theirs.runs) == 2


@pytest.mark.peer
def test_a_real_language_model():
    flags = [
        "--prompt=Once upon a time",
        "--max-new-tokens=6",
        "--warmup=1",
        "--iterations=2",
        "--json=out.json",
    ]
    assert main(["bench-model", "distilbert/distilgpt2", *flags]) == 0
    results = BenchmarkResults.load("out.json")
    assert [run.tokens for run in results.runs] == [6, 6]
    assert all(0 < run.time_to_first_token_ms < run.latency_ms for run in results.runs)
    assert results.peak_memory_mb - results.memory_before_load_mb > 250  # 82 million float32 weights
