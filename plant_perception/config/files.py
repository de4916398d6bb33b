"""Settings as YAML, in the form of a ROS parameter file."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from plant_perception.config import Settings
from plant_perception.errors import InputError

PARAMETERS = "ros__parameters"


def load_settings(path: str | Path | None = None, **overrides: Any) -> Settings:
    """Return the defaults, changed by the file and then by those overrides that are not None."""
    values = _read(Path(path)) if path else {}
    values.pop("use_sim_time", None)
    overrides = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings.model_validate(values | overrides)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0]) if fault["loc"] else "settings"
        where = f"{path}: " if path and name not in overrides else ""
        if fault["type"] in ("extra_forbidden", "invalid_key"):
            nearest = get_close_matches(name, Settings.model_fields, n=1, cutoff=0)[0]
            raise InputError(f"{where}there is no setting `{name}`. Did you mean `{nearest}`?") from error
        raise InputError(f"{where}`{name}` can't be {fault['input']!r}. {fault['msg']}.") from error


def settings_yaml(settings: Settings) -> str:
    """Return a file for `--config` and for the nodes. Empty lists are left out, since ROS can't type them."""
    values = {name: value for name, value in settings.model_dump(mode="json").items() if value != []}
    return yaml.safe_dump({"/**": {PARAMETERS: values}}, allow_unicode=True)


def _read(path: Path) -> dict[str, Any]:
    try:
        document = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path of the settings file.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: this is not YAML. {error}") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected settings such as `voxel_size: 0.003`, one on each line.")
    return _flatten(document)


def _flatten(section: dict[str, Any]) -> dict[str, Any]:
    """Merge the sections of all nodes, since the command does the work of all of them."""
    values: dict[str, Any] = {}
    for name, value in section.items():
        values |= _flatten(value) if isinstance(value, dict) else {name: value}
    return values
