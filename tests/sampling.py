"""A pytest plugin for checking another build of the kernels quickly: -p tests.sampling

It keeps the quick tests that take the `tier` fixture. Of each, it keeps enough cases to try every value
of every parameter on every tier, but not every combination. So a new test joins by itself.
"""

from collections import defaultdict

import pytest

LEFT_OUT = ("native", "peer", "slow")


def values_of(case: pytest.Function) -> set[tuple[str, int]]:
    return {(name, id(value)) for name, value in case.callspec.params.items()}


def covering(cases: list[pytest.Function]) -> set[pytest.Function]:
    untried = set().union(*map(values_of, cases))
    chosen = set()
    while untried:
        best = max(cases, key=lambda case: len(values_of(case) & untried))
        chosen.add(best)
        untried -= values_of(best)
    return chosen


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    by_test = defaultdict(list)
    for item in items:
        if any(map(item.get_closest_marker, LEFT_OUT)):
            continue
        if isinstance(item, pytest.Function) and "tier" in item.fixturenames:
            by_test[item.parent, item.originalname, item.callspec.params["tier"]].append(item)
    kept = set().union(*map(covering, by_test.values()))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
