"""Two drives through both nodes. The story runs once; each test checks a part of what happened."""

import subprocess
from types import SimpleNamespace

import pytest
from rig import Rig

from plant_perception import Study, load_settings, process

SETTINGS = {"topics": ["/left/points", "/right/points"], "stretch_length": 0.5, "site": "north", "pose_timeout": 30}
RATE = 2


@pytest.fixture(scope="module")
def story(tmp_path_factory, bags):
    from plant_perception.srv import PlantHistory, StartVisit
    from sensor_msgs.msg import PointCloud2
    from std_srvs.srv import Trigger
    from visualization_msgs.msg import MarkerArray

    folder = tmp_path_factory.mktemp("drives")
    with Rig(folder, SETTINGS, namespace="/robot") as rig:
        rig.start("mapper", "phenotyper")
        rig.player.play(bags[0], RATE)
        rig.until(lambda: rig.figures("mapper")["rate of /tf (Hz)"] == "0.0" and rig.heard["plants"])
        ended = rig.call(Trigger, "mapper/end_visit")
        rig.finals(1)
        history, stranger = (rig.call(PlantHistory, "phenotyper/plant_history", plant_id=n) for n in (1, 99))
        rig.listen(MarkerArray, "markers")
        rig.listen(PointCloud2, "labelled_points")
        rig.until(lambda: rig.heard["markers"] and rig.heard["labelled_points"])
        late = {topic: list(rig.heard[topic]) for topic in ("markers", "labelled_points")}

        rig.call(StartVisit, "mapper/start_visit")
        count = len(rig.heard["plants"])
        rig.player.play(bags[1], RATE)
        rig.until(lambda: len(rig.heard["plants"]) > count)
        rig.kill("phenotyper")
        rig.start("phenotyper")
        second = subprocess.Popen(rig.commands["phenotyper"], env=rig.environment, stderr=subprocess.PIPE, text=True)
        refusal = second.communicate(timeout=120)[1]
        figures = rig.figures("mapper")
        statuses = rig.stop("mapper", "phenotyper")
        finals, links = rig.finals(2), rig.finals(2, "correspondences")
    process(bags, folder / "offline", load_settings(folder / "robot.yaml"), workers=1)
    return SimpleNamespace(**locals())


def table(folder, name):
    with Study(folder) as study:
        return list(study.table(name))


def test_published_traits_are_those_of_the_offline_command(story):
    live = {
        (message.visit.number, plant.plant_id, leaf.leaf_id): leaf.length_m
        for message in story.finals
        for plant in message.plants
        for leaf in plant.leaves
    }
    rows = table(story.folder / "offline", "leaves")
    offline = {(row["visit"], row["plant_id"], row["leaf_id"]): row["length_m"] or float("nan") for row in rows}
    assert len(offline) > 20 and live == pytest.approx(offline, rel=0.01, nan_ok=True)
    assert {message.header.frame_id for message in story.finals} == {"map"}


def test_published_correspondences_are_those_of_the_offline_command(story):
    names = ("plant_id", "kind", "organ_id", "to_visit", "event")
    live = {tuple(getattr(link, name) for name in names) for message in story.links for link in message.correspondences}
    assert live == {tuple(row[name] for name in names) for row in table(story.folder / "offline", "correspondences")}
    assert sum(link[1] == "leaf" and link[4] == "matched" for link in live) > 10


def test_no_frame_is_lost(story):
    assert [story.figures[key] for key in story.figures if key.startswith(("dropped", "lost", "frames re"))] == [
        "0"
    ] * 3
    assert "frames are dropped" not in story.rig.log("mapper")


def test_provisional_results_come_first_and_their_ids_outlive_a_kill(story):
    for final in story.finals:
        earlier = [each for each in story.rig.heard["plants"] if each.visit.id == final.visit.id and not each.final]
        assert len(earlier) > 1 and max(each.revision for each in earlier) < final.revision
        assert {plant.plant_id for each in earlier for plant in each.plants} == {p.plant_id for p in final.plants}


def test_a_visit_ends_by_service_or_at_shutdown_and_the_tables_are_written(story):
    assert story.ended.success and story.statuses == [0, 0]
    assert len((story.rig.study / "visits.csv").read_text().splitlines()) == 3
    assert {row["site"] for row in table(story.rig.study, "plants")} == {"north"}


def test_a_plants_history(story):
    (plant,) = story.history.history
    assert plant.base == next(each.base for each in story.finals[0].plants if each.plant_id == 1)
    assert not story.stranger.success and "plant 99" in story.stranger.message


def test_late_subscribers_get_the_results(story):
    assert story.late["markers"][0].markers and story.late["labelled_points"][0].width > 10_000


def test_a_second_writer_is_turned_away(story):
    assert story.second.returncode == 1 and "another command or node is writing" in story.refusal
