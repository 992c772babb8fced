"""`gpusel inspect` on published files, and the read options of every command."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gpusel.cli import app
from tests.helpers.input_files import (
    GENES_IN_ROWS,
    UNLABELLED,
)

FILES_DIRECTORY = Path(__file__).parents[3] / "shared" / "files"
SKIP_WITHOUT_FILES = pytest.mark.skip(
    reason="needs downloaded files, which are not part of this repository"
)
EXPECTED_SUMMARIES = (
    [pytest.param(entry, id=entry["file"]) for entry in json.loads(manifest.read_text())]
    if (manifest := FILES_DIRECTORY / "expected.json").is_file()
    else [pytest.param({}, marks=SKIP_WITHOUT_FILES)]
)


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("entry", EXPECTED_SUMMARIES)
def test_published_file_matches_expected_summary(entry):
    if entry["file"].endswith(".h5ad"):
        pytest.importorskip("anndata")
    options = ["--labels", FILES_DIRECTORY / entry["labels"]] if "labels" in entry else []
    options += ["--target", entry["target"]] if "target" in entry else []
    result = run_command("inspect", FILES_DIRECTORY / entry["file"], "--json", *options)
    assert result.exit_code == (2 if "refused" in entry else 0), result.stderr
    if "refused" in entry:
        assert "'treated1'" in result.stderr
        assert "'treated1fb'" in result.stderr
        return
    summary = json.loads(result.stdout)
    assert summary["first_value"] == pytest.approx(entry["first_value"])
    for key in entry.keys() & {"samples", "genes", "classes", "first_gene"}:
        assert summary[key] == entry[key]


def test_inspect_counts_samples_before_any_are_dropped(write_file):
    path = write_file("a.csv", GENES_IN_ROWS.replace("class,tumör", "class,") + "batch,1,1,2,2\n")
    assert run_command("inspect", path, "--missing", "300").stdout.splitlines() == [
        "Format       delimited text, with genes in rows",
        "Shape        4 samples x 3 genes",
        "First value  1.5, for gene 007 in sample s1",
        "Classes      class: normal (2), tumör (1)",
        "Unlabelled   1 sample, which a run excludes",
        "Missing      2 values (16.7%)",
        "Scale        -2 to 400, median 1.75; looks not logged",
        "Described    0 genes",
        "Excluded     'batch'",
    ]


def test_inspect_lists_the_candidates_for_labels(write_file):
    path = write_file("a.csv", UNLABELLED + "sex,F,F,M,M\ntissue,a,b,a,b\n")
    summary = json.loads(run_command("inspect", path, "--json").stdout)
    assert summary["classes"] is None
    assert summary["label_candidates"] == {"sex": {"F": 2, "M": 2}, "tissue": {"a": 2, "b": 2}}


def test_every_command_accepts_read_options(write_file, tmp_path):
    rows = [
        f"s{index};{'ab'[index % 2]};{index % 2},{index};{index % 3 or 'ND'}" for index in range(20)
    ]
    path = write_file("a.csv", "\n".join(["sample;class;A;B", *rows]))
    output_directory = tmp_path / "run"
    for command in (
        ["inspect", path],
        [
            "run",
            path,
            "--out",
            output_directory,
            "--outer-folds",
            0,
            "--generations",
            1,
            "--device",
            "cpu",
        ],
        ["predict", output_directory, path],
        ["score", path, "--panel", "A", "--device", "cpu"],
        ["bench", path, "--seconds", 0, "--device", "cpu"],
    ):
        message = " ".join(run_command(*command).stderr.split())
        assert "'ND' is not a plain number. Correct it, list it in --missing" in message
        assert run_command(*command, "--missing", "ND").exit_code == 0


def test_cls_labels_do_not_apply_to_test_cohort():
    result = run_command("run", "a.gct", "--labels", Path("a.cls"), "--test", "b.gct")
    assert "Pass --test-labels for b.gct" in result.stderr
