"""The settings of an upgraded project. A value that was its preset's takes the new one."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from vda.datasets.records import read_text
from vda.pipeline.dvc_file import dvc_text
from vda.pipeline.stage import PLACEHOLDER
from vda.project.presets import dumped, editable, merge, preset_params
from vda.settings.loading import defaults, read_yaml
from vda.settings.schema import Settings

Key = tuple[str, ...]
Values = dict[Key, Any]
ABSENT = "not set"
OVERRIDES = ("model", "overrides")


@cache
def released() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name("ac85c3f.yaml"))


def with_new_defaults(path: Path, settings: Settings) -> tuple[str | None, list[str]]:
    """The file's new text if it changes, and a line for each change."""
    params = editable(read_text(path))
    mine, presets = _flat(params), {name: _released(name) for name in released()["presets"]}
    if not (name := _preset_of(mine, presets)):
        return None, [f"{path} resembles no one preset, so every setting keeps its value."]
    old = presets[name]
    new = _flat(
        read_yaml(dumped(preset_params(name, own_data=settings.data.root != "data/scenes")))
    )
    edited = {key for key in {*mine, *old} if mine.get(key, ABSENT) != old.get(key, ABSENT)}
    chosen = {
        key[-1] for key in edited if key[0] in ("model", "pretrain", "transfer") and len(key) == 2
    }
    said = []
    for key in (key for key in old | new if key[0] in released()["defaults"] and key not in edited):
        before, after = old.get(key, ABSENT), new.get(key, ABSENT)
        is_override = key[:2] == OVERRIDES
        if is_override and key[-1] in chosen:  # it would take the place of the user's own value
            continue
        if before != after:
            _put(params, key, after)
            said.append(f"  {'.'.join(key)}: {_shown(before)} -> {_shown(after)}")
    heading = f"These settings had the values of the preset {name}, and take its new ones:"
    return (dumped(params), [heading, *said]) if said else (None, [])


def with_dvcs_keys(path: Path, text: str | None) -> str | None:
    """DVC knows no defaults, so the lists that dvc.yaml runs over must be written out."""
    params, usual = editable(text or read_text(path)), _flat(defaults())
    named = {tuple(name.split(".")) for name in PLACEHOLDER.findall(dvc_text())}
    lacking = sorted(named & usual.keys() - _flat(params).keys())
    for key in lacking:
        _put(params, key, usual[key])
    return dumped(params) if lacking else text


def _released(preset: str) -> Values:
    params = editable(dumped(released()["defaults"]))
    merge(params, released()["presets"][preset])
    return _flat(params)


def _preset_of(mine: Values, presets: Mapping[str, Values]) -> str | None:
    """The one that most of the values follow, wherever it differs from another."""

    def beats(ours: Values, other: Values) -> bool:
        telling = [k for k in ours | other if ours.get(k, ABSENT) != other.get(k, ABSENT)]
        agreeing = sum(mine.get(k, ABSENT) == ours.get(k, ABSENT) for k in telling)
        return 3 * agreeing >= 2 * len(telling)

    return next(
        (n for n, ours in presets.items() if all(beats(ours, o) for o in presets.values())), None
    )


def _flat(nested: Mapping[str, Any], above: Key = ()) -> Values:
    flat: Values = {}
    for name, value in nested.items():
        key = (*above, name)
        flat |= _flat(value, key) if isinstance(value, dict) else {key: value}
    return flat


def _put(params: Any, key: Key, value: Any) -> None:
    """A new key goes second in its section, since a comment below the last belongs to that."""
    for name in key[:-1]:
        if name not in params:
            params.insert(min(1, len(params)), name, editable("{}"))
        params = params[name]
    if value == ABSENT:
        del params[key[-1]]
    elif key[-1] in params:
        params[key[-1]] = value
    else:
        params.insert(min(1, len(params)), key[-1], value)


def _shown(value: Any) -> str:
    return "null" if value is None else str(value)
