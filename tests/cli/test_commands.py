import csv
import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from gpusel.cli import app
from gpusel.config.settings import Settings
from gpusel.readers import EXAMPLE
from tests.helpers.requirements import get_skip_reason
from tests.helpers.synthetic import make_classification

FAST_OPTIONS = ("--generations", "3", "--outer-repeats", "1", "--device", "cpu")


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke_command(*arguments, exit_code=0):
    invocation = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert invocation.exit_code == exit_code, invocation.output
    return invocation


def read_result(output_directory):
    return json.loads(Path(output_directory, "result.json").read_text())


def test_run_writes_its_files_and_score_reproduces_its_search_score():
    arguments = (
        "--method",
        "gpso",
        "--outer-folds",
        "0",
        "--runs",
        "3",
        "--seed",
        "5",
        "--C",
        "0.5",
    )
    invocation = invoke_command("run", "example", *arguments, *FAST_OPTIONS)
    result = read_result("gpusel-runs/example")
    assert f"Search score  {result['search_score']:.1%}" in invocation.stdout
    assert "not an estimate" in invocation.stdout
    assert "100%" in invocation.stderr
    assert (result["format_version"], result["estimate"], result["p_value"]) == (1, None, None)
    assert result["data"]["sha256"] == hashlib.sha256(EXAMPLE.read_bytes()).hexdigest()
    assert Settings.from_options(**result["settings"]) == Settings.from_options(
        method="gpso",
        outer_folds=0,
        runs=3,
        seed=5,
        C=0.5,
        generations=3,
        outer_repeats=1,
        device="cpu",
    )
    assert pd.read_csv("gpusel-runs/example/genes.csv")["gene"].tolist() == result["genes"]

    arguments = (
        "score",
        "example",
        "--panel",
        ",".join(result["genes"]),
        "--seed",
        "5",
        "--C",
        "0.5",
    )
    arguments += ("--method", "gpso")
    assert (
        json.loads(invoke_command(*arguments, "--json").stdout)["accuracy"]
        == result["search_score"]
    )
    assert "search score" in invoke_command(*arguments).stdout


def test_finished_run_is_replaced_only_with_overwrite():
    for _ in range(2):
        invoke_command("run", "example", *FAST_OPTIONS)
    assert sorted(path.name for path in Path("gpusel-runs").iterdir()) == ["example", "example-2"]
    arguments = ("run", "example", "--out", "gpusel-runs/example", "--seed", "1", *FAST_OPTIONS)
    assert "--overwrite" in invoke_command(*arguments, exit_code=2).stderr
    assert read_result("gpusel-runs/example")["settings"]["seed"] == 0
    invoke_command(*arguments, "--overwrite")
    assert read_result("gpusel-runs/example")["settings"]["seed"] == 1


def test_names_are_escaped_in_the_terminal_and_csv():
    names = ["=1+1", "[bold]x", "\x1b[2Jred", "a,b"]
    X, y = make_classification(gene_count=4)
    pd.DataFrame(X, columns=names).assign(label=y).to_csv("data.csv")
    output = invoke_command(
        "run", "data.csv", "--include", '"a,b"', "--n-genes", "4", "--out", "o", *FAST_OPTIONS
    )
    assert "=1+1, [bold]x, \\x1b[2Jred, a,b" in output.stdout
    assert read_result("o")["genes"] == names
    with Path("o/genes.csv").open(newline="") as table:
        assert [row["gene"] for row in csv.DictReader(table)] == ["'=1+1", *names[1:]]


def test_notices_go_to_standard_error():
    X, y = make_classification((6, 9), gene_count=5)
    pd.DataFrame(X).assign(flat=1, label=y).to_csv("data.csv")
    invocation = invoke_command("run", "data.csv", "--folds", "10", *FAST_OPTIONS)
    assert "Note: Dropped 1 constant or empty gene: 'flat'." in invocation.stderr
    assert "Note: Class '0' has 6 samples, so 6 folds" in invocation.stderr
    assert "Note" not in invocation.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "absent.csv"), "Cannot read absent.csv: No such file"),
        (("run", "unlabelled.csv"), "unlabelled.csv has no labels"),
        (("run", "example", "--outer-folds", "1"), "--outer-folds must be at least 2"),
        (("run", "example", "--gamma", "big"), "--gamma must be"),
        (("run", "example", "--out", "unlabelled.csv/x"), "Cannot write to"),
        (("score", "example", "--panel", "TP53"), "no gene named 'TP53'"),
        (("score", "example", "--panel", ","), "names no gene"),
    ],
)
def test_invalid_input_exits_with_status_2_and_writes_nothing(arguments, message):
    Path("unlabelled.csv").write_text("sample,A,B\ns,1,2\nt,3,4\n")
    assert message in invoke_command(*arguments, exit_code=2).stderr
    assert not list(Path().glob("gpusel-runs/*"))


def test_without_a_gpu_only_auto_falls_back():
    if not get_skip_reason("gpu"):
        pytest.skip("needs a machine without a GPU")
    error_message = invoke_command("run", "example", "--device", "cuda", exit_code=2).stderr
    assert "CUDA cannot be used" in error_message
    assert "pip install" in error_message
    assert (
        "Device        cpu"
        in invoke_command("run", "example", "--generations", "1", "--outer-folds", "0").stdout
    )
    assert "auto     chooses cpu" in invoke_command("info").stdout


def test_bench_compares_with_libsvm():
    rows = invoke_command("bench", "--seconds", "0", "--device", "cpu").stdout.splitlines()[3:]
    assert [row.split()[0] for row in rows] == ["4", "12", "30", "1,525"]
    assert all(float(row.split()[4].rstrip("%")) > 98 for row in rows)


def test_default_run_prints_the_verdict_first_and_score_reproduces_its_margin_loss():
    lines = invoke_command("run", "example").stdout.splitlines()
    result = read_result("gpusel-runs/example")
    assert lines[0].startswith("Better than chance: held-out balanced accuracy is")
    assert {"accuracy", "balanced_accuracy", "interval"} <= result["estimate"].keys()
    assert len(pd.read_csv("gpusel-runs/example/predictions.csv")) == 4 * 38
    scores = invoke_command(
        "score", "example", "--panel", ",".join(result["genes"]), "--json"
    ).stdout
    assert json.loads(scores)["margin_loss"] == result["runs"][0]["search_scores"]["margin_loss"]


def test_predict_classifies_every_sample_and_scores_labelled_files():
    X, y = make_classification((30, 30), gene_count=30, signal=1.5)
    table = pd.DataFrame(X).add_prefix("g").assign(label=[["=a", "b"][label] for label in y])
    table[:40].to_csv("train.csv")
    table[40:].to_csv("test.csv")
    table[40:].assign(label=["b"] + [""] * 19).iloc[:, ::-1].to_csv("new.csv")
    output = invoke_command(
        "run", "train.csv", "--test", "test.csv", "--out", "o", *FAST_OPTIONS
    ).stdout
    assert "Test cohort   20 samples: balanced accuracy 100.0%" in output
    assert (
        "balanced accuracy 100.0%"
        in invoke_command("predict", "o", "test.csv", "--out", "t.csv").stdout
    )
    assert invoke_command("predict", "o", "new.csv").stdout == Path("t.csv").read_text()
    assert pd.read_csv("t.csv")["predicted"].tolist() == [["'=a", "b"][label] for label in y[40:]]
    assert (
        "--overwrite"
        in invoke_command("predict", "o", "new.csv", "--out", "test.csv", exit_code=2).stderr
    )
    assert "Cannot read" in invoke_command("predict", "absent", "new.csv", exit_code=2).stderr
