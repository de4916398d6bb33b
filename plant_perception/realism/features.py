"""The local and global features of Hrusa (2021, Table 4.1), and a few of our own. docs/realism.md defines each."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from plant_perception.geometry.polylines import norm
from plant_perception.model import Skeleton
from plant_perception.realism.chains import Chains, chains_of
from plant_perception.skeleton.tree import sum_from_root, sum_to_tips

QUANTILES = {"min": 0, "q10": 0.1, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9, "max": 1}
STATISTICS = (*QUANTILES, "mean", "variance", "ratio")
LEVELS = np.linspace(0, 1, 5)  # heights at which the imprint's width is read, from the lowest point to the highest
MOST_SIBLINGS = 64  # that a chain is compared with, which keeps the cost linear
WHORL = 0.25  # forks closer than this share of the neighbouring internode begin to count as one whorl

Values = dict[str, np.ndarray]


def features_of(skeleton: Skeleton) -> np.ndarray:
    """Return the values of `feature_names()`, with NaN for those that the skeleton lacks."""
    local, whole = raw_features(skeleton)
    return np.concatenate([summarise(list(local.values())).ravel(), list(whole.values())])


def shape_features(skeleton: Skeleton) -> np.ndarray:
    """Return the features of the skeleton scaled so that its farthest node is 1 from its root."""
    size = float(np.linalg.norm(skeleton.nodes - skeleton.nodes[0], axis=1).max()) or 1.0
    return features_of(Skeleton(skeleton.nodes / size, skeleton.parents, skeleton.radii / size, skeleton.organs))


@cache
def feature_names() -> tuple[str, ...]:
    """Return `feature.statistic` for each local feature, then the global features."""
    local, whole = raw_features(Skeleton(np.zeros((1, 3)), np.array([-1]), np.ones(1), np.zeros(1, int)))
    return (*(f"{name}.{statistic}" for name in local for statistic in STATISTICS), *whole)


def family(name: str) -> str:
    """Return the feature that a column is a statistic of."""
    return name.partition(".")[0]


def raw_features(skeleton: Skeleton) -> tuple[Values, dict[str, float]]:
    """Return the local features, with a value for each segment, chain, pair or fork, and the global ones."""
    chains = chains_of(skeleton)
    with np.errstate(all="ignore"):  # what has no length has no direction, and gives NaN
        counts = np.bincount(chains.owners)
        lasts = chains.firsts + counts - 1
        headings, chords = _directions(chains.ends - chains.starts), chains.ends[lasts] - chains.starts[chains.firsts]
        headings[0] = chords[0] = 0, 0, 1
        ways = headings[chains.firsts], headings[lasts], _directions(chords)
        spans = (chains.lengths / counts)[chains.owners]
        is_tip = np.bincount(chains.parents[1:], minlength=len(counts)) == 0
        internodes = chains.lengths[1:][~is_tip[1:]]
        internode = internodes.mean() if len(internodes) else np.nan

        segments = {"segment_width_m": 2 * np.sqrt(chains.volumes / spans / np.pi), "segment_volume_m3": chains.volumes}
        own = {
            "chain_segments": counts,
            "chain_depth": sum_from_root(np.ones(len(counts)), chains.parents) - 2,
            "chain_length_m": norm(chords),
            "chain_total_length_m": chains.lengths,
            "chain_straightness": norm(chords) / chains.lengths,
            "chain_internodes": chains.lengths / internode,
            **_course(chains, headings, *ways),
        }
        local = {name: values[1:] for name, values in (segments | own).items()}
        local |= _forks(chains, is_tip, own["chain_deformation_deg"], *ways)
        trunk = chains.lengths[1] if (chains.parents == 0).sum() == 1 else 0.0
        whole = {
            "internode_length_m.mean": internode,
            "internode_length_m.variance": ((internodes - internode) ** 2).sum() / len(internodes),
            "trunk_length_m": trunk,
            "tip_count": is_tip[1:].sum(),
            "age": own["chain_depth"].max() + trunk / internode,
            **_imprint(chains, spans),
        }
    return local, whole


def summarise(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return the (len(columns), len(STATISTICS)) statistics of each column's finite values."""
    table = np.full((len(columns), max(1, *map(len, columns))), np.nan)
    for row, column in zip(table, columns, strict=True):
        row[: len(column)] = column
    known = np.isfinite(table)
    counts, sizes = known.sum(axis=1, keepdims=True), np.abs(table)
    table[~known] = sizes[~known] = np.nan
    with np.errstate(all="ignore"):
        means = np.where(known, table, 0).sum(axis=1, keepdims=True) / counts
        variances = np.where(known, (table - means) ** 2, 0).sum(axis=1, keepdims=True) / counts
        # The floor keeps the ratio of two rounding errors near 1.
        ratios = (np.fmin.reduce(sizes, axis=1) + 1e-12) / (np.fmax.reduce(sizes, axis=1) + 1e-12)
    table.sort(axis=1)
    places, rows = np.maximum(counts - 1, 0) * list(QUANTILES.values()), np.arange(len(table))[:, None]
    low, high = table[rows, places.astype(int)], table[rows, np.ceil(places).astype(int)]
    return np.column_stack([low + (high - low) * (places % 1), means, variances, ratios])


