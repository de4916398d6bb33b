"""A broad family of blades, from grass to heart-shaped, as sheets about 1 long (see geometry.sheets)."""

import numpy as np
from numba import njit

ROWS, COLUMNS = 57, 17
ALONG = 0.4 * np.linspace(0, 1, ROWS) + 0.3 * (1 - np.cos(np.linspace(0, np.pi, ROWS)))  # finer at the round ends
ACROSS = np.linspace(-1, 1, COLUMNS)
STRIPS = (ACROSS[1:] + ACROSS[:-1]) / 2


def procedural_sheet(rng: np.random.Generator, breadth: float | None = None) -> np.ndarray:
    """Return a random blade that starts at the origin along +X. `breadth` is its width over its length."""
    breadth = breadth or log_uniform(rng, *((0.025, 1.35) if rng.random() < 0.4 else (0.07, 0.9)))
    grass = rng.random() < float(np.interp(breadth, [0.08, 0.3], [0.7, 0.0]))
    plain = rng.random() < 0.35  # smooth and even, as cotyledons and young leaves are
    outline = _grass_outline(rng) if grass else _outline(rng)
    outline = np.maximum(outline / outline.max(), 1e-3)
    halves = breadth / 2 * outline[:, None] * (np.ones(2) if plain else _margins(rng, breadth, grass))
    behind = np.zeros((ROWS, COLUMNS))
    if breadth > 0.45 and not plain and rng.random() < 0.3:  # lobes that reach back past the base
        fading = np.clip(1 - ALONG / 0.45, 0, 1)[:, None] ** 2
        behind = rng.uniform(0, 0.25) * fading * (outline[:, None] * np.abs(ACROSS)) ** 1.3
    slopes = _slopes(rng, outline, breadth, grass, plain)
    droop, swerve, twist = _turns(rng, breadth, grass, plain)
    return _grow(ALONG, droop, swerve, twist, halves, slopes, behind)


def log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return least * (most / least) ** rng.random()


def _outline(rng: np.random.Generator) -> np.ndarray:
    """Return the relative widths of a blade that is widest anywhere from near its base to near its tip."""
    widest, kind = 0.15 + 0.62 * rng.beta(3, 3.6), rng.random()
    if kind < 0.4:  # each end its own superellipse: round, wedge-shaped or drawn out
        towards = np.where(widest > ALONG, 1 - ALONG / widest, (ALONG - widest) / (1 - widest)).clip(0, 1)
        shoulders = np.where(widest > ALONG, rng.uniform(1.6, 2.8), rng.uniform(1.5, 2.6))
        ends = np.where(widest > ALONG, log_uniform(rng, 0.4, 1.5), log_uniform(rng, 0.45, 1.6))
        outline = (1 - towards**shoulders) ** ends
    elif kind < 0.7:  # a beta density
        sharpness = log_uniform(rng, 0.8, 2.6)
        outline = ALONG ** (sharpness * widest) * (1 - ALONG).clip(0) ** (sharpness * (1 - widest))
    else:  # a skewed arch
        outline = np.sin(np.pi * ALONG ** (np.log(0.5) / np.log(widest))).clip(0) ** log_uniform(rng, 0.45, 1.4)
    outline = outline / outline.max()
    if rng.random() < 0.4:  # a blade that runs down into its stalk
        start = rng.uniform(0, 0.18) * (rng.random() < 0.6)
        outline = np.interp((ALONG - start) / (1 - start), ALONG, outline)
        wings = rng.uniform(0.04, 0.25) + rng.uniform(0, 1.5) * ALONG
        outline = np.maximum(outline, np.minimum(wings, 0.6) * (widest > ALONG))
    return outline


def _grass_outline(rng: np.random.Generator) -> np.ndarray:
    """Return the relative widths of a blade that leaves its sheath already wide, and tapers to a point."""
    widest, base = rng.uniform(0.15, 0.65), rng.uniform(0.2, 1.0)
    widening = 1 - (1 - base) * (1 - ALONG / widest).clip(0) ** rng.uniform(1.3, 2.5)
    tapering = 1 - ((ALONG - widest) / (1 - widest)).clip(0, 1) ** rng.uniform(1.5, 3.5)
    return widening * tapering ** rng.uniform(0.55, 1.2)


def _margins(rng: np.random.Generator, breadth: float, grass: bool) -> np.ndarray:
    """Return (ROWS, 2) factors on the half widths, for lopsidedness, and for lobes or teeth."""
    factors = 1 + rng.normal(0, 0.05, 2) + np.column_stack([_wander(rng, 0.04, 3), _wander(rng, 0.04, 3)])
    if not grass and breadth > 0.25 and rng.random() < 0.25:
        phases = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.7, 2)
        lobes = np.sin(2 * np.pi * rng.uniform(2, 8) * ALONG[:, None] + phases)
        factors *= 1 + log_uniform(rng, 0.03, 0.25) * lobes
    return factors


def _wander(rng: np.random.Generator, size: float, waves: float) -> np.ndarray:
    """Return a smooth random function along the blade, with this standard deviation."""
    phases = 2 * np.pi * (ALONG[:, None] * rng.uniform(0.2, waves, 3) + rng.random(3))
    return size * np.sqrt(2 / 3) * np.sin(phases).sum(axis=1)


