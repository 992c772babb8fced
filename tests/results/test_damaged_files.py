"""A damaged result.json or panel.json is rejected with the names of the file and the field."""

import json
import math
import re
import shutil
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

import gpusel
from gpusel import InputError, Result
from gpusel.cli import app
from gpusel.results.result_schema import ResultFile
from gpusel.selection.panel_schema import PanelFile
from tests.helpers.stored_runs import (
    STORED_DIRECTORY,
    STORED_RUNS,
    get_directory_name,
    read_document,
)

SCHEMAS = {"result.json": ResultFile, "panel.json": PanelFile}
NULLABLE_FIELDS = re.compile(
    r"better_than_chance|p_value|test|pool|(estimate|test)\.auc|test\.balanced_accuracy"
    r"|data\.(source|sha256|groups|labels|grouping)|run_scores\.deviation"
    r"|curve\[\d+\]\.(n_genes|theta|held_out|deviation)"
    r"|settings\.(n_genes|max_genes|pool|hidden|class_weight|max_memory)"
    r"|background|numbering|model"
)
TEXT_OR_NUMBER_FIELDS = re.compile(r"classes\[\d+\]|settings\.gamma")
OPTIONAL_FIELDS = re.compile(
    r".*details\.\w+|(.*(votes|second_pool|gene_frequency)|pool|substitutes\.\w+)\.\w+"
    r"|samples\.values\.\w+"
)
FIXED_LENGTH_LISTS = re.compile(
    r"(scaling|scale|background|model|samples)\..*|.*(interval|confusion|decisions).*"
    r"|estimate\.(splits|by_variant)|.*\.(held_out|predicted|history\[\d+\])|curve\[\d+\]\.runs"
    r"|permutation_scores"
)

for_every_stored_run = pytest.mark.parametrize("directory", STORED_RUNS, ids=get_directory_name)
for_both_files = pytest.mark.parametrize("file_name", SCHEMAS)


def iterate_fields(container, parent_path=""):
    """Yields the path, container and key of every value in a document, at any depth."""
    is_list = isinstance(container, list)
    for key in range(len(container)) if is_list else list(container):
        path = f"{parent_path}[{key}]" if is_list else f"{parent_path}.{key}".lstrip(".")
        yield path, container, key
        if isinstance(container[key], list | dict):
            yield from iterate_fields(container[key], path)


@contextmanager
def replace_value(container, key, value):
    original_value, container[key] = container[key], value
    yield
    container[key] = original_value


@for_every_stored_run
@for_both_files
def test_every_field_rejects_values_of_the_wrong_type(directory, file_name):
    document = read_document(directory / file_name)
    for path, container, key in iterate_fields(document):
        invalid_values = [math.nan, -math.inf, [[[None]]]]
        if container[key] is not None:
            if not NULLABLE_FIELDS.fullmatch(path):
                invalid_values.append(None)
            if not TEXT_OR_NUMBER_FIELDS.fullmatch(path):
                invalid_values.append(1.5 if isinstance(container[key], str) else "1")
        for value in invalid_values:
            with replace_value(container, key, value):
                violation = SCHEMAS[file_name].find_violation(document)
            assert violation, (path, value)
            assert path in violation


@for_every_stored_run
@for_both_files
def test_every_required_key_must_be_present(directory, file_name):
    document = read_document(directory / file_name)
    for path, container, key in iterate_fields(document):
        if isinstance(container, dict) and not OPTIONAL_FIELDS.fullmatch(path):
            value = container.pop(key)
            violation = SCHEMAS[file_name].find_violation(document)
            container[key] = value
            assert violation, path
            assert violation == f"{path}: missing" or path.removesuffix(f".{key}") in violation


@for_every_stored_run
@for_both_files
def test_every_array_must_have_a_consistent_length(directory, file_name):
    document = read_document(directory / file_name)
    for path, container, key in iterate_fields(document):
        values = container[key]
        if values and isinstance(values, list) and FIXED_LENGTH_LISTS.fullmatch(path):
            for resized_values in values[:-1], values + values[-1:]:
                with replace_value(container, key, resized_values):
                    violation = SCHEMAS[file_name].find_violation(document)
                assert violation, path
                assert re.match(r"\w+", path)[0] in violation


@pytest.fixture
def run_directory(tmp_path):
    return shutil.copytree(STORED_DIRECTORY / "format-1", tmp_path / "run")


def damage_field(file, field_path, value):
    document = read_document(file)
    fields = {path: (container, key) for path, container, key in iterate_fields(document)}
    container, key = fields[field_path]
    container[key] = value
    file.write_text(json.dumps(document))


