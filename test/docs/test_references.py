"""What the manual names exists."""

import json
import re
from pathlib import Path

import pytest

from plant_perception import Settings

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


def test_each_setting_stands_once_with_its_default():
    manual = "".join(map(read, PAGES))
    for name, field in Settings.model_fields.items():
        assert manual.count(f"| `{name}` | `{json.dumps(field.default)}` | {field.description} |") == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_named_source_files_exist(page):
    files = [
        path.as_posix() for folder in ("plant_perception", "benchmarks") for path in (CHECKOUT / folder).rglob("*.py")
    ]
    for name in set(re.findall(r"\w[\w/]*\.py\b", read(page))) - {"score.py", "baseline.py"}:  # those are the scorer's
        assert any(file.endswith("/" + name) for file in files), name
