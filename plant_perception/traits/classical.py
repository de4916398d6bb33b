"""The three estimators that Roggiolani et al. (2025) tune on generated leaves. They measure only what was seen."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from plant_perception.errors import InputError
from plant_perception.traits import geodesic, polynomial, template
from plant_perception.traits.leaf import Estimate, LeafCloud, attempt

METHODS = {"polynomial": polynomial, "geodesic": geodesic, "template": template}


@dataclass(frozen=True)
class Tuning:
    parameters: dict[str, Any]
    deviations: list[float]  # of length, width and area, relative, as they were on the leaves it was tuned on


def defaults_of(method: str) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in METHODS[method].PARAMETERS.items()}


def read_tuning(folder: Path, method: str) -> Tuning:
    path = folder / f"{method}.json"
    try:
        tuning = Tuning(**json.loads(path.read_bytes()))
        if tuning.parameters.keys() != METHODS[method].PARAMETERS.keys():
            raise ValueError("its parameters are those of another version")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} can't be used ({error}); run `plant-perception adapt` again") from error
    return tuning


def estimate_all(leaves: Sequence[LeafCloud], method: str, tuning: Tuning) -> list[Estimate | None]:
    found = [attempt(partial(METHODS[method].estimate, **tuning.parameters), leaf) for leaf in leaves]
    return [one and replace(one, deviations=one.size * tuning.deviations) for one in found]
