"""How a model is built: each constructor gets the offered values that it has arguments for."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from torch import nn

from vda.nn.model import Model

M = TypeVar("M", bound=Model, covariant=True)


class Shared:
    """Marks a type of constructor argument that is itself built from the offered values."""


class _Sizes(NamedTuple):
    words: int
    region_width: int
    embedding: int
    width: int
    layers: int
    dropout: float


class Sizes(_Sizes, Shared):
    """The sizes that the dialog baselines have in common."""


@dataclass(frozen=True)
class Blueprint(Generic[M]):
    """A model's class, and the classes of the parts that are attached to it, by attribute."""

    kind: type[M]
    parts: Mapping[str, type[nn.Module]] = field(default_factory=dict)
    own: Path | None = None  # the file of a model that the user wrote

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        kinds = (self.kind, *self.parts.values())
        return {name: found for kind in kinds for name, found in _values_of(kind).items()}

    def architecture(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """The offered values that the constructors have arguments for."""
        named = self.parameters
        return {name: value for name, value in offered.items() if name in named}

    def build(self, offered: Mapping[str, Any]) -> M:
        model = _built(self.kind, offered)
        for name, part in self.parts.items():
            setattr(model, name, _built(part, offered))
        return model


def _built(kind: type, offered: Mapping[str, Any]) -> Any:
    arguments = {
        name: _built(parameter.annotation, offered) if _is_shared(parameter) else offered[name]
        for name, parameter in _parameters(kind).items()
        if name in offered or _is_shared(parameter)
    }
    return kind(**arguments)


def _values_of(kind: type) -> dict[str, inspect.Parameter]:
    found: dict[str, inspect.Parameter] = {}
    for name, parameter in _parameters(kind).items():
        found |= _values_of(parameter.annotation) if _is_shared(parameter) else {name: parameter}
    return found


def _is_shared(parameter: inspect.Parameter) -> bool:
    return Shared in getattr(parameter.annotation, "__mro__", ())


def _parameters(kind: type) -> dict[str, inspect.Parameter]:
    """A constructor's named arguments, including those that `**kwargs` passes to its base."""
    constructor = kind.__new__ if issubclass(kind, tuple) else kind.__init__
    every = inspect.signature(constructor).parameters.values()
    named = {
        p.name: p for p in list(every)[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }
    passes_on = any(p.kind == p.VAR_KEYWORD for p in every) and kind is not nn.Module
    return (_parameters(kind.__mro__[1]) if passes_on else {}) | named
