"""The stored form of searches, with genes by name, and statistics of their search scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, Self


@dataclass(frozen=True)
class SearchRecord:
    """The result of one search, as an entry of `runs` in `result.json`.

    Attributes
    ----------
    genes : list of str
        In the data's order.
    search_scores : dict
        Each metric on the folds that the search used. None of them estimates accuracy.
    fitness : float
        The objective that the search minimised.
    subsets_scored : int
        The number of subsets that it cross-validated.
    details : dict
        Specific to the method: votes, pools, or an exhaustive search's best panels.
    history : list of [generation, best fitness]
        Empty except for the first few runs.
    """

    genes: list[str]
    search_scores: dict[str, float]
    fitness: float
    subsets_scored: int
    details: dict[str, Any]
    history: list[list[float]]

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        return cls(
            genes=entry["genes"],
            search_scores=entry["search_scores"],
            fitness=entry["fitness"],
            subsets_scored=entry["subsets_scored"],
            details=entry["details"],
            history=entry["history"],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "genes": self.genes,
            "search_scores": self.search_scores,
            "fitness": self.fitness,
            "subsets_scored": self.subsets_scored,
            "details": self.details,
            "history": self.history,
        }


def summarize_search_scores(searches: Sequence[SearchRecord]) -> dict[str, Any]:
    """`deviation` is the sample standard deviation, or None for one search."""
    scores = [search.search_scores["accuracy"] for search in searches]
    return {
        "best": max(scores),
        "mean": fmean(scores),
        "deviation": stdev(scores) if len(scores) > 1 else None,
        "mean_genes": fmean(len(search.genes) for search in searches),
    }


def find_pareto_front(searches: Iterable[SearchRecord]) -> list[SearchRecord]:
    """The panels whose accuracy exceeds that of every smaller panel, in ascending size."""
    front: list[SearchRecord] = []
    for search in sorted(
        searches, key=lambda search: (len(search.genes), -search.search_scores["accuracy"])
    ):
        if not front or search.search_scores["accuracy"] > front[-1].search_scores["accuracy"]:
            front.append(search)
    return front
