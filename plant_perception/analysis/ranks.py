"""One rank for each leaf's whole season, since a visit's own ranks shift when a low leaf is hidden or shed."""

from collections.abc import Mapping

import numpy as np

from plant_perception.store.records import Record

ELDER = 0.6  # how far appearing earlier counts, beside standing lower on every visit


def season_ranks(track: Mapping[int, Record]) -> dict[int, int]:
    """Rank a plant's leaf ids from 1, by their order on its visits and by when they appeared.

    A leaf that is gone after one sighting has no rank.
    """
    ids = sorted({leaf.leaf_id for record in track.values() for leaf in record.leaves})
    ranks = np.full((len(track), len(ids)), np.nan)
    for row, record in zip(ranks, track.values(), strict=True):
        row[np.searchsorted(ids, [leaf.leaf_id for leaf in record.leaves])] = [leaf.rank for leaf in record.leaves]
    seen = ~np.isnan(ranks)
    lasting = (seen.sum(axis=0) > 1) | seen[-1]
    ranks, first = ranks[:, lasting], seen.argmax(axis=0)[lasting]
    above = np.sign(ranks[:, :, None] - ranks[:, None])
    leads = np.nansum(above, axis=0) / np.maximum(np.isfinite(above).sum(axis=0), 1) + ELDER * np.sign(
        first[:, None] - first
    )
    order = np.lexsort((leads.sum(axis=1), np.sign(leads).sum(axis=1)))
    return {leaf_id: rank for rank, leaf_id in enumerate(np.array(ids, int)[lasting][order].tolist(), 1)}