def assert_rejected_by_every_reader(directory, file_name, message):
    new_samples = str(directory / "new.csv")
    readers, commands = [Result.load], [["report", str(directory)]]
    if file_name == "panel.json":
        readers.append(lambda directory: gpusel.predict(directory, new_samples))
        commands.append(["predict", str(directory), new_samples])
    pattern = f"{re.escape(str(directory / file_name))}.*{re.escape(message)}"
    for read in readers:
        with pytest.raises(InputError, match=pattern):
            read(directory)
    for arguments in commands:
        invocation = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (invocation.exit_code, invocation.stdout) == (2, "")
        assert re.search(pattern, invocation.stderr)


def test_null_weight_is_rejected_by_every_reader(run_directory):
    damage_field(run_directory / "panel.json", "model.weights[0][1]", None)
    message = "model.weights[0][1]: input should be a valid number, got null."
    assert_rejected_by_every_reader(run_directory, "panel.json", message)


def test_out_of_range_index_is_rejected_by_every_reader(run_directory):
    damage_field(run_directory / "result.json", "estimate.splits[1].held_out[0]", 14)
    message = "estimate.splits[1].held_out: expected sample indices below 14, got 14."
    assert_rejected_by_every_reader(run_directory, "result.json", message)


@for_both_files
def test_truncated_file_is_rejected_by_every_reader(run_directory, file_name):
    file = run_directory / file_name
    file.write_bytes(file.read_bytes()[:500])
    assert_rejected_by_every_reader(run_directory, file_name, "invalid JSON")


@pytest.mark.parametrize(
    ("file_name", "path", "value", "message"),
    [
        ("panel.json", "format_version", 2, "is from a newer gpusel"),
        ("panel.json", "format_version", 0, "format_version: "),
        ("panel.json", "genes", ["A"], "scaling.fill: expected length 1 (one per entry of genes)"),
        ("panel.json", "genes[1]", "A", "genes: 'A' occurs more than once"),
        ("panel.json", "classes", ["a", "b", "c"], "model.weights: expected length 3"),
        ("panel.json", "classes[0]", 1, "classes: expected only text or only numbers"),
        ("panel.json", "transform", "sqrt", "transform: input should be 'none', 'log' or"),
        ("panel.json", "transform", "log-cpm", "library_genes: expected a value with transform"),
        ("panel.json", "scaling_kind", "range", "scaling.knots: expected null with scaling_kind"),
        ("panel.json", "scaling.knots[0][0]", 9, "scaling.knots[0]: expected ascending values"),
        ("panel.json", "scaling.spread[0]", -1, "scaling.spread[0]: "),
        ("panel.json", "model.kind", "rbf", "model.basis: expected a value with model.kind"),
        ("panel.json", "model.bias[0]", True, "model.bias[0]: "),
        ("panel.json", "model.bias[0]", 10**400, "model.bias[0]: "),
        ("panel.json", "numbering", [2, 6], "numbering: expected [0 or 1"),
        ("panel.json", "genes[1]", "C", "different runs: their genes are 'A', 'B' and 'A', 'C'"),
        ("result.json", "runs[0].genes[1]", "C", "genes: expected the best panel of runs"),
        ("result.json", "estimate.accuracy", 93, "estimate.accuracy: "),
        ("result.json", "estimate.splits[0].held_out[0]", -1, "splits[0].held_out[0]: "),
        ("result.json", "estimate.splits[0].predicted[0]", 2, "expected class indices below 2"),
        ("result.json", "samples.classes[0]", 2, "samples.classes: expected class indices"),
        ("result.json", "samples.classes[0]", 1, "samples.classes: expected the class sizes"),
        ("result.json", "settings.method", "lasso", "settings.method: "),
        ("result.json", "data.transform", "sqrt", "data.transform: "),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_value_is_reported_with_file_and_field(
    run_directory, file_name, path, value, message
):
    damage_field(run_directory / file_name, path, value)
    with pytest.raises(InputError, match=f"{file_name}.*{re.escape(message)}"):
        Result.load(run_directory)


@for_both_files
@pytest.mark.parametrize(
    "content", [b"", b"\xff\xfe\x00", b"[1]", b"{}", b"[" * 10**5], ids=lambda text: repr(text[:4])
)
def test_unrelated_file_is_rejected(run_directory, file_name, content):
    (run_directory / file_name).write_bytes(content)
    with pytest.raises(InputError, match=f"is not a run's {file_name}"):
        Result.load(run_directory)


def test_result_file_is_rejected_as_a_panel(run_directory):
    with pytest.raises(InputError, match=r"result\.json .* not a run's panel\.json: classes: miss"):
        gpusel.Predictor.load(run_directory / "result.json")


def test_unknown_keys_are_ignored(run_directory):
    expected = Result.load(run_directory)
    for file_name in SCHEMAS:
        document = read_document(run_directory / file_name) | {"added_later": [1]}
        (run_directory / file_name).write_text(json.dumps(document))
    assert Result.load(run_directory) == expected
