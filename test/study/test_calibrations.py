import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant_perception import Corrector, Pipeline
from plant_perception.model import EVERYWHERE, Calibration, Observation
from plant_perception.store.calibrations import describe, latest_calibrations
from plant_perception.synthesis.truth import time_at

STATED = (0.1, 0.0, 0.8, 3.0, 0.2, 1.5)
SOUND = Calibration("camera", "base_link", STATED, STATED, 0.0, (0.001,) * 3 + (0.0005,) * 3 + (0.002,))
TURNED = Rotation.from_euler("y", 2, degrees=True) * Rotation.from_euler("xyz", STATED[3:])
BENT = replace(SOUND, found=(0.112, 0.0, 0.8, *TURNED.as_euler("xyz").tolist()), delay_s=0.15)
SOIL = Observation((), np.zeros((1, 3)), np.zeros(1, int), np.full(1, -1))


def drive(field, site, day, *stretches, end=True):
    """Store a visit to bare soil, with the blur and the calibrations of each stretch by its sequence number."""
    with Pipeline(field.folder, field.settings) as pipeline:
        pipeline.start_visit(site, time_at(day), "live")
        for sequence, blur, calibrations in stretches:
            pipeline.add_observation(sequence, EVERYWHERE, replace(SOIL, blur=blur, calibrations=calibrations))
        if end:
            pipeline.end_visit()
        pipeline.export()


def test_each_sensor_starts_from_its_sites_latest_earlier_visit_or_else_anothers(field):
    def delays(site, day):
        return {one.sensor: one.delay_s for one in latest_calibrations(field.folder, site, day and time_at(day))}

    for site, day, sensors in (("a", 1, "L"), ("a", 2, "L"), ("b", 3, "LR"), ("a", 5, "L"), ("a", 6, "L")):
        found = [replace(SOUND, sensor=sensor, delay_s=day) for sensor in sensors]
        drive(field, site, day, (0, None, found), end=day < 6)
    assert delays("a", 1) == {}
    assert delays("a", 5) == {"L": 2, "R": 3}
    assert delays("a", None) == delays("c", None) == {"L": 5, "R": 3}
    with Corrector(field.folder, "a") as corrector:
        corrector.remove_visit(3)
    assert delays("a", None) == {"L": 2, "R": 3}


def test_without_a_readable_study_there_is_nothing_to_start_from(tmp_path):
    assert latest_calibrations(tmp_path / "absent", "a", None) == ()
    (tmp_path / "study.sqlite").write_text("notes" * 99)
    assert latest_calibrations(tmp_path, "a", None) == ()


def test_the_tables_give_the_median_blur_and_the_last_stretchs_calibration(field):
    last = replace(BENT, deviations=(math.inf, *BENT.deviations[1:]))
    drive(field, "a", 1, (0, 0.001, [SOUND]), (3, 0.009, [last]), (1, np.float32(0.002), [SOUND]), (2, None, []))
    drive(field, "a", 2, (0, None, []))
    assert [row["blur_m"] for row in field.csv("visits")] == ["0.002", ""]
    assert latest_calibrations(field.folder, "a", None) == (last,)
    (row,), (written,) = field.table("calibrations"), field.csv("calibrations")
    expected = {"visit": 1, "x_m": 0.112, "shift_x_m": 0.012, "turn_y_rad": math.radians(2), "turn_z_rad": 0}
    expected |= {"delay_s": 0.15, "shift_y_sd_m": 0.001, "delay_sd_s": 0.002}
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert (written["sensor"], written["delay_s"], written["shift_x_sd_m"]) == ("camera", "0.15", "")


def test_the_engineer_is_told_what_is_off_and_what_to_write():
    line = describe(BENT)
    assert "off by a shift along x of 12.0 ± 1.0 mm and a turn about y of 2.00 ± 0.03 degrees;" in line
    assert (
        'in base_link should be xyz="0.1120 0.0000 0.8000" rpy="{:.4f} {:.4f} {:.4f}"'.format(*BENT.found[3:]) in line
    )
    assert line.endswith("its stamps are 150 ± 2 ms late")


def test_a_mount_that_is_off_within_its_doubt_is_not_called_sound():
    line = describe(replace(BENT, delay_s=0, deviations=(0.01,) * 3 + (0.02,) * 3 + (0.002,)))
    assert 'may be off, and its origin in base_link fits best at xyz="0.1120' in line and "nothing" not in line


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"delay_s": 0.004}, "nothing was found to be off"),
        ({"delay_s": -0.05}, "its stamps are 50 ± 2 ms early"),
        ({"deviations": (math.inf,) * 7}, "the drive could show neither its mount nor its delay"),
        (
            {"delay_s": 0.03, "deviations": (0.001, 0.001, 0.02, *SOUND.deviations[3:6], 0.02)},
            "nothing was found to be off; the drive could not show its shift along z and delay",
        ),
    ],
)
def test_a_sound_mount_gets_a_short_line(changes, words):
    assert describe(replace(SOUND, **changes)) == f"camera: {words}"
