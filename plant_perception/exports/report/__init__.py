"""The report: a folder of HTML and scripts that works offline, straight from the disk."""

from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment

from plant_perception.analysis.genotypes import Comparison, compare_genotypes
from plant_perception.analysis.growth import growth_rows
from plant_perception.errors import InputError
from plant_perception.exports.report.overview import curves, review_list, site_map
from plant_perception.exports.report.plants import write_plants
from plant_perception.io.csv_cells import row_writer
from plant_perception.io.outputs import Outputs
from plant_perception.palette import LEAF_COLOURS, STEM_COLOUR
from plant_perception.store import database
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.layout import Layout, study_layout
from plant_perception.store.records import Site, read_sites
from plant_perception.store.visits import damage_reports, select_visits

PAGE, PAGE_MARKER = "index.html", b": plant report</title>"
ASSETS = (  # with the markers by which their earlier versions are known
    (files("plotly") / "package_data" / "plotly.min.js", b"plotly.js"),
    (files(__name__) / "report.js", b"// The page's three views. The address says what"),
    (files(__name__) / "report.css", b"body { margin: 0; font: 15px/1.45 system-ui, san"),
)
HEADINGS = {
    "leaf_area_growth_m2_per_day": ("Growth of leaf area", "cm² a day", 1e4),
    "elongation_rate_m_per_day": ("Leaf elongation rate", "mm a day", 1000),
    "final_length_m": ("Final leaf length", "mm", 1000),
    "phyllochron_days": ("Phyllochron", "days", 1),
}


def write_report(
    folder: str | Path, out: str | Path | None = None, on_warnings: Callable[[list[str]], None] | None = None
) -> Path:
    """Write the report of the study in `folder` into `out`, by default `folder/report`. Return its page.

    `on_warnings` hears of damaged visits, and of earlier files that were set aside.
    """
    folder, out = Path(folder), Path(out or Path(folder, "report"))
    with database.reading(folder) as connection, without_collector(), Outputs(out) as outputs:
        if not select_visits(connection):
            raise InputError(f"{folder}: the study has no finished visit. Add some with `process`.")
        outputs.refuse_if_users(out / PAGE, PAGE_MARKER)
        outputs.remove_scraps()
        outputs.warnings += damage_reports(connection)
        layout = study_layout(folder)
        sites = list(read_sites(connection, layout))
        growth = {site.name: growth_rows(site) for site in sites}
        write_plants(connection, sites, growth, outputs)
        comparisons = compare_genotypes(sites, growth)
        lines = [",".join(Comparison._fields), *map(row_writer(Comparison._fields), comparisons)]
        outputs.write_text(out / "genotypes.csv", "\n".join(lines) + "\n", lines[0].encode())
        for source, marker in ASSETS:
            with outputs.write(out / source.name, marker) as path:
                path.write_bytes(source.read_bytes())
        outputs.write_text(out / PAGE, _page(folder, sites, layout, comparisons), PAGE_MARKER)
    if on_warnings:
        on_warnings(outputs.warnings)
    return out / PAGE


def _page(folder: Path, sites: Sequence[Site], layout: Layout, comparisons: Sequence[Comparison]) -> str:
    visits = [visit for site in sites for visit in site.visits]
    template = Environment(autoescape=True).from_string((files(__name__) / "page.html").read_text(encoding="utf-8"))
    return template.render(
        title=folder.resolve().name,
        data={
            "sites": [site_map(site, layout) for site in sites],
            "curves": curves(sites),
            "review": review_list(sites),
            "colours": [STEM_COLOUR, *LEAF_COLOURS],
            "folder": str(folder.resolve()),
        },
        headings=HEADINGS,
        comparisons=comparisons,
        mixed_models=len({visit.model for visit in visits}) > 1,
        counts={"site": len(sites), "visit": len(visits), "plant": sum(len(site.positions) for site in sites)},
    )
