"""From a model's name to the model: one of ours, or a file of the user's."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from torch import nn

from vda.errors import InputError
from vda.nn.model import Model

M = TypeVar("M", bound=Model, covariant=True)


@dataclass(frozen=True)
class Blueprint(Generic[M]):
    """A model's class, and those of the parts that are fitted to it, by attribute."""

    kind: type[M]
    parts: Mapping[str, type[nn.Module]] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        kinds = (self.kind, *self.parts.values())
        return {name: found for kind in kinds for name, found in _parameters(kind).items()}

    def architecture(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the offered values that the constructors name."""
        return _chosen(self.parameters, offered)

    def build(self, offered: Mapping[str, Any]) -> M:
        model = self.kind(**_chosen(_parameters(self.kind), offered))
        for name, part in self.parts.items():
            setattr(model, name, part(**_chosen(_parameters(part), offered)))
        return model


def own_class(path: Path, bases: tuple[type, ...], ours: Collection[str]) -> Any:
    """The one subclass of `bases` that the user's file defines. Its code is run."""
    if not path.is_file():
        raise InputError(
            f"params.yaml names the model {path.stem!r}. Choose from {', '.join(ours)}, "
            f"or write {path}."
        )
    spec = importlib.util.spec_from_file_location(f"vda_own_{path.stem}", path)
    assert spec, "any .py file has one"
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # Not by its loader, whose bytecode would change the folder that DVC watches.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise fault_in(path, error) from None
    found = {
        kind
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, bases) and kind.__module__ == spec.name
    }
    if len(found) != 1:
        wanted = " or ".join(f"vda.nn.{base.__name__}" for base in bases)
        raise InputError(f"{path} defines {len(found)} subclasses of {wanted}. Define one.")
    return found.pop()


def fault_in(path: Path, error: Exception) -> InputError:
    """What the user's code raised, with its line."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = frames[-1].lineno if frames else getattr(error, "lineno", 1)
    return InputError(f"{path}, line {line}: {type(error).__name__}: {error}. Mend it there.")


def _parameters(kind: type) -> dict[str, inspect.Parameter]:
    """A constructor's named arguments, with those that its ** passes on to its base."""
    every = inspect.signature(kind.__init__).parameters.values()  # type: ignore[misc]
    named = {
        p.name: p for p in list(every)[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }
    passes_on = any(p.kind == p.VAR_KEYWORD for p in every) and kind is not nn.Module
    return (_parameters(kind.__mro__[1]) if passes_on else {}) | named


def _chosen(names: Collection[str], offered: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in offered.items() if name in names}
