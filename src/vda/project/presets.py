"""The presets, and editing params.yaml so that its comments stay."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML

from vda.pipeline.code import PACKAGE
from vda.settings.loading import DEFAULTS, read_yaml

# A wheel carries the project's files inside the package; a checkout has them at its root.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
TRAININGS = ("pretrain", "transfer", "dense", "writing")


def read_preset(name: str) -> dict[str, Any]:
    return read_yaml(TEMPLATE / f"workflow/presets/{name}.yaml")


def preset_params(name: str, *, own_data: bool = False) -> Any:
    params = editable(DEFAULTS.read_text(encoding="utf-8"))
    merge(params, read_preset("demo"))
    if name == "claims" and own_data:
        merge(params, read_preset("small"))
    merge(params, read_preset(name))
    if name == "claims" and own_data:
        merge(params, read_preset("claims-on-data"))
    if name == "demo" and own_data:  # the demo's schedule suits only the size of the scenes
        merge(params, {section: read_preset("small")[section] for section in TRAININGS})
    return params


def editable(text: str) -> Any:
    return _yaml().load(text)


def dumped(params: Any) -> str:
    _yaml().dump(params, text := io.StringIO())
    return text.getvalue()


def merge(params: Any, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if key not in params or key == "overrides":
            params[key] = value
        elif isinstance(value, dict):
            merge(params[key], value)
        elif isinstance(value, list) and isinstance(params[key], list):
            params[key][:] = value  # in place, to keep it on one line
        else:
            params[key] = value


def flat(nested: Mapping[str, Any], above: str = "") -> dict[str, Any]:
    """The nested settings as one dict, with keys such as model.width."""
    found: dict[str, Any] = {}
    for name, value in nested.items():
        found |= (
            flat(value, f"{above}{name}.") if isinstance(value, dict) else {above + name: value}
        )
    return found


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml
