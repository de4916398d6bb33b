"""The report: a folder of HTML and scripts that works offline, straight from the disk."""

import shutil
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from plant_perception.analysis.genotypes import Comparison, compare_genotypes
from plant_perception.errors import InputError
from plant_perception.exports.report.overview import curves, review_list, site_map
from plant_perception.exports.report.plants import write_plants
from plant_perception.io.csv_cells import row_writer
from plant_perception.io.writing import replacing
from plant_perception.palette import LEAF_COLOURS, STEM_COLOUR
from plant_perception.store import database
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.layout import study_layout
from plant_perception.store.records import read_sites
from plant_perception.store.visits import select_visits

HEADINGS = {
    "leaf_area_growth_m2_per_day": ("Growth of leaf area", "cm² a day", 1e4),
    "elongation_rate_m_per_day": ("Leaf elongation rate", "mm a day", 1000),
    "final_length_m": ("Final leaf length", "mm", 1000),
    "phyllochron_days": ("Phyllochron", "days", 1),
}


def write_report(folder: str | Path, out: str | Path | None = None) -> Path:
    """Write the report of the study in `folder` into `out`, by default `folder/report`. Return its page."""
    out = Path(out) if out else Path(folder) / "report"
    with database.reading(Path(folder)) as connection, without_collector():
        visits, layout = select_visits(connection), study_layout(Path(folder))
        if not visits:
            raise InputError(f"{folder}: the study has no finished visit. Add some with `process`.")
        sites = list(read_sites(connection, layout))
        write_plants(connection, sites, out / "plants")
        data = {
            "sites": [site_map(site, layout) for site in sites],
            "curves": curves(sites),
            "review": review_list(sites),
            "colours": [STEM_COLOUR, *LEAF_COLOURS],
            "folder": str(Path(folder).resolve()),
        }
        comparisons = compare_genotypes(sites)
    with replacing(out / "genotypes.csv") as path:
        lines = [",".join(Comparison._fields), *map(row_writer(Comparison._fields), comparisons)]
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    assets = files(__name__)
    for source in (files("plotly") / "package_data" / "plotly.min.js", assets / "report.js", assets / "report.css"):
        with replacing(out / source.name) as path, source.open("rb") as original, path.open("wb") as copy:
            shutil.copyfileobj(original, copy)
    template = Environment(autoescape=True).from_string((assets / "page.html").read_text(encoding="utf-8"))
    page = template.render(
        title=Path(folder).resolve().name,
        data=data,
        headings=HEADINGS,
        comparisons=comparisons,
        mixed_models=len({visit.model for visit in visits}) > 1,
        counts={
            "site": len(sites),
            "visit": len(visits),
            "plant": sum(len(site.positions) for site in sites),
        },
    )
    with replacing(out / "index.html") as path:
        path.write_text(page, encoding="utf-8")
    return out / "index.html"
