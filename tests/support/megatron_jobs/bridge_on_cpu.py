"""Lets Megatron-Bridge be imported without the packages that need a GPU. Its data path uses none of them."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from unittest import mock

import megatron.training  # noqa: F401  Megatron must see that the packages are missing.
from megatron.core.extensions import transformer_engine

MISSING = ("transformer_engine", "modelopt", "fla", "megatron.energon", "webdataset")


class _Anything(type):
    def __getattr__(cls, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return _Anything(name, (), {})


class _EmptyPackages:
    def find_spec(self, name, path=None, target=None):
        if any(f"{name}.".startswith(f"{package}.") for package in MISSING):
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return ModuleType(spec.name)

    def exec_module(self, module):
        module.__getattr__ = lambda name: getattr(_Anything(module.__name__, (), {}), name)


sys.meta_path.append(_EmptyPackages())
# Megatron has mocks in place of TransformerEngine's layers, and Megatron-Bridge derives classes from them.
for _name, _value in list(vars(transformer_engine).items()):
    if _name.startswith("TE") and (_value is None or isinstance(_value, mock.Mock)):
        setattr(transformer_engine, _name, _Anything(_name, (), {}))