def _course(chains: Chains, headings: np.ndarray, first: np.ndarray, last: np.ndarray, chord: np.ndarray) -> Values:
    turns = np.append(0, _angle(headings[:-1], headings[1:]))
    turns[chains.firsts] = 0
    counts = np.bincount(chains.owners)
    start, end = chains.starts[chains.firsts], chains.ends[chains.firsts + counts - 1]
    offset = norm(end[:, :2])
    outward = end[:, :2] / (offset + 1e-3 * chains.reach)[:, None]  # fades out on the axis, where it has no meaning
    least, greatest = chains.widths
    return {
        "chain_deformation_deg": np.bincount(chains.owners, turns),
        "chain_slope_deg": _elevation(chord),
        "chain_least_width_m": least,
        "chain_greatest_width_m": greatest,
        "chain_tapering": 1 - least / greatest,
        "tropism_bend_deg": _elevation(last) - _elevation(first),
        "tropism_horizontal": np.bincount(chains.owners, norm(headings[:, :2])) / counts,
        "tropism_outward": ((last - first)[:, :2] * outward).sum(axis=1),
        "chain_start_slope_deg": _elevation(first),
        "chain_end_height_m": end[:, 2],
        "chain_start_offset_m": norm(start[:, :2]),
        "chain_advance_m": offset - norm(start[:, :2]),
        "chain_blade_share": chains.blades / chains.lengths,
        "chain_gap_m": chains.gaps,
    }


