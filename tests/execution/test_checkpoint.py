import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from gpusel.execution.checkpoint import (
    CHECKPOINT_FILE_NAME,
    Checkpoint,
    CheckpointLockedError,
    TaskKey,
    UnreadableCheckpointError,
)

RECORDS = {
    TaskKey(stage, training_set, index): {"genes": [training_set, index], "score": 0.1 * index}
    for stage in ("search", "evaluation")
    for training_set in range(20)
    for index in range(3)
}
DAMAGE_MESSAGE = r"checkpoint\.sqlite is damaged.*`overwrite=True`"


@pytest.fixture
def checkpoint_path(tmp_path):
    with closing(Checkpoint(tmp_path)) as checkpoint:
        checkpoint.save_metadata("device", "cpu")
        checkpoint.save(RECORDS.items())
    return tmp_path / CHECKPOINT_FILE_NAME


def execute_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_records_are_loaded_by_training_set(checkpoint_path):
    with closing(Checkpoint(checkpoint_path.parent)) as checkpoint:
        assert checkpoint.count_tasks() == len(RECORDS)
        expected = {key: value for key, value in RECORDS.items() if key.training_set in (3, 4)}
        assert checkpoint.load(range(3, 5)) == expected
        assert checkpoint.load_metadata("device") == "cpu"
        assert checkpoint.load_metadata("writing") is None


def test_keys_accept_numpy_integers(tmp_path):
    with closing(Checkpoint(tmp_path)) as checkpoint:
        checkpoint.save([(TaskKey("search", np.int64(1), np.int32(2)), None)])
        assert checkpoint.load(range(2)) == {("search", 1, 2): None}


def test_failed_save_stores_no_record(tmp_path):
    with closing(Checkpoint(tmp_path)) as checkpoint:
        with pytest.raises(OverflowError):
            checkpoint.save([(TaskKey("search", 0, 0), 1), (TaskKey("search", 0, 2**64), 1)])
        assert checkpoint.count_tasks() == 0


def test_open_checkpoint_is_locked_and_never_discarded(checkpoint_path):
    with closing(Checkpoint(checkpoint_path.parent)), pytest.raises(CheckpointLockedError):
        Checkpoint(checkpoint_path.parent, discard_unreadable=True)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("UPDATE tasks SET value = NULL WHERE rowid = 7", DAMAGE_MESSAGE),
        ("UPDATE tasks SET value = 'null' WHERE rowid = 7", DAMAGE_MESSAGE),
        ("UPDATE tasks SET value = replace(value, '0.2', '0.3')", DAMAGE_MESSAGE),
        ("UPDATE tasks SET value = CAST(x'ff' AS TEXT) WHERE rowid = 7", DAMAGE_MESSAGE),
        ("UPDATE tasks SET training_set = 99 WHERE rowid = 7", DAMAGE_MESSAGE),
        ("UPDATE tasks SET checksum = NULL WHERE rowid = 7", DAMAGE_MESSAGE),
        ("UPDATE metadata SET value = '\"cuda\"'", DAMAGE_MESSAGE),
        ("DROP TABLE tasks", DAMAGE_MESSAGE),
        ("PRAGMA user_version = 0", r"checkpoint\.sqlite has schema version 0.*`overwrite=True`"),
        ("PRAGMA user_version = 99", r"checkpoint\.sqlite has schema version 99"),
    ],
)
def test_edited_checkpoint_is_rejected_unless_discarded(checkpoint_path, script, message):
    execute_sql(checkpoint_path, script)
    content = checkpoint_path.read_bytes()
    with pytest.raises(UnreadableCheckpointError, match=message):
        Checkpoint(checkpoint_path.parent)
    assert checkpoint_path.read_bytes() == content
    with closing(Checkpoint(checkpoint_path.parent, discard_unreadable=True)) as checkpoint:
        assert checkpoint.count_tasks() == 0


@pytest.mark.parametrize("length", [1, 50, 100, 4096, 10_000, -4096, -1])
def test_truncated_checkpoint_is_rejected(checkpoint_path, length):
    content = checkpoint_path.read_bytes()[:length]
    checkpoint_path.write_bytes(content)
    with pytest.raises(UnreadableCheckpointError, match=r"checkpoint\.sqlite"):
        Checkpoint(checkpoint_path.parent)
    assert checkpoint_path.read_bytes() == content


def test_flipped_byte_is_detected_or_changes_no_record(checkpoint_path):
    original, detected_count = checkpoint_path.read_bytes(), 0
    header_offsets = range(120)
    for offset in [*header_offsets, *random.Random(0).sample(range(len(original)), 200)]:
        content = bytearray(original)
        content[offset] ^= 0xFF
        checkpoint_path.write_bytes(content)
        try:
            checkpoint = Checkpoint(checkpoint_path.parent)
        except UnreadableCheckpointError:
            detected_count += 1
            assert checkpoint_path.read_bytes() == content, offset
        else:
            with closing(checkpoint):
                assert checkpoint.load(range(20)) == RECORDS, offset
                assert checkpoint.load_metadata("device") == "cpu", offset
    assert detected_count > 50