def _turns(rng: np.random.Generator, breadth: float, grass: bool, plain: bool) -> tuple[np.ndarray, ...]:
    """Return how far the midrib has drooped, swerved and twisted at each row, in radians."""
    slender = float(np.interp(breadth, [0.1, 0.8], [1.0, 0.0]))
    droop = rng.uniform(-0.2, 1) * rng.uniform(0.5, 1) * (2.0 + 1.5 * slender) * ALONG ** log_uniform(rng, 0.7, 2.2)
    twist = rng.normal(0, 0.25 + 0.7 * slender) * rng.random() ** 0.5 * ALONG ** rng.uniform(1, 2)
    if plain:
        return droop, rng.normal(0, 0.1) * (rng.random() < 0.5) * ALONG, twist
    if grass and rng.random() < 0.2:  # kinked under its own weight
        droop = droop / 2 + rng.uniform(0.2, 0.9) * np.tanh((ALONG - rng.uniform(0.3, 0.8)) / rng.uniform(0.03, 0.1))
    if rng.random() < 0.25:  # hooked at either end
        droop = droop + rng.normal(0, 0.45) * np.tanh((ALONG - rng.choice([0.07, 0.9])) / rng.uniform(0.04, 0.12))
    droop = droop + _wander(rng, rng.uniform(0, 0.15), 2 + 2 * grass)
    swerve = rng.normal(0, 0.15 + 0.15 * slender) * ALONG + _wander(rng, 0.08 * slender * rng.random(), 2)
    twist = twist * (1 + grass * rng.random()) + _wander(rng, 0.3 * slender * rng.random(), 2.5)
    return droop - droop[0], swerve - swerve[0], twist


def _slopes(rng: np.random.Generator, outline: np.ndarray, breadth: float, grass: bool, plain: bool) -> np.ndarray:
    """Return the (ROWS, COLUMNS - 1) angles at which the strips rise from the midrib: a cup, a fold and ruffles."""
    outward = np.abs(STRIPS)
    cup = np.clip(rng.normal(0.15, 0.55), -1.4, 1.5) * outline ** rng.uniform(-0.2, 1.2)
    if not plain:
        cup = cup + _wander(rng, rng.uniform(0, 0.25), 2)
    if grass and rng.random() < 0.6:  # still rolled where it leaves the sheath
        cup = cup + rng.uniform(0.3, 2.2) * np.exp(-ALONG / log_uniform(rng, 0.04, 0.4))
    slopes = cup[:, None] * outward ** rng.uniform(0.7, 1.5)
    if rng.random() < 0.45:
        slopes = slopes + rng.uniform(-0.15, 0.85) * rng.random() ** 0.5 * (1 - rng.random() * ALONG[:, None])
    if rng.random() < (0.15 if plain else 0.7):
        waves = min(rng.uniform(1, 3) + rng.uniform(0, 0.8) / breadth, 10)
        height = rng.uniform(0, min(0.85, 0.45 / (breadth * waves)))
        ruffles = np.where(STRIPS > 0, _wander(rng, height, waves)[:, None], _wander(rng, height, waves)[:, None])
        slopes = slopes + ruffles * outward * outline[:, None]
    return slopes


@njit(cache=True, nogil=True)
def _grow(
    along: np.ndarray,
    droop: np.ndarray,
    swerve: np.ndarray,
    twist: np.ndarray,
    halves: np.ndarray,
    slopes: np.ndarray,
    behind: np.ndarray,
) -> np.ndarray:
    """Carry a frame along the midrib, and lay each row's strips out from it to both margins."""
    rows, columns = behind.shape
    sheet, frame, middle = np.zeros((rows, columns, 3)), np.eye(3), columns // 2  # ahead, to the left, up
    for r in range(rows):
        if r:
            before = frame[0].copy()
            _rotate(frame, 2, 0, droop[r] - droop[r - 1])
            _rotate(frame, 0, 1, swerve[r] - swerve[r - 1])
            _rotate(frame, 1, 2, twist[r] - twist[r - 1])
            for k in range(3):
                step = (along[r] - along[r - 1]) * (before[k] + frame[0, k]) / 2
                sheet[r, middle, k] = sheet[r - 1, middle, k] + step
        for side, way in enumerate((-1, 1)):
            for c in range(middle + way, middle + way * (middle + 1), way):
                slope, back = slopes[r, min(c, c - way)], behind[r, c] - behind[r, c - way]
                for k in range(3):
                    outward = way * np.cos(slope) * frame[1, k] + np.sin(slope) * frame[2, k]
                    sheet[r, c, k] = sheet[r, c - way, k] + halves[r, side] / middle * outward - back * frame[0, k]
    return sheet


@njit(cache=True, nogil=True)
def _rotate(frame: np.ndarray, first: int, second: int, angle: float) -> None:
    """Turn one axis of the frame towards another."""
    for k in range(3):
        a, b = frame[first, k], frame[second, k]
        frame[first, k] = np.cos(angle) * a + np.sin(angle) * b
        frame[second, k] = np.cos(angle) * b - np.sin(angle) * a