def _forks(
    chains: Chains, is_tip: np.ndarray, deformation: np.ndarray, first: np.ndarray, last: np.ndarray, chord: np.ndarray
) -> Values:
    own = (is_tip.astype(float), chains.lengths, np.bincount(chains.owners, chains.volumes))
    carried = np.array([sum_to_tips(values, chains.parents) for values in own])
    children = np.flatnonzero(np.bincount(chains.parents + 1)[chains.parents + 1] > 1)
    children = children[np.lexsort((-carried[1, children], chains.parents[children]))]  # by fork, strongest first
    parents = chains.parents[children]
    forks, begins, sizes = np.unique(parents, return_index=True, return_counts=True)
    later = np.arange(len(children))[:, None] + np.arange(1, min(sizes.max(initial=1), MOST_SIBLINGS))
    one, step = np.nonzero(np.append(parents, -1)[np.minimum(later, len(children))] == parents[:, None])
    elder, younger = children[one], children[one + step + 1]

    # Row 0 holds the angles at the fork, and row 1 those between whole chains.
    leaving = np.array([first, chord])
    siblings = _angle(leaving[:, elder], leaving[:, younger])
    onward = _angle(np.array([last, chord])[:, parents], leaving[:, children])
    values = {
        "sibling_angle_deg": siblings[0],
        "sibling_total_angle_deg": siblings[1],
        "parent_length_ratio": chains.lengths[children] / chains.lengths[parents],
        "parent_angle_sum_deg": deformation[children] - deformation[parents],
        "continuation_deg": onward[0],
        "preservation_deg": onward[1],
    }
    for word, pick in (("least", np.fmin), ("greatest", np.fmax)):
        from_parent = pick.reduceat(onward, begins, axis=1)
        of_all = pick(from_parent, pick.reduceat(siblings, np.searchsorted(one, begins), axis=1))
        values[f"{word}_continuation_deg"], values[f"{word}_preservation_deg"] = from_parent
        values[f"{word}_fork_angle_deg"], values[f"{word}_fork_total_angle_deg"] = of_all
    most, least = (pick.reduceat(carried[:, children], begins, axis=1) for pick in (np.maximum, np.minimum))
    values["asymmetry_tips"], values["asymmetry_length"], values["asymmetry_volume"] = (most - least) / (most + least)

    leader = children[begins]
    balance = carried[1, children[begins + 1]] / carried[1, leader]
    straight = np.maximum(1 - onward[0, begins] / 45, 0)
    before, after = chains.lengths[forks], chains.lengths[leader]
    even = np.minimum(before, after) / np.maximum(before, after)
    whorled = np.where(sizes > 2, 1, np.maximum(1 - even / WHORL, 0))
    return values | {
        "branching_monopodial": (1 - balance) * straight,
        "branching_monochasial": (1 - balance) * (1 - straight),
        "branching_dichasial": balance,
        "ramification_continuous": (1 - whorled) * even,
        "ramification_rhythmic": whorled,
        "ramification_diffuse": (1 - whorled) * (1 - even),
    }


def _imprint(chains: Chains, spans: np.ndarray) -> dict[str, float]:
    """Describe the volume as it is seen from the side, averaged over a full turn about the root, in closed form."""
    middles, volumes = (chains.starts + chains.ends) / 2, chains.volumes
    bottom, top = chains.ends[:, 2].min(), chains.ends[:, 2].max()
    heights = (middles[:, 2] - bottom) / (top - bottom)
    weights = volumes * np.maximum(1 - np.abs(heights - LEVELS[:, None]) / LEVELS[1], 0)
    level = middles[:, :2]
    # Over a turn, a point r from the axis shows at a mean square of r^2 / 2, and a disc of radius a adds a^2 / 4.
    squares = (level * level).sum(axis=1) / 2 + volumes / np.maximum(spans, 1e-300) / (4 * np.pi)
    widths = 4 * np.sqrt(weights @ squares / weights.sum(axis=1))
    centre, total = spans @ middles / spans.sum(), spans.sum()
    around = middles - centre
    spread = (around.T * spans) @ around / total if total else np.zeros((3, 3))
    narrow, wide = np.sqrt(np.maximum(np.linalg.eigvalsh(spread[:2, :2]), 0))
    return {
        "imprint_volume_m3": volumes.sum(),
        **{f"imprint_width_m.at{100 * at:.0f}": width for at, width in zip(LEVELS, widths, strict=True)},
        "height_m": top,
        "depth_below_root_m": abs(bottom),
        "longest_path_m": chains.reach,
        "total_length_m": total,
        "blade_share": chains.blades.sum() / total,
        "centre_height_m": centre[2],
        "centre_offset_m": norm(centre[:2]),
        "lopsidedness": norm(volumes @ level) / (volumes @ norm(level) + 1e-3 * chains.reach * volumes.sum()),
        "spread_m.narrow": narrow,
        "spread_m.wide": wide,
        "spread_m.upward": np.sqrt(spread[2, 2]),
        "lean": norm(spread[2, :2]) / np.trace(spread),
    }


def _directions(vectors: np.ndarray) -> np.ndarray:
    """Unlike `unit`, give NaN for a vector of no length, so that it counts in no statistic."""
    return vectors / norm(vectors)[..., None]


def _angle(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.degrees(2 * np.arctan2(norm(first - second), norm(first + second)))


def _elevation(directions: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(directions[:, 2], norm(directions[:, :2])))
