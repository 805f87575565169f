"""Keeps the names `gateway` and `redaction` free for an app's own modules.

Our two packages are loaded as `loop_gateway.gateway` and `loop_gateway.redaction`, and the `import`
statements inside them lead there. For all other code, a short name is the app's own module if it has one,
and otherwise a second name for ours. A module that is named in a string must be named from `__package__`.
"""

import builtins
import os
import sys
from collections.abc import Sequence
from glob import glob
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import takewhile
from types import ModuleType
from typing import Any

PREFIX = "loop_gateway."
_PACKAGES = ("gateway", "redaction")
_ROOT = os.path.dirname(os.path.dirname(__file__))


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    package = name.partition(".")[0]
    if level or package not in _PACKAGES:
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = builtins.__import__(PREFIX + name, globals, locals, fromlist)
    return module if fromlist else sys.modules[PREFIX + package]


#: An `import` statement calls the `__import__` among its own module's builtins.
OUR_GLOBALS = {"__builtins__": {**vars(builtins), "__import__": _import}}


class _OurLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(OUR_GLOBALS)
        super().exec_module(module)


class _SecondName(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(PREFIX + self.name)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.removeprefix(PREFIX).partition(".")
        if package not in _PACKAGES:
            return None
        short = not name.startswith(PREFIX)
        if short and rest and sys.modules[package].__name__ != PREFIX + package:
            return None
        if short and not rest and (spec := _apps_own(name)):
            return spec
        spec = PathFinder.find_spec(name, path if rest else [_ROOT])
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = (_SecondName if short else _OurLoader)(name, spec.loader.path)
        return spec


def _apps_own(name: str) -> ModuleSpec | None:
    """Even where Python would prefer ours: later on the path, with no `__init__.py`, or editable."""
    elsewhere = [each for each in sys.path if not os.path.isfile(os.path.join(each, "loop_gateway/py.typed"))]
    spec = PathFinder.find_spec(name, elsewhere)
    for finder in takewhile(lambda each: each is not PathFinder, reversed(sys.meta_path)):
        spec = spec or (None if isinstance(finder, _Finder) else finder.find_spec(name, None))
    folders = spec and spec.submodule_search_locations
    return None if folders and not any(glob("*.py", root_dir=each) for each in folders) else spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
