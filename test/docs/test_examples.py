"""Every command and example of the manual is run, in its order on its page. One that no rule knows fails."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import typer

import plant_perception as pp
from plant_perception import cli
from plant_perception.io.scan_list import read_scan_list
from plant_perception.learning.leaves import shipped
from plant_perception.realism.survey import read_survey
from plant_perception.store.layout import read_layout
from plant_perception.synthesis.votes import simulated_votes

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
BEGIN_WITH_A_STUDY = ("models", "realism")
# Options that are added to make long work short; of two alike, the later counts.
SHORTER = {
    "plant-perception adapt": "--minutes 0.02",
    "plant-perception train": "--steps 1",
    "plant-perception process": "--workers 1",
    "plant-perception simulate plants": "--plants 1",
    "plant-perception simulate field": "--plants 2",
    "plant-perception simulate leaves": "--count 2",
    "plant-perception realism survey": "--pixels 32",
    "plant-perception realism importances": "--trees 3 --splits 1",
    "plant-perception realism train": "--splits 1",
    "python benchmarks/trial.py": "--visits 2",
}
# These install things or start a cluster. test/nodes builds with colcon, and test/batch runs Dask.
NOT_RUN = ("source ", "cd ", "rosdep ", "pip ", "python3 -m venv ", "python -m colcon ", "dask ")


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_command(line):
    line = re.sub(r"(simulated:\w+):50", r"\1:5", line)
    words = shlex.split(line, comments=True)
    words += next((options.split() for start, options in SHORTER.items() if line.startswith(start)), [])
    match words:
        case ["plant-perception", *arguments] if "--scheduler" in arguments:
            parse(cli.app, arguments)
        case ["plant-perception", *arguments]:
            run_verb([str(path) for word in arguments for path in ("*" in word and Path().glob(word)) or [word]])
        case ["echo", *_]:
            subprocess.run(["bash", "-c", line], check=True)
        case ["make", *targets]:
            subprocess.run(["make", "--dry-run", *targets], cwd=CHECKOUT, check=True, capture_output=True)
        case ["python", "benchmarks/trial.py" as script, *arguments]:
            subprocess.run([sys.executable, CHECKOUT / script, *arguments], check=True)
        case ["python", "-m", shipped.__name__, *arguments]:  # these train for minutes
            parse(shipped.app, arguments)
        case ["python", script, *arguments] if script != "-m":  # these need the real scans, or run for minutes
            source = (CHECKOUT / script).read_text(encoding="utf-8")
            assert all(f'"{word}"' in source for word in arguments if word.startswith("--"))
        case ["ros2", "launch", "plant_perception", name, *arguments]:  # test/nodes starts what these files name
            assert {word.partition(":=")[0] for word in arguments} <= launch_arguments(name)
        case ["ros2", "service", "call", name, kind, *request]:
            assert_service(name, kind, re.findall(r"(\w+):", "".join(request)))
        case _:
            assert line.startswith(NOT_RUN), f"no rule runs `{line}`"


def run_verb(arguments):
    with pytest.raises(SystemExit) as stop:
        cli.main(arguments)
    assert stop.value.code == 0, arguments
    if arguments[:2] == ["realism", "survey"]:
        vote_on(Path("survey"))


def vote_on(survey):
    names = list(read_survey(survey))
    votes = simulated_votes(np.random.default_rng(0), np.linspace(0, 3, len(names)), 8)
    rows = zip(votes.voters, votes.pairs, votes.choices, strict=True)
    lines = [f"{voter},{names[a]},{names[b]},{('left', 'right')[choice]}" for voter, (a, b), choice in rows]
    Path("votes").mkdir()
    Path("votes/all.csv").write_text("\n".join(["voter,left,right,choice", *lines]))


def parse(app, arguments):
    typer.main.get_command(app).commands[arguments[0]].make_context(arguments[0], arguments[1:])


def launch_arguments(name):
    root = ElementTree.parse(CHECKOUT / "launch" / name).getroot()
    included = (launch_arguments(Path(each.get("file")).name) for each in root.findall("include"))
    return {each.get("name") for each in root.findall("arg")}.union(*included)


def assert_service(name, kind, fields):
    package, _, short = kind.split("/")
    assert (
        f'self.serve({short}, "~/{name.rpartition("/")[2]}"'
        in (CHECKOUT / "plant_perception/nodes/base.py").read_text()
    )
    request = (
        (CHECKOUT / "srv" / f"{short}.srv").read_text().partition("---")[0] if package == "plant_perception" else ""
    )
    assert set(fields) <= set(re.findall(r"^\w+ (\w+)", request, re.MULTILINE))


def read_table(text):
    Path("shown.csv").write_text(text)
    if text.startswith("path"):
        scans, faults = read_scan_list(Path("shown.csv"))
        assert scans and not faults
    elif text.startswith("plot"):
        assert read_layout(Path("shown.csv")).plots


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_what_a_page_shows_runs(page, request):
    folder, names = request.getfixturevalue("reader_with_a_study" if page.stem in BEGIN_WITH_A_STUDY else "reader"), {}
    for language, text in blocks(page):
        if language == "bash":
            for line in text.splitlines():
                run_command(line)
        elif language == "python":
            exec(text, names)
        else:
            assert language == "text"
            read_table(text)
    for path in folder.rglob("study.sqlite"):
        with pp.Study(path.parent) as study:
            assert all(0.001 < (leaf["length_m"] or 0.1) < 1 for leaf in study.table("leaves"))
            assert study.table("leaves")


def test_the_python_page_measures_alike_in_all_three_ways(reader):
    names = {}
    exec("\n".join(text for _, text in blocks(CHECKOUT / "docs/python.md", "python")), names)
    pp.process("plant.ply", "whole", names["settings"])
    with pp.Study("whole") as whole, pp.Study("live") as live:
        lengths = [sorted(leaf["length_m"] for leaf in study.table("leaves")) for study in (whole, live)]
    measured = sorted(leaf.blade.length_m for leaf in names["observation"].plants[0].leaves)
    assert lengths[0] == pytest.approx(measured) and lengths[1] == pytest.approx(measured)
