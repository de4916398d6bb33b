"""A study of 2,000 plants on 10 visits: the time to track and store each visit, to export, and to open the report.

python benchmarks/large_study.py [--plants 2000] [--out DIR]

Forty simulated plants are measured on each visit and repeated over the field. They grow slowly, so that the visits
differ in the length of their history and hardly in their number of leaves.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from plant_perception import Pipeline, Settings, measure
from plant_perception.model import Cloud, Observation, Stretch
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for
from plant_perception.synthesis.truth import time_at

VISITS, MODELS, ROW, PLOT, GAP, LANE = 10, 40, 50, 10, 0.3, 0.75
POINTS = 600  # kept of each plant


def measured(seed: int, age: float) -> Observation:
    shoot = SPECIES["tobacco"](seed, age)
    scan = from_shoot(shoot, spacing_for(shoot, 4000))
    whole = measure(Stretch(Cloud(scan.points, scan.organs)), Settings(single_plant=True, organs="organ"))
    kept = np.linspace(0, len(scan) - 1, POINTS).astype(int)
    return replace(whole, points=whole.points[kept], organs=whole.organs[kept])


def row_of(models: list[Observation], places: np.ndarray) -> Observation:
    return Observation(
        tuple(
            replace(one.plants[0], base=one.plants[0].base + place) for one, place in zip(models, places, strict=True)
        ),
        np.vstack([one.points + place for one, place in zip(models, places, strict=True)]),
        np.repeat(np.arange(1, len(models) + 1), POINTS),
        np.concatenate([one.organs for one in models]),
    )


def build(out: Path, plants: int) -> None:
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(np.arange(plants), ROW)
    places = np.column_stack([columns * GAP, rows * LANE, np.zeros(plants)]) + rng.normal(
        0, [0.02, 0.02, 0], (plants, 3)
    )
    kinds, costs = rng.integers(MODELS, size=plants), []
    with Pipeline(out, Settings()) as pipeline:
        for visit in range(VISITS):
            models = [measured(seed, 28 + visit / 4) for seed in range(MODELS)]
            seen = places + rng.normal(0, [0.03, 0.03, 0]) + rng.normal(0, 0.002, places.shape)
            stretches = [
                row_of([models[kind] for kind in kinds[rows == row]], seen[rows == row]) for row in np.unique(rows)
            ]
            start = time.process_time()
            pipeline.start_visit("field", time_at(visit), "simulated", fingerprint="simulated")
            for row, observation in enumerate(stretches):
                pipeline.add_observation(row, (-np.inf, (row - 0.5) * LANE, np.inf, (row + 0.5) * LANE), observation)
            result = pipeline.end_visit()
            costs.append(time.process_time() - start)
            leaves = sum(len(one.plant.leaves) for one in result.sightings)
            ids = max(one.identity.plant.id for one in result.sightings)
            print(f"visit {visit + 1}: {costs[-1]:.2f} s of CPU for {leaves} leaves; plant ids up to {ids}", flush=True)
    print(f"last visit over second: {costs[-1] / costs[1]:.2f}")
    with (out / "plots.txt").open("w") as layout:
        print("plot,genotype,x_min,x_max,y_min,y_max", file=layout)
        for plot, first in enumerate(range(0, plants, PLOT), 1):
            x, y = (columns[first] - 0.5) * GAP, (rows[first] - 0.5) * LANE
            print(plot, f"G{plot % 50:02}", x, x + PLOT * GAP, y, y + LANE, sep=",", file=layout)


def timed(name: str, *arguments: object) -> None:
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-m", "plant_perception", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL
    )
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{name}: {time.perf_counter() - start:.1f} s ({cpu:.1f} s of CPU)", flush=True)


def open_report(page_path: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        for view in ("overview", "plant", "review"):
            start = time.perf_counter()
            page.goto(f"{page_path.resolve().as_uri()}#{view}")
            page.wait_for_selector(f"body[data-ready={view}]")
            seconds = time.perf_counter() - start
            cpu = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}[
                "ProcessTime"
            ]
            print(f"report, {view}: {seconds:.2f} s (the page has used {cpu:.1f} s of CPU so far)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plants", type=int, default=2000)
    parser.add_argument("--out", type=Path, help="keep the study here, or use the one that is here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch, "study")
        if not out.exists():
            build(out, arguments.plants)
        timed("export", "export", out, "--layout", out / "plots.txt", "--out", Path(scratch, "tables"))
        timed("export with BrAPI", "export", out, "--brapi", "--out", Path(scratch, "brapi"))
        timed("writing the report", "report", out)
        if shutil.which("chromium"):
            open_report(out / "report" / "index.html")


if __name__ == "__main__":
    main()
