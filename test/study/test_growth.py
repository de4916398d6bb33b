from dataclasses import replace

import numpy as np
import pytest

from plant_perception.analysis.elongation import fit_elongation
from plant_perception.analysis.genotypes import compare_genotypes
from plant_perception.analysis.growth import growth_rows
from plant_perception.store.records import LeafRow, PlantRow, Record, Site
from plant_perception.store.visits import DAY, Visit

DAYS = np.arange(0.0, 31, 2)
LOGISTIC = 0.2 / (1 + np.exp((12 - DAYS) / 2.5))  # not the curve that is fitted
RATE = 0.6 * 0.2 / (2 * 2.5 * np.log(4))  # from 20% to 80% of its length


def site_of(paces, sizes, noise, rng):
    """Leaf n appears on day 4n - 1 at pace 1, and grows along an S for 8 days; later leaves are larger."""
    visits = [Visit(n, "", "row", int(day * DAY), True, "", "", {}, "", "final", 0, 0, 0) for n, day in enumerate(DAYS)]
    records = [[] for _ in DAYS]
    for group, day in zip(records, DAYS, strict=True):
        for plant_id, (pace, size) in enumerate(zip(paces, sizes, strict=True), 1):
            shares = np.clip((day * pace - 4 * np.arange(1, 12) + 1) / 8, 0, 1)
            lengths = size * (0.1 + 0.03 * np.arange(11)) * np.sin(shares * np.pi / 2) ** 2 * rng.normal(1, noise, 11)
            blank = dict.fromkeys(LeafRow._fields) | {"plant_id": plant_id, "flags": ""}
            leaves = [
                LeafRow(**blank | {"leaf_id": n, "rank": n, "length_m": length, "length_sd_m": noise * length})
                for n, length in enumerate(lengths, 1) if length > 0
            ]  # fmt: skip
            details = {"genotype": f"pace {pace}", "plot": str(plant_id)}
            group.append(
                Record(
                    0,
                    PlantRow(plant_id, *[None] * 10)._replace(leaf_area_m2=(lengths**2).sum() / 2),
                    leaves,
                    [],
                    None,
                    details,
                )
            )
    return Site("row", visits, records, {}, {}, [None] * len(visits), [()] * len(visits))


def test_a_curve_is_recovered_despite_an_outlier_and_a_missed_visit():
    lengths = LOGISTIC[None].repeat(2, axis=0)
    lengths[1, 3], lengths[1, 5], lengths[1, 12] = 0.15, np.nan, 0.09
    fit = fit_elongation(DAYS, lengths, np.full_like(lengths, 0.002))
    np.testing.assert_allclose(fit.rates, RATE, rtol=0.08)
    assert fit.rates[1] == pytest.approx(fit.rates[0], rel=0.02)
    np.testing.assert_allclose(fit.finals, 0.2, rtol=0.02)


def test_what_the_lengths_do_not_tell_is_unknown():
    once, growing, grown, never = np.full((4, len(DAYS)), np.nan)
    once[3], growing[-2:], grown[:] = 0.1, (0.05, 0.08), 0.2
    fit = fit_elongation(DAYS, np.array([once, growing, grown, never]), np.full((4, len(DAYS)), np.nan))
    np.testing.assert_allclose(fit.rates, [np.nan, 0.015, np.nan, np.nan], rtol=0.02)
    np.testing.assert_allclose(fit.finals, [np.nan, np.nan, 0.2, np.nan], rtol=0.01)


def test_the_rates_interval_holds_the_truth():
    lengths = LOGISTIC + np.random.default_rng(0).normal(0, 0.008, (500, len(DAYS)))
    fit = fit_elongation(DAYS, lengths, np.full_like(lengths, 0.008))
    assert np.mean(np.abs(fit.rates - RATE) < 2 * fit.rate_sds) > 0.85
    assert np.median(fit.rate_sds) < 0.12 * RATE


def test_appearance_and_phyllochron():
    rows = growth_rows(site_of([1.0], [1.0], 0, np.random.default_rng(0)))
    assert [row.appearance_time[:10] for row in rows[:2]] == ["1970-01-04", "1970-01-08"]
    assert {row.phyllochron_days for row in rows} == {4.0}
    assert rows[1].final_length_m == pytest.approx(0.13, rel=0.01)
    assert (rows[-1].final_length_m, rows[-1].flags) == (None, "still_growing")


@pytest.mark.parametrize("seed", range(3))
def test_a_genotype_that_is_15_percent_faster_is_found_so(seed):
    rng = np.random.default_rng(seed)
    site = site_of([1.0] * 8 + [1.15] * 8, np.tile(rng.uniform(0.8, 1.2, 8), 2), 0.03, rng)
    found = {row.trait: row for row in compare_genotypes([site]) if row.genotype == "pace 1.15"}
    rate = found["elongation_rate_m_per_day"]
    assert rate.difference == pytest.approx(0.15, abs=0.03)
    assert (rate.reference, rate.replicates) == ("pace 1.0", 8)
    assert rate.difference_low < 0.15 < rate.difference_high
    assert found["leaf_area_growth_m2_per_day"].difference == pytest.approx(0.15, abs=0.03)
    assert found["final_length_m"].difference == pytest.approx(0, abs=0.02)
    assert found["phyllochron_days"].difference == pytest.approx(1 / 1.15 - 1, abs=0.02)


def test_one_visit_with_double_the_area_does_not_make_a_plant_faster():
    site = site_of([1.0] * 3 + [1.15] * 3, [0.9, 1, 1.1] * 2, 0, np.random.default_rng(0))
    clean = compare_genotypes([site])[1]
    record = site.records[9][4]
    site.records[9][4] = replace(record, plant=record.plant._replace(leaf_area_m2=2 * record.plant.leaf_area_m2))
    assert clean.difference == pytest.approx(0.15, abs=0.01)
    assert compare_genotypes([site])[1].difference == pytest.approx(clean.difference, abs=0.003)
