"""Records what has been added to the public interface in tests/downstream/public_api.json.

It refuses while anything that is recorded there is broken. The interface is the names in each public module's
`__all__` with their parameters and members, the commands' flags, and fastops.h with its .pxd.
"""

import argparse
import enum
import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import fastops.cli

RECORD = Path(__file__).parents[1] / "tests/downstream/public_api.json"
_SPECIAL = re.compile("__(array|call|contains|enter|exit|getitem|iter|len)__")
_VERSION = "C FASTOPS_API_VERSION"

# A name that ends in "()" has a list of parameters; any other has a text, which must never change.
Interface = dict[str, Any]
Entries = Iterator[tuple[str, Any]]


def _spelled(value: object) -> str:
    if isinstance(value, enum.Enum):
        return repr(value.value)
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", repr(value))


def _parameters(function: Any) -> list[str]:
    """List the parameters as in the source, with a "/" before one that can only be given by position."""
    found: list[str] = []
    for one in inspect.signature(function).parameters.values():
        if one.kind is one.KEYWORD_ONLY and not any(text.startswith("*") for text in found):
            found.append("*")
        mark = {"POSITIONAL_ONLY": "/", "VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(one.kind.name, "")
        found.append(mark + one.name + ("" if one.default is one.empty else f"={_spelled(one.default)}"))
    return found


def _members(name: str, kind: type) -> Entries:
    members: Interface = {}
    for base in kind.__mro__:
        if not base.__module__.startswith("fastops"):
            continue
        for key in (*vars(base), *inspect.get_annotations(base)):
            member = getattr(kind, key, None)
            if (key[0] != "_" or _SPECIAL.fullmatch(key)) and type(member) is not kind:
                is_method = inspect.isfunction(member) or inspect.ismethod(member)
                members |= {f"{key}()": _parameters(member)} if is_method else {key: "attribute"}
    yield from ((f"{name}.{key}", value) for key, value in members.items())
    if issubclass(kind, enum.Enum):
        yield from ((f"{name}.{key}", _spelled(member)) for key, member in kind.__members__.items())
    elif getattr(kind, "_is_protocol", False):  # users' classes implement it, so it cannot even grow
        yield f"{name} requires", repr(sorted(members.items()))
    elif issubclass(kind, Exception):
        yield f"{name} is a", kind.__bases__[0].__name__
    else:
        yield f"{name}()", _parameters(kind)
        if issubclass(kind, Iterable):  # nor can what users unpack
            yield f"{name} unpacks", ", ".join(kind(*inspect.signature(kind).parameters))


def python_names(module: Any) -> Entries:
    for key in getattr(module, "__all__", ()):
        name, value = f"{module.__name__}.{key}", getattr(module, key)
        if inspect.ismodule(value):
            yield name, "module"
        elif inspect.isclass(value):
            yield name, "class"
            yield from _members(name, value)
        else:
            yield (f"{name}()", _parameters(value)) if callable(value) else (name, "value")


def flags(parser: argparse.ArgumentParser) -> Entries:
    positions = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield command.prog, "command"
                yield from flags(command)
            continue
        takes = {None: 1}.get(action.nargs, action.nargs)  # type: ignore[arg-type]
        # Versions of argparse disagree on whether it requires arguments that may be absent.
        required = {"*": False, argparse.REMAINDER: True}.get(str(action.nargs), action.required)
        default = "required" if required else f"default {_spelled(action.default)}"
        for flag in action.option_strings or [f"argument {positions.index(action) + 1}"]:
            yield f"{parser.prog} {flag}", f"takes {takes}, {default}"
            yield from ((f"{parser.prog} {flag} {choice}", "choice") for choice in action.choices or ())


def _parser() -> argparse.ArgumentParser:
    """Build the command's parser on a fixed tier and thread count, since some defaults follow them."""
    with (
        fastops.use_tier("scalar"),
        fastops.use_threads(999),
        mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True) as parse,
    ):
        parse.return_value.run.return_value = 0
        fastops.cli.main([])
    parser: argparse.ArgumentParser = parse.call_args.args[0]
    return parser


