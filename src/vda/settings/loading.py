"""Reading params.yaml. A key that it leaves out takes its default."""

from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from vda.datasets.records import read_text
from vda.errors import InputError
from vda.settings.conflicts import conflicts
from vda.settings.schema import Settings

PARAMS = Path("params.yaml")
DEFAULTS = Path(__file__).with_name("defaults.yaml")
MAX_BYTES = 100_000


def read_yaml(source: Path | str) -> Any:
    return YAML(typ="safe", pure=True).load(source)  # YAML 1.2, as in DVC


@cache
def defaults() -> dict[str, Any]:
    return read_yaml(DEFAULTS)


def with_defaults(given: Any, usual: Any) -> Any:
    """Fill in the defaults. A file's `overrides` and `files` are never mixed with the scenes'."""
    if not (isinstance(given, dict) and isinstance(usual, dict)):
        return given
    empty = {"overrides": {}, "files": dict.fromkeys(defaults()["data"]["files"])}
    return usual | {k: with_defaults(v, empty.get(k, usual.get(k))) for k, v in given.items()}


def params_text(path: Path = PARAMS) -> str:
    if not path.exists():
        raise InputError(f"{path} is missing. Go to a project's root, or make one with `vda init`.")
    return read_text(path, limit=MAX_BYTES)


def load_settings(path: Path = PARAMS, text: str | None = None) -> Settings:
    """Read and check the settings. `text`, if given, is an earlier content of the file."""
    text = params_text(path) if text is None else text
    try:
        settings = Settings.model_validate(with_defaults(read_yaml(text), defaults()))
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line}: not valid YAML ({problem}). Fix it there.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. `vda init` writes a valid one.") from None
    except ValidationError as error:
        raise InputError(_explain(path, text, error)) from None
    except ValueError as error:
        raise InputError(f"{path}: a value reads as a date ({error}). Put it in quotes.") from None
    if found := conflicts(settings):
        raise InputError(*(f"{path}: {conflict}." for conflict in found))
    return settings


def _explain(path: Path, text: str, error: ValidationError) -> str:
    errors = error.errors()
    unknown = [e for e in errors if e["type"] in ("extra_forbidden", "unexpected_keyword_argument")]
    first = (unknown or errors)[0]
    node, keys, line = YAML().load(text), [], ""
    usual: Any = defaults()
    for key in first["loc"]:
        if not isinstance(node, dict):
            break
        keys.append(str(key))
        absent = [name for name in usual if name not in node] if isinstance(usual, dict) else []
        if key in node:
            line = f", line {node.lc.key(key)[0] + 1}"  # type: ignore[attr-defined]
        node, usual = node.get(key), usual.get(key) if isinstance(usual, dict) else None
    name = ".".join(keys) or "the file"
    if unknown:
        close = get_close_matches(keys[-1].lower(), absent, n=1, cutoff=0.4)
        fix = f'Did you mean "{close[0]}"?' if close else "Remove it, or correct its spelling."
        return f"{path}{line}: {name} is not a setting. {fix}"
    if first["type"] == "value_error":
        return f"{path}{line}: in {name}, {first['ctx']['error']}."
    if first["type"] in ("model_type", "dataclass_type"):
        return f"{path}{line}: {name} holds no settings. `vda init` writes them all."
    return f"{path}{line}: {name} is {first['input']!r}. {first['msg']}."
