import itertools
import logging
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import Mock

import numpy as np
import pytest

import fastops
from fastops.runner import Case, DatasetMode, Framework, FrameworkConfig, LogLevel, Status, Work, compare
from tests.toys import PLUGIN, Toy, case, run

pytestmark = [pytest.mark.native, pytest.mark.usefixtures("known_limits")]


def ids(count=12, **config):
    cases = [case(n, "nightly" if n == 4 else "precommit") for n in range(count)]
    return [one.params["n"] for one in Framework(FrameworkConfig(**config), cases).list_cases()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,4", [1, 4]),
        ("3,...,7", [3, 4, 5, 6, 7]),
        ("...,2", [0, 1, 2]),
        ("10,...", [10, 11]),
        ("3-5", [3, 4, 5]),
        (" 9 , 0 - 1,1, 11,... ", [0, 1, 9, 11]),
        ("0-999999999", list(range(12))),
    ],
)
def test_id_lists(text, expected):
    assert ids(id_filter=text) == expected


@pytest.mark.parametrize(
    "text", ["a", "1,,2", "1,", "-1", "7-3", "...", "1...3", "1 2", "1,...,...", "9" * 50]
)
def test_bad_id_lists(text):
    with pytest.raises(ValueError, match="id_filter"):
        FrameworkConfig(id_filter=text)


def test_ids_are_given_before_any_filter():
    assert ids(name_filter="n=1", id_filter="0-10") == [1, 10]
    assert ids(mode="Precommit", id_filter="3-5") == [3, 5]
    assert ids(mode=DatasetMode.NIGHTLY) == [4]
    assert ids(mode="disabled") == []
    assert [one.id for one in run(cases=[case(0), case(1)], name_filter="n=1").results] == [1]


def test_modes_are_flags():
    assert DatasetMode.PRECOMMIT | DatasetMode.NIGHTLY is DatasetMode.ALL
    assert DatasetMode.NIGHTLY in DatasetMode.ALL
    assert DatasetMode.ALL not in DatasetMode.NIGHTLY
    assert Framework(FrameworkConfig(), [case(mode="disabled")]).list_cases() == []


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name_filter", "("),
        ("mode", "weekly"),
        ("log_level", "loud"),
        ("instruments", ["watts"]),
        ("num_iterations", 0),
        ("num_iterations", 1.5),
        ("cooldown_sec", float("nan")),
        ("seed", -1),
        ("threads", 0),
    ],
)
def test_a_bad_setting_is_named(field, value):
    with pytest.raises((ValueError, TypeError), match=field.removesuffix("s")):
        FrameworkConfig(**{field: value})


def test_cases_need_names_of_their_own():
    with pytest.raises(ValueError, match="two cases are named toy/double@n=0"):
        Framework(FrameworkConfig(), [case(), case()])


def test_inputs_depend_on_the_seed_and_the_name_alone():
    def inputs_of_last(cases, seed):
        seen = []
        run(Toy(function=lambda x: seen.append(x) or 2 * x), cases=cases, seed=seed)
        return seen[-1].tolist()

    alone = inputs_of_last([case(1)], 5)
    assert inputs_of_last([case(0), case(1)], 5) == alone
    assert inputs_of_last([case(1)], 6) != alone != inputs_of_last([case(2)], 5)


def test_samples_are_per_call_interleaved_and_after_warm_up(clock):
    order = []

    def costing(name, seconds):
        def function(x):
            clock(seconds if order.count(name) > 2 else 9)
            order.append(name)
            return 2 * x

        return Toy(name, function)

    report = run(costing("a", 0.5), costing("b", 1), num_iterations=4)
    assert [one.samples for one in report.results] == [(0.5,) * 4, (1,) * 4]
    assert "".join(order).endswith("baabba")
    assert report.speedups()["toy/double@n=0", "b"].value == pytest.approx(2)


def test_without_a_count_sampling_ends_when_tight_or_out_of_time(clock):
    def visits(costs, budget):
        toy = Toy(function=lambda x: clock(next(costs)) or 2 * x)
        return len(run(toy, num_iterations=None, time_budget_sec=budget).results[0].visits)

    assert visits(itertools.repeat(0.01), 1000) == 24
    assert visits(iter(np.random.default_rng(0).uniform(0.01, 0.04, 10_000)), 1000) == 64
    assert visits(itertools.repeat(0.01), 0.2) == 3
    assert visits(itertools.repeat(5), 0.2) == 1


