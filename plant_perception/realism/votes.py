"""Pairwise votes, and their scaling to just-objectionable differences (Perez-Ortiz and Mantiuk 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri

from plant_perception.errors import InputError
from plant_perception.geometry.groups import components
from plant_perception.io.tables import Row, read_table

SIGMA = 1 / ndtri(0.75)  # so that three of four voters prefer a plant that is 1 JOD better
PRIOR = 5.0  # JOD; a wide normal prior keeps a plant that won or lost every time finite
FEWEST_VOTES = 8  # fewer can all fall on one side by chance
FEWEST_VOTERS = 10  # with fewer, intervals resample single votes
COLUMNS = {"voter": ("observer", "worker"), "left": (), "right": (), "choice": ("winner", "selection")}


@dataclass(frozen=True)
class Votes:
    names: tuple[str, ...]  # of the plants
    voters: np.ndarray  # (V,) a number or name each
    pairs: np.ndarray  # (V, 2) the left and the right plant, as places in `names`
    choices: np.ndarray  # (V,) 0 for left, 1 for right

    def __getitem__(self, kept: np.ndarray) -> "Votes":
        return Votes(self.names, self.voters[kept], self.pairs[kept], self.choices[kept])

    @property
    def outcomes(self) -> np.ndarray:
        """(V, 2) the winner and the loser."""
        return np.where(self.choices[:, None], self.pairs[:, ::-1], self.pairs)


@dataclass(frozen=True)
class Scores:
    """By plant, with a mean of 0; NaN for a plant that nobody voted on."""

    jod: np.ndarray
    low: np.ndarray  # the 95% interval
    high: np.ndarray
    counts: np.ndarray  # of votes


def read_votes(paths: Sequence[Path], names: Sequence[str]) -> Votes:
    """Read tables, or folders of them. A voter's trial that was saved twice counts once."""
    places = {f"'{name}": place for place, name in enumerate(names)}  # as guarded against spreadsheets
    places |= {name.strip(): place for place, name in enumerate(names)}
    votes = {}
    for path in paths:
        files = sorted(path.glob("[!.]*.csv")) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no .csv file. Put the saved votes there.")
        for row in (row for file in files for row in read_table(file, COLUMNS)):
            vote = (row.text("voter"), _place(row, "left", places), _place(row, "right", places), _side(row))
            votes[vote[:3], row.cells.get("trial") or row.where] = vote
    voters, left, right, choices = map(np.array, zip(*votes.values(), strict=True))
    return Votes(tuple(names), voters, np.column_stack([left, right]), choices)


def _place(row: Row, column: str, places: dict[str, int]) -> int:
    if row.text(column) not in places:
        raise InputError(f"{row.where}: the survey has no plant {row.text(column)!r}. Are these its votes?")
    return places[row.text(column)]


def _side(row: Row) -> int:
    choice = row.text("choice")
    for side, column in enumerate(("left", "right")):
        if choice == row.text(column) or choice.casefold() == column:
            return side
    raise InputError(f"{row.where}: `choice` is {choice!r}. Write left, right, or the chosen plant's name.")


def without_one_sided(votes: Votes) -> tuple[Votes, list[str]]:
    """Drop the voters who always chose the same side, and return their names too."""
    voters, voter, counts = np.unique(votes.voters, return_inverse=True, return_counts=True)
    one_sided = (np.bincount(voter, votes.choices) % counts == 0) & (counts >= FEWEST_VOTES)
    if one_sided.all():
        raise InputError("every voter always chose the same side. Collect votes with the sides shuffled.")
    return votes[~one_sided[voter]], [str(name) for name in voters[one_sided]]


def scale(votes: Votes, resamples: int = 200, seed: int = 0) -> Scores:
    """Fit Thurstone's case V by maximum likelihood. Intervals come from resampling the voters."""
    count = len(votes.names)
    counts = np.bincount(votes.pairs.ravel(), minlength=count)
    codes, outcome = np.unique(votes.outcomes @ [count, 1], return_inverse=True)
    winners, losers = np.divmod(codes, count)
    groups = components(count, winners, losers)
    if len(apart := np.flatnonzero((groups != groups[winners[0]]) & (counts > 0))):
        raise InputError(
            f"no chain of votes links {votes.names[winners[0]]!r} with {votes.names[apart[0]]!r}, "
            "so they have no common scale. Collect more votes."
        )
    jod = _fit(winners, losers, np.bincount(outcome), np.zeros(count))

    voter = np.unique(votes.voters, return_inverse=True)[1]
    units = voter if voter.max() + 1 >= FEWEST_VOTERS else np.arange(len(voter))
    rng, size = np.random.default_rng(seed), units.max() + 1
    draws = (np.bincount(rng.integers(size, size=size), minlength=size)[units] for _ in range(resamples))
    fits = [_fit(winners, losers, np.bincount(outcome, weights), jod) for weights in draws]
    low, high = np.quantile(fits or [jod * np.nan], [0.025, 0.975], axis=0)
    jod, low, high = np.where(counts > 0, [jod, low, high], np.nan)
    return Scores(jod, low, high, counts)


def _fit(winners: np.ndarray, losers: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    def cost(jod: np.ndarray) -> tuple[float, np.ndarray]:
        leads = (jod[winners] - jod[losers]) / SIGMA
        likelihoods = log_ndtr(leads)
        pulls = weights * np.exp(-(leads**2) / 2 - likelihoods) / (np.sqrt(2 * np.pi) * SIGMA)
        slopes = np.bincount(losers, pulls, len(jod)) - np.bincount(winners, pulls, len(jod))
        return jod @ jod / (2 * PRIOR**2) - weights @ likelihoods, slopes + jod / PRIOR**2

    return minimize(cost, start, jac=True, method="L-BFGS-B").x
