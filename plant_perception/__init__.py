"""Tracked leaf traits from a field robot's point clouds."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Without this, a checkout hides the message modules that colcon generates under the same name.
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from plant_perception.batch.processing import process as process
    from plant_perception.config import Settings as Settings
    from plant_perception.config.files import load_settings as load_settings
    from plant_perception.errors import InputError as InputError
    from plant_perception.evaluation.labels import evaluate_labels as evaluate_labels
    from plant_perception.evaluation.measurements import evaluate_measurements as evaluate_measurements
    from plant_perception.evaluation.repeats import evaluate_repeatability as evaluate_repeatability
    from plant_perception.exports.report import write_report as write_report
    from plant_perception.io.clouds import read_cloud as read_cloud
    from plant_perception.measuring import measure as measure
    from plant_perception.model import Cloud as Cloud
    from plant_perception.model import Stretch as Stretch
    from plant_perception.pipeline import Pipeline as Pipeline
    from plant_perception.study.corrections import Corrector as Corrector
    from plant_perception.study.corrections import list_corrections as list_corrections
    from plant_perception.study.reader import Study as Study
    from plant_perception.study.reader import set_layout as set_layout

# Each name is imported when first used, so that `--help` is quick and training needs only its own libraries.
_MODULES = {
    "Cloud": "model",
    "Corrector": "study.corrections",
    "InputError": "errors",
    "Pipeline": "pipeline",
    "Settings": "config",
    "Stretch": "model",
    "Study": "study.reader",
    "evaluate_labels": "evaluation.labels",
    "evaluate_measurements": "evaluation.measurements",
    "evaluate_repeatability": "evaluation.repeats",
    "list_corrections": "study.corrections",
    "load_settings": "config.files",
    "measure": "measuring",
    "process": "batch.processing",
    "read_cloud": "io.clouds",
    "set_layout": "study.reader",
    "write_report": "exports.report",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
