"""`plant-perception demo`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from plant_perception.cli import console
from plant_perception.errors import InputError

PICTURE = "tracked_leaves.png"
MARKER = "simulated"  # the folder by which an earlier demo is known


def demo(out: Annotated[Path, Option(metavar="DIR", help="For the bags and the results.")] = Path("demo")) -> None:
    """Simulate a small field on several days, record bags, process them, and write the report."""
    console.load_pipeline()
    from plant_perception import Study, evaluate_labels, evaluate_measurements, process, write_report
    from plant_perception.exports.picture import draw_tracked_leaves
    from plant_perception.synthesis.drive import ROBOTS
    from plant_perception.synthesis.faults import ORDINARY
    from plant_perception.synthesis.field import DEMO_AGES, DEMO_ROW
    from plant_perception.synthesis.season import drive_row
    from plant_perception.synthesis.truth import TRUE_CLOUDS, TRUE_LEAVES

    if out.exists() and not (out / MARKER).is_dir() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} holds something other than a demo; give --out a new or empty folder")
    typer.echo(f"Driving over {DEMO_ROW.plants} simulated plants on {len(DEMO_AGES)} days.")
    with console.progress("Recording") as on_progress:
        scans = drive_row(
            out / MARKER,
            DEMO_ROW,
            DEMO_AGES,
            ROBOTS["depth_camera"],
            faults=ORDINARY,
            native=True,
            on_progress=on_progress,
        )
    with console.progress("Measuring") as on_progress:
        summary = process(scans, out, redo=True, on_progress=on_progress)
    console.note(summary.calibrations)
    console.warn(summary.warnings)
    if summary.failures:
        raise summary.failures[0]
    with Study(out) as study:
        draw_tracked_leaves(study.connection, out / PICTURE)
        leaves = {(leaf["plant_id"], leaf["leaf_id"]) for leaf in study.table("leaves")}
    typer.echo(f"Followed {len(leaves)} leaves of {len({plant for plant, _ in leaves})} plants.")
    scores = evaluate_labels(out, out / MARKER / TRUE_CLOUDS, align=True)
    length = evaluate_measurements(out, out / MARKER / TRUE_LEAVES, align=True)["length_m"]
    typer.echo(
        f"Against the simulated truth: leaf F1 {scores['leaf_f1']:.2f}, leaf IDF1 {scores['leaf_idf1']:.2f}, "
        f"length RMSE {1000 * length.rmse:.1f} mm."
    )
    places = {
        "picture": out / PICTURE,
        "report": write_report(out),
        "traits": out / "leaves.csv",
        "bags": scans.parent / "bags",
    }
    for what, path in places.items():
        typer.echo(f"  {what:8}{path}")
