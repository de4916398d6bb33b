import shutil

import pytest

from plant_perception import Corrector, Study, set_layout, write_report
from plant_perception.exports.report.overview import review_list

MARKUP = "<img src=x onerror=alert(1)></script>"


@pytest.fixture
def page():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is absent")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(offline=True), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request)
        )
        yield page
        assert faults == []


def test_the_report_works_offline_and_shows_users_text_as_text(field, page, tmp_path):
    for age in (20, 22, 24, 26):
        field.visit(age, site=MARKUP)
    field.visit(21, site=MARKUP, day=28)  # on which every leaf has shrunk
    (layout := tmp_path / "layout.csv").write_text(
        f"plot,genotype,x0,x1,y0,y1\n1,<b>,-1,0.6,-1,1\n2,{MARKUP},0.6,2,-1,1"
    )
    set_layout(field.folder, layout)
    page.goto(write_report(field.folder).as_uri())
    page.wait_for_selector("body[data-ready=overview]")
    assert page.locator("#map .point").count() == 4
    assert page.locator("#curves .legendtext").all_text_contents() == ["<b>", MARKUP]
    assert page.locator("#genotypes tr[data-trait] td:first-child").all_text_contents()[:2] == ["<b>", MARKUP]

    page.locator("#map .point").first.click(force=True)
    page.wait_for_selector("body[data-ready=plant]")
    plant_id = int(page.input_value("#plant-id"))
    page.fill("#visit", "1")
    page.wait_for_function("$('plant-caption').textContent.startsWith('Visit 2') && document.body.dataset.ready")
    leaves = [row for row in field.table("leaves") if (row["plant_id"], row["visit"]) == (plant_id, 2)]
    assert page.evaluate("$('view').data.map((trace) => trace.name)") == [
        "Stem",
        *(f"Leaf {row['leaf_id']}" for row in leaves),
    ]
    lengths = page.locator("#leaves td:nth-child(3)").all_text_contents()
    assert [float(text.split()[0]) for text in lengths] == pytest.approx(
        [1000 * row["length_m"] for row in leaves], abs=0.11
    )

    page.click("nav a[href='#review']")
    page.wait_for_selector("body[data-ready=review]")
    assert page.locator("#doubts td").first.text_content() == MARKUP
    page.locator("#doubts tr", has_text="shrank").first.locator("a").click()
    page.wait_for_selector("#leaves tr.chosen")
    assert page.locator("img, b").count() == 0


def test_a_wrong_match_is_listed_for_review_until_it_is_mended(season):
    def shrunk():
        with Study(season.folder) as study:
            return [row[1:4] for row in review_list(list(study.sites()))["rows"] if "shrank" in row[4]]

    assert shrunk() == []
    season.visit(14, day=23)
    _, plant_id, leaf_id, visit = (0, *shrunk()[0])
    assert visit == 4
    with Corrector(season.folder) as corrector:
        corrector.exclude((plant_id, leaf_id), visit)
    assert (plant_id, leaf_id, visit) not in shrunk()
