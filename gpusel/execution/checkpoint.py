"""Stores task results in an SQLite file, so that an interrupted run can resume.

The file stays locked while it is open, which excludes other runs from its directory.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gpusel.errors import InputError

CHECKPOINT_FILE_NAME = "checkpoint.sqlite"
SCHEMA_VERSION = 1
"""Increment it when the tables change, or the meaning of any stage's keys or values."""
_TABLE_DEFINITIONS = (
    "CREATE TABLE metadata (name TEXT PRIMARY KEY, value TEXT, checksum INTEGER) WITHOUT ROWID",
    "CREATE TABLE tasks (stage TEXT, training_set INTEGER, task_index INTEGER, value TEXT, "
    "checksum INTEGER, PRIMARY KEY (training_set, stage, task_index))",
)
_STORAGE_ERROR_CODES = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)

MetadataName = Literal["identity", "device", "writing"]


class TaskKey(NamedTuple):
    """Identifies one task: the `index`-th of its `stage` for one training set."""

    stage: str
    training_set: int
    index: int  # type: ignore[assignment]  # shadows tuple.index


class CheckpointLockedError(InputError):
    """Another run has the checkpoint open."""


class UnreadableCheckpointError(InputError):
    """The checkpoint is damaged, or has another schema version."""


class Checkpoint:
    """Creates the checkpoint in `directory`, or opens it and verifies every record.

    With `discard_unreadable`, an empty checkpoint replaces one that fails verification.
    """

    def __init__(self, directory: Path, *, discard_unreadable: bool = False) -> None:
        self.directory = directory
        self.path = directory / CHECKPOINT_FILE_NAME
        try:
            self._open()
        except UnreadableCheckpointError:
            if not discard_unreadable:
                raise
            self.path.unlink()
            self._open()

    def save(self, records: Iterable[tuple[TaskKey, Any]]) -> None:
        """Saves all the records in one transaction. The values must be JSON-serialisable."""
        rows = [
            _append_checksum(stage, int(training_set), int(index), json.dumps(value))
            for (stage, training_set, index), value in records
        ]
        with self._translate_errors(), self._connection:
            self._connection.executemany("REPLACE INTO tasks VALUES (?, ?, ?, ?, ?)", rows)

    def load(self, training_sets: range) -> dict[TaskKey, Any]:
        """The saved records of every stage for these consecutive training sets."""
        rows = self._read_rows(
            "SELECT * FROM tasks WHERE training_set >= ? AND training_set < ?",
            (training_sets.start, training_sets.stop),
        )
        return {TaskKey(*key): json.loads(value) for *key, value in rows}

    def count_tasks(self) -> int:
        with self._translate_errors():
            return int(self._connection.execute("SELECT count(*) FROM tasks").fetchone()[0])

    def save_metadata(self, name: MetadataName, value: Any) -> None:
        row = _append_checksum(name, json.dumps(value))
        with self._translate_errors(), self._connection:
            self._connection.execute("REPLACE INTO metadata VALUES (?, ?, ?)", row)

    def load_metadata(self, name: MetadataName) -> Any:
        """The saved value, or None."""
        rows = list(self._read_rows("SELECT * FROM metadata WHERE name = ?", (name,)))
        return json.loads(rows[0][1]) if rows else None

    def clear(self) -> None:
        with self._translate_errors(), self._connection:
            self._connection.execute("DELETE FROM tasks")
            self._connection.execute("DELETE FROM metadata")

    def close(self) -> None:
        self._connection.close()

    def _open(self) -> None:
        with self._translate_errors(), ExitStack() as on_error:
            self._connection = sqlite3.connect(self.path, timeout=0)
            on_error.callback(self._connection.close)
            self._connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
            if self.path.stat().st_size:
                self._verify_schema()
                self._verify_records()
            else:
                for statement in (*_TABLE_DEFINITIONS, f"PRAGMA user_version = {SCHEMA_VERSION}"):
                    self._connection.execute(statement)
            self._connection.commit()
            on_error.pop_all()

    def _verify_schema(self) -> None:
        [version] = self._read_column("PRAGMA user_version")
        if version != SCHEMA_VERSION:
            raise UnreadableCheckpointError(
                f"{self.path} has schema version {version}, but this gpusel reads version "
                f"{SCHEMA_VERSION}. Finish the run with the gpusel that started it, or discard the "
                "checkpoint and start again: pass `overwrite=True`, or delete the file."
            )
        definitions = self._read_column("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        if set(definitions) != set(_TABLE_DEFINITIONS):
            raise self.create_damage_error("its tables do not match the schema")
        if self._read_column("PRAGMA integrity_check(1)") != ["ok"]:
            raise self.create_damage_error("it fails SQLite's integrity check")

    def _verify_records(self) -> None:
        for table in ("metadata", "tasks"):
            for _ in self._read_rows(f"SELECT * FROM {table}"):
                pass

    def _read_column(self, query: str) -> list[Any]:
        return [value for (value,) in self._connection.execute(query)]

    def _read_rows(self, query: str, parameters: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
        """Yields each row without its checksum, after verifying it."""
        with self._translate_errors():
            # An open cursor would keep the file locked after the connection is closed.
            cursor = self._connection.execute(query, parameters)
            try:
                for row in cursor:
                    if row != _append_checksum(*row[:-1]):
                        raise self.create_damage_error("a record does not match its checksum")
                    yield row[:-1]
            finally:
                cursor.close()

    def create_damage_error(self, cause: object) -> UnreadableCheckpointError:
        return UnreadableCheckpointError(
            f"{self.path} is damaged: {cause}. Restore it from a backup, or discard it and start "
            "again: pass `overwrite=True`, or delete the file."
        )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:  # SQLite's message quotes the damaged bytes
            raise self.create_damage_error("its schema is not valid text") from error
        except sqlite3.DatabaseError as error:
            extended_code = getattr(error, "sqlite_errorcode", 0)
            primary_code = extended_code & 0xFF
            if primary_code == sqlite3.SQLITE_BUSY:
                raise CheckpointLockedError(
                    f"Another run is using {self.directory}. Choose another `out`."
                ) from error
            # A damaged header can mark a writable file as read-only.
            has_bad_header = extended_code == sqlite3.SQLITE_READONLY and os.access(
                self.path, os.W_OK
            )
            if primary_code not in _STORAGE_ERROR_CODES or has_bad_header:
                raise self.create_damage_error(str(error)[:80]) from error
            raise InputError(
                f"Cannot write to {self.path}: {error}. Free disk space or correct the "
                "permissions, and repeat the command to resume; or choose another `out`."
            ) from error


def _append_checksum(*columns: Any) -> tuple[Any, ...]:
    """The checksum covers the columns' types as well as their values."""
    return (*columns, zlib.crc32(ascii(columns).encode()))
