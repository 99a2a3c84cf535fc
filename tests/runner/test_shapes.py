"""The shapes on which a model is measured."""

import numpy as np
import pytest

from fastops.onnx import NodeArg
from fastops.runner import BenchmarkConfig, BenchmarkRunner
from fastops.runner.models.shapes import checked_shapes, noise_for, shapes_for

ARGUMENTS = [
    NodeArg("ids", "tensor(int64)", [1, "n"]),
    NodeArg("mask", "tensor(bool)", [1, "n"]),
    NodeArg("x", "tensor(float)", ["batch", 3]),
]


class Recorder:
    name = "recorder"

    def load_model(self, path):
        self.feeds = []

    def example_inputs(self, rng, shapes):
        return noise_for(ARGUMENTS, rng, shapes)

    def infer(self, inputs):
        self.feeds.append(inputs)

    def unload(self):
        pass


def run(backend, **config):
    return BenchmarkRunner(BenchmarkConfig("m", **config)).run(backend)


def test_text():
    found = checked_shapes({"a": "1x5..7x32..96:32", "b": "", "c": [np.int8(2)]})
    assert found == {"a": (1, range(5, 8), range(32, 97, 32)), "b": (), "c": (2,)}


def test_every_timed_length_is_new_and_every_iteration_spans_the_range():
    results = run(backend := Recorder(), shapes={"ids": "1x5..256", "mask": (1, range(5, 257))})
    lengths = np.reshape([feed["ids"].shape[1] for feed in backend.feeds], (13, 8))
    assert (lengths[:3] == lengths[0]).all()
    assert len(set(lengths[2:].flat)) == 88
    assert (np.abs(lengths - np.linspace(20, 241, 8)) <= 17).all()
    assert (len(results.runs), len(results.series()["latency"][0])) == (80, 10)
    for feed in backend.feeds:
        assert (feed["mask"].shape, feed["mask"].all(), feed["ids"].any()) == (feed["ids"].shape, True, False)
        assert (feed["x"].shape, feed["x"].dtype, feed["ids"].dtype) == ((1, 3), "f4", "i8")


@pytest.mark.parametrize("count", [1, 2, 7, 8, 9, 17])
def test_short_ranges_are_covered_and_kept_to(count):
    shapes = {"x": (range(3, 3 + count), range(100))}
    seen = {one["x"][0] for iteration in (None, *range(5)) for one in shapes_for(shapes, iteration, 1)}
    assert seen == set(shapes["x"][0])


def test_inputs_beside_shapes():
    mask, backend = np.array([[True, False]]), Recorder()
    first, second = (run(backend, shapes={"ids": (1, n)}, inputs={"mask": mask}) for n in (2, 3))
    assert (len(backend.feeds), backend.feeds[0]["mask"] is mask) == (13, True)
    assert first.workload != second.workload


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"shapes": {"x": "1xx3"}}, "not a shape such as"),
        ({"shapes": {"x": "1..5:0"}}, "not a shape such as"),
        ({"shapes": {"x": "9..5"}}, "empty range"),
        ({"shapes": {"x": "1..99999999999999999999999"}}, "must be from 0 to"),
        ({"shapes": {"x": (1.5,)}}, "whole number"),
        ({"shapes": {"x": 3}}, "must be a tuple"),
        ({"shapes": [(1, 3)]}, "must map the inputs' names"),
        ({"shapes": {"x": "1"}, "prompts": "a"}, "not both"),
        ({"shapes": {"x": "1"}, "inputs": {"x": 1}}, "in both shapes and inputs"),
        ({"shapes": {"x": "1"}, "inputs": [1]}, "inputs must map names"),
        ({"shapes": {"y": "1"}}, "a shape for 'y', but the model's inputs are ids, mask, x"),
        ({"shapes": {"x": "1x3"}}, "inputs are needed, or a shape, as 'ids'"),
    ],
)
def test_mistakes(config, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(Recorder(), **config)


def test_a_backend_that_takes_no_shapes():
    backend = Recorder()
    backend.example_inputs = lambda rng: {}
    with pytest.raises(ValueError, match=r"no example_inputs\(rng, shapes\)"):
        run(backend, shapes={"x": "1"})
