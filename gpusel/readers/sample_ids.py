"""Compares sample ids."""

import re
from collections.abc import Callable, Sequence

from gpusel.errors import InputError


def normalize_sample_id(sample_id: str) -> str:
    """Folds the letter case, and the punctuation that R's make.names replaces."""
    return re.sub(r"[\s_.-]", ".", sample_id.casefold())


def choose_id_normalizer(*id_lists: Sequence[str]) -> Callable[[str], str]:
    """Returns `normalize_sample_id`, or the identity if that would merge two ids of one list."""
    id_sets = map(set, id_lists)
    is_injective = all(len({*map(normalize_sample_id, ids)}) == len(ids) for ids in id_sets)
    return normalize_sample_id if is_injective else str


def check_unique_sample_ids(
    source: str, sample_ids: Sequence[str], format_location: Callable[[int], str]
) -> None:
    first_indices: dict[str, int] = {}
    for index, sample_id in enumerate(sample_ids):
        if sample_id and first_indices.setdefault(sample_id, index) != index:
            raise InputError(
                f"{source}: {format_location(first_indices[sample_id])} and "
                f"{format_location(index)} are both sample {sample_id!r}. Sample ids must be "
                "unique. Use `groups` for samples of the same patient."
            )
