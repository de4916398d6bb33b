"""A folder that asks people which of two plants looks more real: a static page, its pictures, and the skeletons."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from plant_perception.errors import InputError
from plant_perception.io.csv_cells import text_cell
from plant_perception.io.writing import replacing
from plant_perception.model import Skeleton
from plant_perception.realism.rendering import VIEWS, common_extent, render

SKELETONS = "skeletons.safetensors"
PARTS = ("nodes", "parents", "radii", "organs")
SCHEDULED = 20_000  # pairs on the page, about; each voter is shown a run of them


def balanced_pairs(count: int, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """Return rows of left plant, right plant, left view and right view.

    In each round of `count` rows every plant is once on the left and once on the right. `count - 1` rounds hold
    every ordered pair once, and VIEWS rounds every view of every plant on each side.
    """
    rows, views = [], rng.integers(VIEWS, size=(2, count))
    for number in range(rounds):
        if number % (count - 1) == 0:
            ring, strides = rng.permutation(count), 1 + rng.permutation(count - 1)
        left, right = ring, np.roll(ring, strides[number % (count - 1)])
        shown = (views[0, left] + number) % VIEWS, (views[1, right] + number) % VIEWS
        rows.append(rng.permutation(np.column_stack([left, right, *shown])))
    return np.vstack(rows)


def write_survey(
    folder: Path,
    skeletons: Mapping[str, Skeleton],
    pairs: int = 100,
    pixels: int = 512,
    seed: int = 0,
    on_progress: Callable[[float, float], None] = lambda done, total: None,
) -> Path:
    """Write the page, which shows each voter `pairs` pairs, and return its path."""
    from jinja2 import Template
    from PIL import Image

    if len(skeletons) < 2:
        raise InputError("a survey needs two plants or more. Give more inputs.")
    if (folder / "index.html").exists():
        raise InputError(f"{folder} has a page already, which votes may refer to. Choose another folder.")
    extent = common_extent(list(skeletons.values()))
    for number, skeleton in enumerate(skeletons.values()):
        for view, picture in enumerate(render(skeleton, pixels, extent)):
            with replacing(folder / "renders" / f"{number}_{view}.png") as path:
                Image.fromarray(picture).save(path, "PNG")
        on_progress(number + 1, len(skeletons))
    arrays = {
        f"{number}.{part}": np.ascontiguousarray(getattr(skeleton, part))
        for number, skeleton in enumerate(skeletons.values())
        for part in PARTS
    }
    content = save(arrays, {"names": json.dumps(list(skeletons))})
    with replacing(folder / SKELETONS) as path:
        path.write_bytes(content)
    survey = {
        "key": hashlib.sha256(content + f"{seed} {pairs}".encode()).hexdigest(),
        "cells": [text_cell(name) for name in skeletons],
        "schedule": balanced_pairs(
            len(skeletons), SCHEDULED // len(skeletons) + 1, np.random.default_rng(seed)
        ).tolist(),
        "pairs": pairs,
    }
    page = Template(Path(__file__).with_name("survey.html").read_text(encoding="utf-8"), autoescape=True)
    with replacing(folder / "index.html") as path:
        path.write_text(page.render(survey=survey), encoding="utf-8")
    return folder / "index.html"


def read_survey(folder: Path) -> dict[str, Skeleton]:
    try:
        with safe_open(folder / SKELETONS, "numpy") as file:
            names = json.loads(file.metadata()["names"])
            return {name: Skeleton(*(file.get_tensor(f"{i}.{part}") for part in PARTS)) for i, name in enumerate(names)}
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} is not a survey: it has no readable {SKELETONS}. Make one with `survey`."
        ) from error