@pytest.mark.parametrize("iterations", [6, None])
@pytest.mark.parametrize("lasting", [False, True])
def test_a_case_that_looks_slower_is_measured_again(clock, iterations, lasting):
    class Disturbed(Toy):
        visits = 0

        def prepare(self, case, inputs):
            self.visits += 1
            cost = 0.02 if lasting or self.visits <= (1 if iterations else 3) else 0.01
            return lambda: clock(cost) or 2 * inputs[0]

    config = {"num_iterations": iterations, "time_budget_sec": 0.4}
    baseline = run(Toy(function=lambda x: clock(0.01) or 2 * x), **config)
    candidate = run(Disturbed(), baseline=baseline, **config)
    assert not baseline.results[0].remeasured
    assert candidate.results[0].remeasured
    assert iterations in (None, len(candidate.results[0].samples))
    assert bool(compare(baseline, candidate).regressions) == lasting
    assert compare(baseline, run(Disturbed(), **config)).regressions


def test_a_case_that_looks_slower_than_a_peer_is_measured_again(clock):
    slow, fast = (Toy(str(cost), lambda x, cost=cost: clock(cost) or 2 * x) for cost in (0.02, 0.01))
    assert run(slow, fast, num_iterations=3).results[0].remeasured
    assert not run(fast, slow, num_iterations=3).results[0].remeasured


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: 2 * x + 1e-6, "8 of 8 values differ"),
        (lambda x: np.where(x == x.max(), np.nan, 2 * x), "1 of 8 values differ"),
        (lambda x: 2 * x[None], "its shape is (1, 8), not (8,)"),
        (lambda x: (2 * x, x), "it has 2 parts, not 1"),
        (lambda x: np.float32(2 * x), "its dtype is float32"),
        (lambda x: None, "its shape is ()"),
        (lambda x: 1 // 0, "ZeroDivisionError"),
        (lambda x: sys.exit(3), "SystemExit: 3"),
    ],
)
def test_a_wrong_or_failing_backend_gets_no_time_and_the_run_goes_on(function, message):
    report = run(Toy("bad", function), Toy(), cases=[case(0), case(1)])
    assert [one.status for one in report.results] == ["failed", "passed"] * 2
    assert message in report.results[0].error
    assert report.results[0].samples == ()
    assert report.speedups() == {}


def test_a_backend_that_fails_in_the_middle_of_the_samples(clock):
    calls = itertools.count()
    flaky = Toy("flaky", lambda x: clock(1) or (2 * x if next(calls) < 5 else x[99]))
    bad, good = run(flaky, Toy(function=lambda x: clock(1) or 2 * x), num_iterations=6).results
    assert (bad.status, bad.samples, len(good.samples)) == ("failed", (), 6)


