"""The input of a format's reader."""

from dataclasses import dataclass

from gpusel.config.read_options import ReadOptions
from gpusel.readers.sample_sheet import SampleSheet


@dataclass(frozen=True)
class ReadRequest:
    """The arguments of `read_dataset` that determine how an expression file is interpreted."""

    options: ReadOptions
    target: str | None = None
    groups: str | None = None
    sheet: SampleSheet | None = None
    known_genes: frozenset[str] = frozenset()

    @property
    def annotation_names(self) -> list[str]:
        """The rows or columns that the caller named, which are annotations even if numeric."""
        return [name for name in (self.target, self.groups) if name is not None]
