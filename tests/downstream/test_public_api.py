import types
from pathlib import Path

import pytest

import fastops
from tools import public_api
from tools.public_api import breaks, current, recorded, unrecorded

HEADER = Path(fastops.get_include(), "fastops.h").read_text()
LAST_ENTRY = "} fastops_table;"


def test_nothing_that_was_recorded_is_broken():
    found = breaks(recorded(), current())
    assert not found, "Programs would break:\n" + "\n".join(found)


def test_every_addition_is_recorded():
    names = unrecorded(recorded(), current())
    assert not names, "Run `python tools/public_api.py` to record:\n" + "\n".join(names)


def test_cython_declares_all_of_the_header():
    names = {name.partition(" ")[::2] for name in current() if "fastops_table" not in name}
    assert {name for kind, name in names if kind == "C"} == {name for kind, name in names if kind == "Cython"}


def module_with(**names):
    return dict(public_api.python_names(types.SimpleNamespace(__name__="m", __all__=names, **names)))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (lambda a, b=1, c=0, *, d=0, e=2: 0, None),
        (lambda a=0, b=1, e=2: 0, None),
        (None, "m.f() was removed"),
        (lambda a, *, e=2: 0, "m.f(): the parameter b was removed"),
        (lambda a, b=1.0, *, e=2: 0, "m.f(): the parameter b=1 became b=1.0"),
        (lambda a, b=1, *, e: 0, "m.f(): the parameter e=2 became e"),
        (lambda a, c=0, b=1, *, e=2: 0, "m.f(): the parameter b is no longer at position 1"),
        (lambda a, *, b=1, e=2: 0, "m.f(): the parameter b is no longer at position 1"),
        (lambda a, b=1, *, d, e=2: 0, "m.f(): the new parameter d has no default"),
    ],
)
def test_a_changed_function_is_judged(new, message):
    old, new = module_with(f=lambda a, b=1, *, e=2: 0), module_with(f=new)
    assert breaks(old, new) == [message] * bool(message)
    assert unrecorded(old, new)


def test_a_removed_method_or_flag_is_a_break(monkeypatch):
    monkeypatch.delattr(fastops.planner.Planner, "keep")
    monkeypatch.setattr("fastops.cli.info.add_arguments", lambda parser: parser.add_argument("file"))
    assert {
        "fastops.planner.Planner.keep() was removed",
        "fastops info --json was removed",
        "fastops info argument 1 is new, and required",
    } <= set(breaks(recorded(), current()))


def test_a_parameter_in_front_of_the_variable_ones_is_a_break():
    old, new = module_with(f=lambda a, *rest: 0), module_with(f=lambda a, b=0, *rest: 0)
    assert breaks(old, new) == ["m.f(): the parameter *rest is no longer at position 1"]


def test_what_users_implement_or_unpack_may_not_grow(monkeypatch):
    monkeypatch.setattr(fastops.planner.AccelerateBackend, "flush", lambda self: None, raising=False)
    monkeypatch.setattr(
        fastops.image.Statistics, "__iter__", lambda self: iter((*vars(self).values(), "sum"))
    )
    assert [text.split(" was")[0] for text in breaks(recorded(), current())] == [
        "fastops.image.Statistics unpacks",
        "fastops.planner.AccelerateBackend requires",
    ]


def test_special_methods_and_inner_modules_are_recorded():
    assert {
        "fastops.planner.Resident.__array__()",
        "fastops.planner.backends.available_backends()",
    } <= current().keys()


@pytest.mark.parametrize(("old", "new"), [(" noexcept nogil", ""), (" except -1", ""), ("int ndim", "")])
def test_a_changed_cython_declaration_is_a_break(old, new):
    text = Path(fastops.get_include(), "__init__.pxd").read_text()
    assert breaks(dict(public_api.cython_names(text)), dict(public_api.cython_names(text.replace(old, new))))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("int (*num_threads)(void);", "", "C fastops_table[4] was `int (*num_threads)(void)`, and is now"),
        ("(*raise_for)(int)", "(*raise_for)(long)", "and is now `int (*raise_for)(long)`"),
        ("FASTOPS_WRAP = 3", "FASTOPS_WRAP = 5", "C FASTOPS_WRAP was `3`, and is now `5`"),
        ("} fastops_options;", "int more; } fastops_options;", "C fastops_options was"),
        (LAST_ENTRY, "int (*more)(void);" + LAST_ENTRY, "added without raising FASTOPS_API_VERSION"),
    ],
)
def test_a_changed_header_is_a_break(old, new, message):
    before, after = (dict(public_api.c_names(text)) for text in (HEADER, HEADER.replace(old, new)))
    assert message in breaks(before, after)[0]


def test_the_table_may_grow_with_its_version():
    grown = HEADER.replace(LAST_ENTRY, "int (*more)(void);" + LAST_ENTRY).replace(
        "API_VERSION ", "API_VERSION 9"
    )
    assert not breaks(dict(public_api.c_names(HEADER)), dict(public_api.c_names(grown)))


def test_the_command_records_additions_but_never_a_break(tmp_path, monkeypatch):
    monkeypatch.setattr(public_api, "RECORD", tmp_path / "record.json")
    monkeypatch.setattr("sys.argv", ["public_api.py"])
    for text, status in (('{"fastops.gone": "value"}', 1), ("{}", 0)):
        public_api.RECORD.write_text(text)
        assert public_api.main() == status
        assert (recorded() == current()) == (status == 0)
