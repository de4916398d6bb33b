"""Observations in the form of BrAPI v2: each file is the body of a POST to the call that it is named after."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from plant_perception.analysis.ranks import season_ranks
from plant_perception.io.outputs import Outputs
from plant_perception.store.records import Record, Site


@dataclass(frozen=True)
class Variable:
    column: str
    trait: str
    unit: str
    method: str
    term: str = ""  # of the Plant Trait Ontology, only where its definition is ours


# Our leaf counts and petioles include leaflets and their stalks, so the ontology's terms for them don't fit.
PLANT_VARIABLES = (
    Variable("height_m", "plant height", "m", "From the stem base to the highest point", "TO:0000207"),
    Variable("stem_length_m", "stem length", "m", "Arc of the main stem's axis", "TO:0000576"),
    Variable("leaf_count", "blade count", "count", "Number of blades; each leaflet is one"),
    Variable("leaf_area_m2", "total blade area", "m2", "Sum of one side of all blades"),
)
LEAF_VARIABLES = (
    Variable("length_m", "leaf lamina length", "m", "Arc of the midrib from blade base to tip", "TO:0002690"),
    Variable("width_m", "leaf lamina width", "m", "Longest arc across the blade", "TO:0002720"),
    Variable("area_m2", "leaf lamina area", "m2", "One side of the whole blade", "TO:0000827"),
)


def write_brapi(sites: Iterable[Site], study_name: str, outputs: Outputs) -> None:
    """Write `observations.json`, `observationunits.json` and `variables.json`. The unit is the plant."""
    units: list[dict[str, Any]] = []
    variables: dict[str, dict[str, Any]] = {}
    with (
        outputs.write(outputs.folder / "observations.json", b'[\n{"studyDbId": ') as path,
        path.open("w", encoding="utf-8") as stream,
    ):
        stream.write("[")
        separator = "\n"
        for site in sites:
            units += _units(site, study_name)
            for observation in _observations(site, study_name, variables):
                stream.write(separator + observation)
                separator = ",\n"
        stream.write("\n]\n")
    outputs.write_text(outputs.folder / "observationunits.json", json.dumps(units, indent=1), b'"studyDbId": ')
    text = json.dumps(list(variables.values()), indent=1)
    outputs.write_text(outputs.folder / "variables.json", text, b'"methodName": "3D point cloud"')


def _observations(site: Site, study_name: str, variables: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Yield JSON objects as text. What a plant's many observations share is encoded once."""
    ranks = {plant_id: season_ranks(track) for plant_id, track in site.tracks().items()}
    for visit, records in zip(site.visits, site.records, strict=True):
        for record in records:
            shared = _names(site, record.plant.plant_id, record.details, study_name)
            start = json.dumps(shared | ({"observationTimeStamp": visit.stamp} if visit.dated else {}))[:-1]
            for variable, rank, value, extra in _values(record, ranks[record.plant.plant_id]):
                name = f"leaf_{rank}_{variable.column}" if rank else variable.column
                if name not in variables:
                    variables[name] = _variable(name, variable, rank)
                names = f'"observationVariableDbId": "{name}", "observationVariableName": "{name}"'
                yield f'{start}, {names}, "value": "{value:.6g}"{extra}}}'


def _values(record: Record, ranks: dict[int, int]) -> Iterator[tuple[Variable, int, float, str]]:
    for variable in PLANT_VARIABLES:
        if (value := getattr(record.plant, variable.column)) is not None:
            yield variable, 0, value, ""
    for leaf in (leaf for leaf in record.leaves if leaf.leaf_id in ranks):
        extra = f', "additionalInfo": {{"leaf_id": "{leaf.leaf_id}"}}'
        for variable in LEAF_VARIABLES:
            if (value := getattr(leaf, variable.column)) is not None:
                yield variable, ranks[leaf.leaf_id], value, extra


def _names(site: Site, plant_id: int, details: dict[str, str], study_name: str) -> dict[str, str]:
    unit = f"{site.name}-plant-{plant_id}"
    names = {"studyDbId": study_name, "observationUnitDbId": unit, "observationUnitName": unit}
    return names | ({"germplasmName": details["genotype"]} if details.get("genotype") else {})


def _units(site: Site, study_name: str) -> Iterator[dict[str, Any]]:
    for plant_id, details in sorted(site.details().items()):
        levels = [
            {"levelName": level, "levelCode": details[column]}
            for level, column in (("rep", "replicate"), ("plot", "plot"))
            if details.get(column)
        ]
        x, y = site.positions[plant_id]
        treatments = [{"factor": "treatment", "modality": details["treatment"]}] if details.get("treatment") else []
        yield _names(site, plant_id, details, study_name) | {
            "locationName": site.name,
            "observationUnitPosition": {
                "observationLevel": {"levelName": "plant", "levelCode": str(plant_id)},
                "observationLevelRelationships": levels,
            },
            "treatments": treatments,
            "additionalInfo": details | {"x_m": f"{x:.3f}", "y_m": f"{y:.3f}"},
        }


def _variable(name: str, variable: Variable, rank: int) -> dict[str, Any]:
    """MIAPPE has no unit below the plant, so a leaf's rank is part of the variable."""
    trait: dict[str, Any] = {"traitName": variable.trait, "entity": f"leaf of rank {rank}" if rank else "plant"}
    if variable.term:
        trait["traitDbId"] = variable.term
        trait["traitPUI"] = f"http://purl.obolibrary.org/obo/{variable.term.replace(':', '_')}"
        trait["ontologyReference"] = {"ontologyDbId": "TO", "ontologyName": "Plant Trait Ontology"}
    return {
        "observationVariableDbId": name,
        "observationVariableName": name,
        "trait": trait,
        "method": {"methodName": "3D point cloud", "methodClass": "Computation", "description": variable.method},
        "scale": {"scaleName": variable.unit, "units": variable.unit, "dataType": "Numerical"},
    }
