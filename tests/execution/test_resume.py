import json
import os
import signal
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import gpusel
from gpusel import InputError, Notice
from gpusel.execution.checkpoint import CHECKPOINT_FILE_NAME, Checkpoint
from gpusel.output_directory import RESULT_FILE_NAMES
from tests.helpers.resumption import (
    DATASET,
    STUDY_OPTIONS,
    assert_matches_uninterrupted_study,
    get_reproducible_fields,
    interrupt_study,
    resume_study,
    run_study,
)
from tests.helpers.subprocesses import run_python

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def saved_keys(monkeypatch):
    """The keys passed to `Checkpoint.save`, in order."""
    keys, save = [], Checkpoint.save

    def save_and_record(checkpoint, records):
        records = list(records)
        keys.extend(key for key, _ in records)
        save(checkpoint, records)

    monkeypatch.setattr(Checkpoint, "save", save_and_record)
    return keys


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def execute_sql(directory, script):
    with closing(sqlite3.connect(directory / CHECKPOINT_FILE_NAME)) as connection:
        connection.executescript(script)


def test_resumed_run_computes_only_the_missing_tasks(tmp_path, saved_keys):
    task_count = interrupt_study(out=tmp_path, jobs=1)
    result = resume_study(out=tmp_path, jobs=2, max_memory=64, worker_timeout=5)
    assert_matches_uninterrupted_study(result)
    assert task_count < len(saved_keys) == len(set(saved_keys))
    assert list_file_names(tmp_path) == sorted(RESULT_FILE_NAMES)


def test_run_interrupted_by_its_progress_callback_resumes(tmp_path, saved_keys):
    def interrupt(completed_count, total_count):
        if saved_keys and completed_count > 0.5 * total_count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(out=tmp_path, progress=interrupt)
    assert_matches_uninterrupted_study(resume_study(out=tmp_path))


def test_changed_data_or_settings_are_rejected_unless_overwriting(tmp_path):
    interrupt_study(out=tmp_path, seed=1)
    with pytest.raises(InputError, match=r"differs from this one: seed was 1, and is now 0\."):
        run_study(out=tmp_path)
    with pytest.raises(InputError, match="checksum was"):
        gpusel.run(DATASET.X + 1, DATASET.y, out=tmp_path, seed=1, **STUDY_OPTIONS)
    assert_matches_uninterrupted_study(run_study(out=tmp_path, overwrite=True))


@pytest.mark.filterwarnings("ignore:.*another unfinished run")
def test_run_without_out_finds_its_unfinished_directory(tmp_path):
    interrupt_study(under=tmp_path, seed=1)
    with pytest.warns(Notice, match="contains another unfinished run"):
        interrupt_study(under=tmp_path, seed=2)
    assert resume_study(under=tmp_path, seed=2).folder.name == "run-2"
    assert list_file_names(tmp_path / "run") == [CHECKPOINT_FILE_NAME]


def test_second_process_cannot_use_the_same_directory(tmp_path):
    errors = []

    def start_second_run(*_):
        if not errors:
            arguments = "-m", "gpusel", "run", "example", "--out", tmp_path, "--overwrite"
            errors.append(run_python(*arguments, expected_status=2).stderr)

    result = run_study(out=tmp_path, progress=start_second_run)
    assert "Another run is using" in errors[0]
    assert gpusel.Result.load(tmp_path) == result


def test_user_files_and_inputs_are_not_replaced(tmp_path):
    interrupt_study(out=tmp_path)
    pd.DataFrame(DATASET.X).add_prefix("g").assign(label=DATASET.y).to_csv(tmp_path / "genes.csv")
    with pytest.raises(InputError, match=r"already contains genes\.csv"):
        run_study(out=tmp_path)
    with pytest.raises(InputError, match="is an input"):
        gpusel.run(tmp_path / "genes.csv", out=tmp_path, overwrite=True)
    assert (tmp_path / CHECKPOINT_FILE_NAME).exists()


@pytest.mark.parametrize(
    ("option", "script", "message"),
    [
        ("out", "UPDATE tasks SET value = 'null'", "is damaged"),
        ("out", "DELETE FROM metadata WHERE name = 'identity'", "is damaged"),
        ("under", "DELETE FROM metadata WHERE name = 'device'", "is damaged"),
        ("under", "PRAGMA user_version = 0", "has schema version 0"),
    ],
)
def test_unreadable_checkpoint_is_kept_unless_overwriting(tmp_path, option, script, message):
    directory = tmp_path / "run"
    options = {option: directory if option == "out" else tmp_path, "permutations": 0}
    interrupt_study(**options)
    execute_sql(directory, script)
    content = (directory / CHECKPOINT_FILE_NAME).read_bytes()
    with pytest.raises(InputError, match=rf"checkpoint\.sqlite {message}.*`overwrite=True`"):
        run_study(**options)
    assert (directory / CHECKPOINT_FILE_NAME).read_bytes() == content
    run_study(overwrite=True, **options)
    assert list_file_names(directory) == sorted(RESULT_FILE_NAMES)


def test_failed_final_write_leaves_no_partial_file(tmp_path, monkeypatch, saved_keys):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(InputError, match="No space left"):
            run_study(out=tmp_path)
    assert list_file_names(tmp_path) == [CHECKPOINT_FILE_NAME]
    saved_keys.clear()
    assert_matches_uninterrupted_study(resume_study(out=tmp_path))
    assert not saved_keys


COMMAND_OPTIONS = STUDY_OPTIONS | {"permutations": 49, "jobs": 1}
COMMAND_WITH_FAULT = """
import os, resource, signal, sys
from gpusel.cli import main
from gpusel.execution.checkpoint import Checkpoint

fault, save, save_count = sys.argv.pop(1), Checkpoint.save, 0

def save_with_fault(checkpoint, records):
    global save_count
    save_count += 1
    if save_count == 2 and fault == "full-disk":
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    elif save_count == 2 and fault == "SIGINT":
        os.kill(os.getpid(), signal.SIGINT)
    elif save_count == 2:  # the process dies inside the transaction
        checkpoint._connection.set_trace_callback(
            lambda sql: sql == "COMMIT" and os.kill(os.getpid(), getattr(signal, fault))
        )
    save(checkpoint, records)

Checkpoint.save = save_with_fault
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
main()
"""


@requires_posix
def test_command_resumes_after_signals_and_a_full_disk(tmp_path):
    arguments = ["run", "example", "--out", tmp_path]
    arguments += [f"--{name.replace('_', '-')}={value}" for name, value in COMMAND_OPTIONS.items()]
    faults = {"SIGKILL": -signal.SIGKILL, "SIGINT": 130, "SIGTERM": -signal.SIGTERM, "full-disk": 2}
    for fault, status in faults.items():
        process = run_python("-c", COMMAND_WITH_FAULT, fault, *arguments, expected_status=status)
        assert all(name.startswith(CHECKPOINT_FILE_NAME) for name in list_file_names(tmp_path))
    assert "Free disk space" in process.stderr
    assert "Resuming from" in run_python("-m", "gpusel", *arguments).stderr
    document = json.loads((tmp_path / "result.json").read_text())
    expected = gpusel.run("example", **COMMAND_OPTIONS).to_dict()
    assert get_reproducible_fields(document) == get_reproducible_fields(expected)