def test_a_broken_case_fails_alone():
    broken = [Case("toy/x", {}, lambda rng: 1 // 0, mode="all"), case(1, reference=lambda x: x[99]), case(2)]
    results = run(cases=broken).results
    assert [one.status for one in results] == ["failed", "failed", "passed"]
    assert results[1].error.startswith("in the reference: IndexError")


def test_without_a_reference_the_first_backend_is_it():
    declines = Mock(spec=["name", "prepare"], prepare=lambda *_: None)
    declines.name = "declines"
    results = run(declines, Toy("a"), Toy("b"), Toy("c", np.sin), cases=[case(reference=None)]).results
    found = [(one.status, one.checked_against) for one in results]
    assert found == [("unsupported", ""), ("passed", ""), ("passed", "a"), ("failed", "")]


def test_use_reference_off_checks_against_the_first_backend():
    reference = Mock()
    backends = Toy("a"), Toy("b"), Toy("c", np.sin)
    results = run(*backends, cases=[case(reference=reference)], use_reference=False).results
    assert [(one.status, one.checked_against) for one in results] == [
        ("passed", ""),
        ("passed", "a"),
        ("failed", ""),
    ]
    reference.assert_not_called()


def test_a_backend_that_works_in_place_spoils_no_other():
    results = run(
        Toy("in place", lambda x: np.negative(x, out=x)),
        Toy("b", np.negative),
        cases=[case(reference=np.negative)],
    )
    assert not results.failures


def test_tolerances_and_work():
    close = Toy(function=lambda x: 2 * x + 1e-3)
    results = run(
        close, cases=[case(0, atol=2e-3), case(1, rtol=1e-2, work=Work(5, 7)), case(2, atol=1e-4)]
    ).results
    assert [one.work for one in results] == [Work(128), Work(5, 7), None]
    assert results[2].status == Status.FAILED


def test_stop_on_error():
    assert len(run(Toy(function=np.sin), cases=[case(0), case(1)], stop_on_error=True).results) == 1


@pytest.mark.parametrize("iterations", [5, None])
def test_ctrl_c_keeps_what_was_measured(clock, iterations):
    calls = itertools.count()

    def function(x):
        clock(1)
        if next(calls) == (13 if iterations else 11):
            raise KeyboardInterrupt
        return 2 * x

    report = run(Toy(function=function), cases=[case(n) for n in range(3)], num_iterations=iterations)
    assert report.interrupted
    assert [len(one.samples) for one in report.results] == [iterations or 3, 2]


@pytest.mark.parametrize(("delay", "pauses"), [(0.25, [0.25, 0.25]), (0, []), (-1, [])])
def test_cooldown(monkeypatch, delay, pauses):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    run(cases=[case(0), case(1)], cooldown_sec=delay, num_iterations=None, time_budget_sec=0.05)
    assert slept == pauses


def test_log_levels_add_up(caplog):
    counts = []
    for level in LogLevel:
        caplog.clear()
        run(Toy(), Toy("bad", np.sin), log_level=level.upper())
        counts.append(len(caplog.records))
        assert any(one.levelno == logging.ERROR for one in caplog.records) == level.includes(LogLevel.ERRORS)
    assert counts[0] == 0
    assert counts == sorted(set(counts))
    assert logging.getLogger("fastops.runner").level == logging.NOTSET


def test_configure_only_validates_without_inputs():
    make, backend = Mock(), Mock(spec=["name", "prepare"])
    backend.name = "mock"
    params = [{"axis": 0}, {"sigma": 1}, {"dtype": "float33"}, {"shape": (-1, 2)}]
    cases = [Case("ndimage/sobel", one, make, mode="all") for one in params]
    cases += [Case("toy", {}, lambda: 0, mode="all")]
    results = run(backend, cases=cases, configure_only=True).results
    assert [one.status for one in results] == ["configured"] + ["failed"] * 4
    assert not make.called
    assert not backend.prepare.called


def test_threads_reach_every_backend_and_are_restored():
    events = []

    class Threaded(Toy):
        @contextmanager
        def use_threads(self, n):
            events.append(n)
            yield
            events.append("restored")

    seen = set()
    report = run(Threaded(function=lambda x: seen.add(fastops.get_num_threads()) or 2 * x), threads=3)
    assert (events, seen, report.environment.threads) == ([3, "restored"], {3}, 3)


def test_the_rerun_command_reproduces_a_failure(tmp_path, capsys):
    plugin = tmp_path / "my plugin's.py"
    plugin.write_text(PLUGIN, encoding="utf-8-sig", newline="\r\n")
    config = FrameworkConfig(plugins=plugin, name_filter="^my", print_rerun_cmd=True, seed=7, threads=2)
    with fastops.use_tier("scalar"):
        (failure,) = Framework(config).run().failures
    (command,) = capsys.readouterr().out.splitlines()
    assert shlex.split(command)[-8:] == ["--tier", "scalar", "--threads", "2", "--mode", "all", "--seed", "7"]
    again = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=120)
    assert again.returncode == 1
    assert failure.error in again.stdout


def test_an_entry_point_adds_cases_and_backends(tmp_path, monkeypatch):
    (tmp_path / "downstream_benchmarks.py").write_text(PLUGIN)
    (info := tmp_path / "downstream-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: downstream\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[fastops.runner]\ndownstream = downstream_benchmarks\n")
    monkeypatch.syspath_prepend(os.fspath(tmp_path))
    (result,) = Framework(FrameworkConfig(name_filter="^my/")).run("Right").results
    assert (result.backend, result.status) == ("right", "passed")


def test_a_backend_that_is_right_only_the_first_time():
    total = np.zeros(8)
    (result,) = run(Toy(function=lambda x: np.add(total, 2 * x, out=total))).results
    assert "on a second call" in result.error


def test_the_reference_is_safe_from_the_backend_and_must_return_something():
    shared = np.ones(8)
    cases = [
        Case("toy", {}, lambda rng: shared, mode="all", reference=lambda x: x),
        case(reference=np.ndarray.sort),
    ]
    assert len(run(Toy(function=lambda x: np.multiply(x, 0, out=x)), cases=cases).failures) == 2


def test_results_of_other_kinds():
    def fails(found, right):
        return bool(run(Toy(function=lambda x: found), cases=[case(reference=lambda x: right)]).failures)

    assert not fails({"a": 1j, "b": np.nan}, {"b": np.nan, "a": 1j + 1e-13})
    assert fails({"a": 1}, {"x": 1})
    assert fails(np.int64([2**62]), np.int64([2**62 + 1]))
    assert fails(np.array([np.inf, 1]), np.array([np.inf, 2]))


def test_an_operator_that_fastops_lacks_is_unsupported():
    mine = Case("image/my_filter", {}, lambda rng: 1, mode="all")
    assert [one.status for one in run("fastops", Toy(), cases=[mine]).results] == ["unsupported", "passed"]


def test_a_plugins_own_cases_have_its_first_backend_as_their_subject(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beside_the_plugin.py").write_text(PLUGIN)
    (tmp_path / "mine.py").write_text("from beside_the_plugin import *")
    report = Framework(FrameworkConfig(plugins=tmp_path / "mine.py", name_filter="^my")).run()
    assert report.backends == ("right", "also wrong")


def test_a_use_threads_that_is_no_context_manager():
    backend = Toy()
    backend.use_threads = lambda n: None
    with pytest.raises(ValueError, match="use_threads of toy failed"):
        run(backend)