def c_names(header: str) -> Entries:
    code = " ".join(re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL).split())
    for name, value in re.findall(r"(FASTOPS_\w+)(?: =)? (\d+)", code):
        yield f"C {name}", value
    for name, body in re.findall(r"typedef struct (\w+) {(.*?)}", code):
        members = [member.strip() for member in body.split(";")[:-1]]
        if name == "fastops_table":
            yield from ((f"C {name}[{i}]", member) for i, member in enumerate(members))
        else:  # the caller allocates these, so they cannot even grow
            yield f"C {name}", "; ".join(members)
    for declaration, name in re.findall(r"static inline ([^(]*?(\w+)\(.*?\)) {", code):
        yield f"C {name}", declaration


def cython_names(pxd: str) -> Entries:
    """List a .pxd's names with their declarations, since a caller depends on `nogil` and `except` too."""
    code = re.sub(r"#.*", "", pxd)
    yield from ((f"Cython {name}", "declared") for name in re.findall(r"FASTOPS_\w+", code))
    struct, function = r"struct (fastops_\w+):(?:\n {8}.*)+", r"\w.* (fastops_\w+)\([^)]*\).*"
    for found in re.finditer(f"{struct}|{function}", code):
        yield f"Cython {found[1] or found[2]}", " ".join(found[0].split())


def _public_modules() -> Iterator[str]:
    """Find the modules that have an `__all__` and no private part in their name."""
    package = Path(fastops.__file__).parent
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        if "._" not in name and "\n__all__ = " in path.read_text(encoding="utf-8"):
            yield name


def current() -> Interface:
    found: Interface = {}
    for name in _public_modules():
        found |= {name: "module", **dict(python_names(import_module(name)))}
    folder = Path(fastops.get_include())
    found |= cython_names((folder / "__init__.pxd").read_text())
    return found | dict(flags(_parser())) | dict(c_names((folder / "fastops.h").read_text()))


def recorded() -> Interface:
    interface: Interface = json.loads(RECORD.read_text())
    return interface


def _parameter_breaks(old: list[str], new: list[str]) -> Iterator[str]:
    def by_name(parameters: list[str]) -> dict[str, tuple[str, int | None]]:
        end = next((i for i, text in enumerate(parameters) if text.startswith("*")), len(parameters))
        places = [
            (text, i if i <= end and not text.startswith("**") else None)
            for i, text in enumerate(parameters)
            if text != "*"
        ]
        return {text.split("=")[0]: (text, place) for text, place in places}

    before, after = by_name(old), by_name(new)
    for name, (text, place) in before.items():
        if name not in after:
            yield f"the parameter {name} was removed"
        elif after[name][0] != text and "=" in text:
            yield f"the parameter {text} became {after[name][0]}"
        elif place not in (None, after[name][1]):
            yield f"the parameter {name} is no longer at position {place}"
    for name, (text, _) in after.items():
        if name not in before and "=" not in text and not text.startswith("*"):
            yield f"the new parameter {name} has no default"


def breaks(old: Interface, new: Interface) -> list[str]:
    found = []
    for name, was in old.items():
        if name not in new:
            found.append(f"{name} was removed")
        elif name.endswith("()"):
            found += [f"{name}: {what}" for what in _parameter_breaks(was, new[name])]
        elif new[name] != was and not (name == _VERSION and int(new[name]) > int(was)):
            found.append(f"{name} was `{was}`, and is now `{new[name]}`")
    for name in new.keys() - old.keys():
        if name.startswith("C fastops_table") and new[_VERSION] == old.get(_VERSION):
            found.append(f"{name} was added without raising FASTOPS_API_VERSION")
        if ", required" in new[name] and " ".join(name.split()[:2]) in old:
            found.append(f"{name} is new, and required")
    return found


def unrecorded(old: Interface, new: Interface) -> list[str]:
    return [name for name in new if new[name] != old.get(name)]


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    old, new = recorded(), current()
    if found := breaks(old, new):
        print("Nothing was recorded, since programs would break:", *found, sep="\n  ", file=sys.stderr)
        return 1
    lines = [f"{json.dumps(name)}: {json.dumps(new[name])}" for name in sorted(new)]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Recorded {len(unrecorded(old, new))} additions.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
