"""Pickles that name a class by its public module, so that the files can move."""

import copyreg
from functools import partial
from importlib import import_module
from typing import Any


def new_instance(module: str, name: str, *args: Any) -> Any:
    """Make the empty instance that a pickle then fills."""
    cls = getattr(import_module(module), name)
    return cls.__new__(cls, *args)


# Every pickle names this function. Unlike a class, it keeps its source under another module.
new_instance.__module__ = "sklearn_causality"


def pickle_by_public_name(namespace: dict[str, Any]) -> None:
    """Register the classes that a public module exports, given its ``globals()``."""
    for name in namespace["__all__"]:
        if isinstance(namespace[name], type):
            copyreg.pickle(namespace[name], partial(_reduce, namespace["__name__"]))


def _reduce(module: str, instance: Any) -> Any:
    _, (cls, *args), *state = instance.__reduce_ex__(2)
    return new_instance, (module, cls.__name__, *args), *state
