import itertools
import mmap
import random
from dataclasses import replace

import numpy as np
import pytest

import fastops
from fastops.runner import BenchmarkConfig, BenchmarkResults, BenchmarkRunner, TransformersBackend, compare

pytestmark = pytest.mark.native


class Talker:
    """Takes 2 s to load, 0.5 s to the first token and 0.125 s for each further one, and never stops."""

    name = "talker"

    def __init__(self, clock, slowness=None):
        self.clock, self.events, self.slowness = clock, [], slowness or itertools.repeat(1)

    def load_model(self, path):
        self.events.append(f"load {path}")
        self.clock(2)

    def generate(self, prompt, max_new_tokens):
        self.events.append(prompt)
        factor = next(self.slowness)
        self.clock(0.5 * factor)
        while True:
            yield random.random(), np.random.random()  # noqa: NPY002
            self.clock(0.125 * factor)

    def unload(self):
        self.events.append("unload")


def benchmark(backend, **config):
    return BenchmarkRunner(BenchmarkConfig("m", **{"prompts": ["a"], "max_new_tokens": 5} | config)).run(
        backend
    )


def test_the_runner_holds_the_clock(clock):
    backend = Talker(clock, itertools.chain([9, 9], itertools.repeat(1)))
    results = benchmark(backend, prompts=["a", "b"], warmup_iterations=1, measurement_iterations=2)
    assert backend.events == ["load m", *"ababab", "unload"]
    assert (results.backend_name, len(results.runs)) == ("talker", 4)
    figures = (
        results.load_time_ms,
        results.latency_ms,
        results.time_to_first_token_ms,
        results.tokens_per_second,
    )
    assert [(one, one.mean, one.p50, one.p99) for one in figures] == [(x,) * 4 for x in (2000, 1000, 500, 5)]


def test_p99_is_the_slow_tail_of_times_and_rates(clock):
    results = benchmark(Talker(clock, itertools.cycle([1] * 9 + [10])), measurement_iterations=100)
    assert (results.latency_ms.p50, results.latency_ms.p99) == (1000, 10_000)
    assert (results.tokens_per_second.p50, results.tokens_per_second.p99) == (5, 0.5)


def test_every_iteration_is_seeded(clock):
    def draws(seed):
        backend, seen = Talker(clock), []
        backend.generate = lambda *_: seen.append(next(Talker(clock).generate("", 1))) or [0]
        benchmark(backend, seed=seed)
        return set(seen)

    assert len(draws(1)) == 1
    assert draws(1) == draws(1) != draws(2)


@pytest.mark.parametrize("method", ["load_model", "generate"])
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_the_model_is_always_unloaded(clock, method, error):
    def fail(*_):
        raise error

    backend = Talker(clock)
    setattr(backend, method, fail)
    with pytest.raises(error):
        benchmark(backend)
    assert backend.events[-1] == "unload"


def test_ctrl_c_keeps_the_finished_iterations(clock):
    def slowness():
        yield from [1] * 5
        raise KeyboardInterrupt

    results = benchmark(Talker(clock, slowness()))
    assert (results.interrupted, len(results.runs)) == (True, 2)


def fresh_pages(size):
    """Unlike malloc's, they cannot be memory that an earlier test has left resident."""
    return np.add(pages := np.frombuffer(mmap.mmap(-1, size), np.uint8), 1, out=pages)


def test_inference_and_its_memory(tmp_path):
    class Hog:
        name = "hog"

        def load_model(self, path):
            self.weights = fresh_pages(50 << 20)

        def infer(self, inputs):
            return fresh_pages(inputs["size"]).sum()

        def unload(self):
            del self.weights

    results = benchmark(Hog(), prompts=(), inputs={"size": 80 << 20}, measurement_iterations=2)
    assert results.memory_after_load_mb - results.memory_before_load_mb == pytest.approx(50, abs=8)
    assert results.peak_memory_mb - results.memory_after_load_mb >= 70
    assert results.time_to_first_token_ms is results.tokens_per_second is None
    results.save(tmp_path / "m.json")
    assert BenchmarkResults.load(tmp_path / "m.json") == results


def test_two_runs_are_compared(clock):
    usual, again, slow = (benchmark(Talker(clock, itertools.repeat(factor))) for factor in (1, 1, 1.2))
    assert not compare(usual, again).regressions
    assert [one.case for one in compare(usual, slow).regressions] == [
        "latency",
        "time to first token",
        "time per token",
    ]
    assert compare(usual, replace(again, model="n")).warnings == ("the models differ: m and n",)
    assert "prompts" in compare(usual, benchmark(Talker(clock), prompts="b")).warnings[0]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"prompts": ()}, "needs prompts"),
        ({"inputs": {}}, "not both"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
        ({"measurement_iterations": 0}, "measurement_iterations"),
        ({"seed": 2**32}, "seed"),
    ],
)
def test_bad_settings_are_refused_before_loading(clock, config, message):
    backend = Talker(clock)
    with pytest.raises(ValueError, match=message):
        benchmark(backend, **config)
    assert backend.events == []


@pytest.mark.peer
def test_transformers_streams_what_its_own_generate_gives():
    backend = TransformersBackend()
    with fastops.use_threads(1):
        backend.load_model("distilbert/distilgpt2")
    prompt = backend.tokenizer("The capital of France", return_tensors="pt")
    expected = backend.model.generate(**prompt, max_new_tokens=8, do_sample=False)[0, -8:].tolist()
    assert list(backend.generate("The capital of France", 8)) == expected
    assert backend.worker.submit(backend.torch.get_num_threads).result() == 1
    with pytest.raises(ValueError, match="exceed the model's 1024"):
        next(backend.generate("Hello", 2000))
    backend.unload()
