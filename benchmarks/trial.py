"""A simulated trial of two genotypes, of which one grows 15% faster: from bags to the report.

python benchmarks/trial.py [--out DIR] [--seed 1] [--visits 12] [--record-only]

The genotypes are near-isogenic: each plant of one has a twin in the other, so that the true difference is 15% exactly.
"""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

from plant_perception import Study, process, write_report
from plant_perception.cli import console
from plant_perception.synthesis.drive import ROBOTS
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.season import drive_row
from plant_perception.synthesis.shoot import Shoot
from plant_perception.synthesis.species import SPECIES

PACES = {"Early": 1.15, "Control": 1.0}
PLOTS = ("Control", "Early", "Early", "Control", "Control", "Early")  # three blocks
PLANTS_IN_PLOT, GAP = 2, 0.35
AGES = range(18, 41, 2)  # days


@dataclass(frozen=True)
class Trial(Row):
    def shoot(self, plant_id: int, age: float) -> Shoot:
        plot, place = divmod(plant_id - 1, PLANTS_IN_PLOT)
        twins = 1000 * self.seed + plot // 2 * PLANTS_IN_PLOT + place
        return SPECIES[self.species](twins, age * PACES[PLOTS[plot]])


def record(folder: Path, seed: int, visits: int) -> None:
    trial = Trial("tobacco", len(PLOTS) * PLANTS_IN_PLOT, GAP, seed)
    with console.progress("Recording") as on_progress:
        drive_row(folder, trial, AGES[:visits], ROBOTS["depth_camera"], on_progress=on_progress)
    with (folder / "layout.csv").open("w") as layout:
        print("plot,genotype,replicate,x_min,x_max,y_min,y_max", file=layout)
        for plot, genotype in enumerate(PLOTS):
            start = (plot * PLANTS_IN_PLOT - 0.5) * GAP
            print(
                f"{plot + 1},{genotype},{plot // 2 + 1},{start:.3f},{start + PLANTS_IN_PLOT * GAP:.3f},-0.3,0.3",
                file=layout,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keep the bags and the study here")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--visits", type=int, default=len(AGES))
    parser.add_argument("--record-only", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.out or Path(scratch)
        if not (folder / "layout.csv").exists():
            record(folder, arguments.seed, arguments.visits)
        if arguments.record_only:
            return
        summary = process(folder / "scans.csv", folder / "study", layout=folder / "layout.csv", redo=True)
        console.warn([*summary.warnings, *map(str, summary.failures)])
        write_report(folder / "study")
        with Study(folder / "study") as study:
            for row in study.compare_genotypes():
                if row.difference is not None:
                    interval = (
                        f"{row.difference_low:+.1%} to {row.difference_high:+.1%}"
                        if row.difference_low is not None
                        else "none"
                    )
                    print(f"{row.trait}: {row.genotype} {row.difference:+.1%}, 95% interval {interval}")
        print("true: leaf area growth and elongation rate +15.0%, final length +0.0%, phyllochron -13.0%")


if __name__ == "__main__":
    main()
