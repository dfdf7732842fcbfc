"""Runs a function right after a module has been imported, without importing the module."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Hook = Callable[[ModuleType], None]


def after_import(hooks: Mapping[str, Hook]) -> None:
    """Calls each hook with the module of its name: now if that has been imported, and else when it is."""
    for name, hook in hooks.items():
        if name in sys.modules:
            hook(sys.modules[name])
    sys.meta_path.insert(0, _Finder(hooks))


def rebind(module: ModuleType, name: str, replacement: Any) -> None:
    """Replaces `module.name`, also in each module that has run `from module import name`."""
    original = getattr(module, name)
    for importer in list(sys.modules.values()):
        # Unlike getattr, this does not make a lazy module load.
        names = (
            object.__getattribute__(importer, "__dict__") if issubclass(type(importer), ModuleType) else {}
        )
        if names.get(name) is original:
            names[name] = replacement


class _Finder:
    def __init__(self, hooks: Mapping[str, Hook]) -> None:
        self._hooks = hooks

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._hooks:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader, self._hooks[name])
                return spec  # type: ignore[no-any-return]
        return None


class _Loader:
    def __init__(self, loader: Any, hook: Hook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # Python binds the module in its package only after this returns, and the hook's imports may need it.
        package, _, name = module.__name__.rpartition(".")
        if package:
            setattr(sys.modules[package], name, module)
        self._hook(module)
