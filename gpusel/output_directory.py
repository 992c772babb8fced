"""A run's output directory: its lock, its checkpoint, and atomic writes of its files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count, product
from pathlib import Path
from typing import Any, Self

from gpusel.errors import InputError, emit_notice, format_count
from gpusel.execution.checkpoint import (
    CHECKPOINT_FILE_NAME,
    Checkpoint,
    CheckpointLockedError,
    UnreadableCheckpointError,
)
from gpusel.report.figures import PLOT_FUNCTIONS
from gpusel.report.page import render_html
from gpusel.report.tables import format_csv
from gpusel.results.result import Result
from gpusel.selection.json_files import format_json

RESULT_FILE_NAMES = ("genes.csv", "predictions.csv", "report.html", "panel.json", "result.json")
"""In the order of writing, so that result.json marks a complete set."""


class OutputDirectory:
    """Locks `path` for one run, and opens its checkpoint.

    Closing deletes the checkpoint if the result has been written, or if no task has been saved.

    Parameters
    ----------
    identity : dict
        Every value that determines the run's result, by name, including "device". A checkpoint is
        resumed only if its identity is equal.
    overwrite : bool
        Whether result files, and a checkpoint that cannot be resumed, may be replaced.
    """

    def __init__(self, path: Path, identity: dict[str, Any], *, overwrite: bool) -> None:
        self.path = path
        self._is_result_written = False
        with _translate_write_errors(path):
            self._is_new_directory = not path.exists()
            path.mkdir(parents=True, exist_ok=True)
            self.checkpoint = Checkpoint(path, discard_unreadable=overwrite)
        try:
            self._resume_or_reset(identity, overwrite)
        except InputError:
            self.close()
            raise

    def write_result(self, result: Result) -> None:
        tables = map(format_csv, (result.gene_table, result.predictions))
        documents = map(format_json, (result.predictor.to_dict(), result.to_dict()))
        contents = dict(
            zip(RESULT_FILE_NAMES, (*tables, render_html(result), *documents), strict=True)
        )
        is_replacing_result = (self.path / RESULT_FILE_NAMES[-1]).exists()
        # After an interruption, the marker lets this run replace its incomplete set of files.
        self.checkpoint.save_metadata("writing", True)
        write_files(self.path, contents)
        if is_replacing_result:
            self._delete_stale_figures()
        self._is_result_written = True

    def close(self) -> None:
        is_checkpoint_needed = True
        with suppress(InputError):  # a checkpoint that cannot be read is never deleted
            is_checkpoint_needed = not self._is_result_written and self.checkpoint.count_tasks() > 0
        self.checkpoint.close()
        if not is_checkpoint_needed:
            self.checkpoint.path.unlink(missing_ok=True)
        if self._is_new_directory:
            with suppress(OSError):  # the directory is not empty
                self.path.rmdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _resume_or_reset(self, identity: dict[str, Any], overwrite: bool) -> None:
        task_count = self.checkpoint.count_tasks()
        is_resumable = False
        if task_count:
            try:
                self._check_identity(identity)
                is_resumable = True
            except InputError:
                if not overwrite:
                    raise
        if not (overwrite or (is_resumable and self.checkpoint.load_metadata("writing"))):
            self._check_no_result_files()
        if is_resumable:
            emit_notice(f"Resuming from {format_count(task_count, 'task')} saved in {self.path}.")
        else:
            self.checkpoint.clear()
            self.checkpoint.save_metadata("identity", identity)

    def _check_identity(self, identity: dict[str, Any]) -> None:
        saved_identity = self.checkpoint.load_metadata("identity")
        saved_device_name = self.checkpoint.load_metadata("device")
        if not (saved_identity and saved_device_name):
            raise self.checkpoint.create_damage_error("the run's identity or device is missing")
        # The device in use must match, not the option that selected it.
        saved_identity["device"] = "auto" if identity["device"] == "auto" else saved_device_name
        if saved_identity != identity:
            differences = "; ".join(
                f"{name} was {saved_identity.get(name)}, and is now {identity.get(name)}"
                for name in identity | saved_identity
                if saved_identity.get(name) != identity.get(name)
            )
            raise InputError(
                f"{self.path} contains an unfinished run that differs from this one: "
                f"{differences}. Repeat its command, choose another `out`, or pass "
                "`overwrite=True` to discard it."
            )

    def _check_no_result_files(self) -> None:
        for name in reversed(RESULT_FILE_NAMES):
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} already contains {name}. Choose another `out`, or pass "
                    "`overwrite=True`."
                )

    def _delete_stale_figures(self) -> None:
        with _translate_write_errors(self.path):
            for name, extension in product(PLOT_FUNCTIONS, ("svg", "png")):
                (self.path / f"{name}.{extension}").unlink(missing_ok=True)


def open_numbered_directory(
    parent: Path, source: str | None, identity: dict[str, Any], *, overwrite: bool
) -> OutputDirectory:
    """Opens the first of NAME, NAME-2 and so on that is new, or has this run's checkpoint.

    NAME is the stem of the file `source`. `overwrite` applies only to an unreadable checkpoint.
    """
    name = Path(source or "").name.split(".")[0] or "run"
    with _translate_write_errors(parent):
        parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        path = parent / (name if number == 1 else f"{name}-{number}")
        has_checkpoint = (path / CHECKPOINT_FILE_NAME).exists()
        if path.exists() and not has_checkpoint:
            continue
        try:
            return OutputDirectory(path, identity, overwrite=False)
        except UnreadableCheckpointError:  # it may be this run's, so it must not be skipped
            if not overwrite:
                raise
            return OutputDirectory(path, identity, overwrite=True)
        except InputError as error:
            if not (has_checkpoint or isinstance(error, CheckpointLockedError)):
                raise
            emit_notice(f"{path} contains another unfinished run, which is left unchanged.")
    raise AssertionError("unreachable")


def check_not_inputs(outputs: Iterable[Path], inputs: Iterable[str | Path | None]) -> None:
    """Rejects an output path that is also an input, even with `overwrite=True`."""
    for output_path, input_path in product(outputs, filter(None, inputs)):
        with suppress(OSError):  # one of the files does not exist
            if output_path.samefile(input_path):
                raise InputError(
                    f"{output_path} is an input, and would be replaced. Choose another `out`."
                )


def write_files(directory: Path, contents: Mapping[str, str | bytes]) -> None:
    """Replaces each named file atomically, after all the contents have reached the disk."""
    temporary_paths = {name: directory / f".{name}.tmp" for name in contents}
    with _translate_write_errors(directory):
        try:
            for name, content in contents.items():
                with temporary_paths[name].open("wb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
            for name, temporary_path in temporary_paths.items():
                temporary_path.replace(directory / name)
        finally:
            for temporary_path in temporary_paths.values():
                temporary_path.unlink(missing_ok=True)


@contextmanager
def _translate_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}.") from error
