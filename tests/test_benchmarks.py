"""Runs the benchmarks on small inputs and checks their figures. Times come from a fake clock."""

import json
import shutil
import sys
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

import gpusel
from benchmarks import gpu_check
from benchmarks.accuracy import agreement, calibration, held_out, papers
from benchmarks.datasets import load_dataset
from benchmarks.gpu import buckets, scoring, studies
from benchmarks.performance import features, genetic_peer, methods, speed, study, throughput
from gpusel.benchmarking import comparison
from tests.helpers.markdown import parse_numbers, parse_tables
from tests.helpers.requirements import get_skip_reason


@pytest.fixture
def fake_clock(monkeypatch):
    """Each reading of the benchmarks' clock adds one second."""
    monkeypatch.setattr(comparison, "time", SimpleNamespace(perf_counter=count().__next__))


@pytest.fixture
def run_benchmark(fake_clock, monkeypatch, capsys):
    """Runs a module's `main` and returns its output."""

    def run_main(module, *arguments):
        monkeypatch.setattr(sys, "argv", ["", *map(str, arguments)])
        module.main()
        return capsys.readouterr().out

    return run_main


@pytest.fixture
def two_outer_folds(monkeypatch):
    monkeypatch.setattr(gpusel, "run", partial(gpusel.run, outer_folds=2, outer_repeats=1))


def test_throughput_reports_rates_on_both_devices(emulated_gpu, run_benchmark):
    output = run_benchmark(throughput, "25x64", "--batch", 4, "--runs", 0)
    _, *records = map(json.loads, output.splitlines())
    cases = [(record["genes"], record["device"], record["mask_location"]) for record in records]
    locations = ("cpu", "host"), ("cuda", "host"), ("cuda", "gpu")
    assert cases == [(size, *location) for size in (4, 12, 30, 32) for location in locations]
    assert [record["per_second"] for record in records] == [4] * 3 + [1] * 9
    assert {record["agreement"] for record in records} == {1}


def test_speed_reports_ratios_to_peers(run_benchmark, monkeypatch):
    monkeypatch.setattr(speed, "PEER_CALL_COUNT", 2)
    monkeypatch.setattr(speed, "BATCH_RUN_COUNT", 5)
    output = run_benchmark(speed, "25x80", "--seconds", 0, "--genes", 4, 30)
    (scoring_row, mean_row), (search_row,) = parse_tables(output)
    assert scoring_row["Data"] == "25x80 (25 x 80)"
    assert scoring_row["4 genes"] == scoring_row["30 genes"] == "1.0x (1,000,000 µs)"
    assert scoring_row["Label agreement"] == "100.00%"
    assert mean_row["30 genes"] == "1.0x"
    assert search_row["Relative cost"] == "2.0 calls"
    # One second for each of n launches, in a search of 2 n + 1 seconds.
    assert search_row["In solvers"] == "50%"


def test_methods_reports_ratios_to_peers(run_benchmark):
    output = run_benchmark(methods, "50x60", "--subsets", 20, "--runs", 5, "--pool", 10)
    (elm_row,), (search_row,) = parse_tables(output)
    assert elm_row["3"] == elm_row["50"] == "10x (50,000.0 µs), 100.000%"  # 20 subsets against 2
    assert search_row["5 runs of sc-ipso"] == "1.00 s, or 2 calls"
    assert search_row["All pairs, SVM"] == "45 per second, 100% of the scorer's"


def test_study_reports_cost_in_peer_calls(run_benchmark, two_outer_folds, monkeypatch):
    monkeypatch.setattr(study, "PEER_CALL_COUNT", 3)
    ((row,),) = parse_tables(run_benchmark(study, "30x40", "--permutations", 1))
    assert list(row.values()) == ["1", "1.00", "3"]


def test_genetic_peer_evaluates_selected_genes_on_held_out_rows():
    y = np.arange(40) % 2
    data = gpusel.Dataset(np.column_stack([np.arange(40) // 2 % 2, 5 * y + np.arange(40) / 40]), y)
    select_genes = partial(genetic_peer.select_with_gpusel, generation_count=2, method="gpso")
    assert genetic_peer.measure_selector(data, select_genes, 1)[1:] == ("1", "100.0%")
    assert parse_numbers(genetic_peer.measure_selector(data, lambda *_: [0], 5)[2])[0] <= 60


@pytest.mark.filterwarnings("ignore::gpusel.Notice")
def test_features_scale_peer_times_by_work_ratio(fake_clock, two_outer_folds):
    cases = {
        (case.feature, case.shape): case for case in features.build_cases("30x40", "50x60", [])
    }
    assert len(cases) == 42
    scoring_case = cases["`SubsetScorer`, 4,000 subsets: svm, mcc", "50x60"]
    np.testing.assert_allclose(scoring_case.run_gpusel()[:2], scoring_case.run_peer())
    assert scoring_case.work_ratio == 4000 / 2

    search_case = cases["`run`, search only: exhaustive, svm", "50x60"]
    assert search_case.work_ratio * len(search_case.run_peer()) == 60 * 59 / 2
    assert cases["`run`, one subset: z-score", "30x40"].run_gpusel().panel.subsets_scored == 1
    assert cases["`run`, default, on a DataFrame", "30x40"].run_gpusel().estimate["accuracy"] > 0.6

    row = features.measure_case(features.Case("feature", "shape", list, "peer", list, 123))
    assert (row[2], row[4]) == ("1", "120x")


def test_papers_reproduces_leukemia_figures(
    paper_data, tmp_path, run_benchmark, two_outer_folds, monkeypatch
):
    monkeypatch.setattr(papers, "ALBA_RUN_COUNT", 2)
    for name in ("leukemia.csv.xz", "leukemia.split.csv"):
        shutil.copy(paper_data / name, tmp_path)
    output = run_benchmark(papers, tmp_path, "--runs", 10, "--seeds", 1)
    alba_rows, panel_rows, (frequency_row,), (score_row,) = parse_tables(output)
    assert "Missing: brain, breast, colon, lung_gordon, lymphoma, prostate, srbct\n" in output
    assert [row["Method"] for row in alba_rows] == ["gpso", "ga"]
    for row in alba_rows:
        best, mean, estimate = (parse_numbers(row[key])[0] for key in ("Best", "Mean", "Held out"))
        assert 55 < estimate < 95 < mean <= best <= 100
    assert len(panel_rows) == 3
    assert all(float(row["SVM"]) > 98 and float(row["ELM on test"]) > 85 for row in panel_rows)
    assert frequency_row["Published genes in the IIC pool"] == "10"
    assert "**2354**" in frequency_row["Measured"]
    assert 80 < parse_numbers(score_row["Held out"])[0] < float(score_row["Mean"])
    assert float(score_row["SVM"]) == pytest.approx(97, abs=2)


def test_held_out_accuracy_is_high_for_every_selector(run_benchmark, monkeypatch):
    for name, value in {"PANEL_SIZES": (2,), "POOL_SIZE": 5, "REPEAT_COUNT": 1}.items():
        monkeypatch.setattr(held_out, name, value)
    (rows,) = parse_tables(run_benchmark(held_out, "example"))
    scores = {row["Selector, genes"]: float(row["example"]) for row in rows}
    peer_names = [f"{name}, 2" for name in ("F-test", "mRMR", "SVM-RFE", "Lasso")]
    assert list(scores) == ["consensus, 2", "consensus, default", *peer_names, "All genes"]
    assert all(80 < score <= 100 for score in scores.values())
    assert all(row["Mean"] == row["example"] for row in rows)


def test_peer_rank_normal_scaling_is_fitted_on_training_rows():
    X = np.array([[1.0], [2], [4], [3], [99], [np.nan]])
    low, middle, high = norm.ppf([1 / 6, 1 / 2, 5 / 6])
    actual = held_out.scale_rank_normal(X, np.arange(3))[:, 0]
    np.testing.assert_allclose(actual, [low, middle, high, high / 2, high, middle], atol=1e-12)


def test_calibration_estimate_is_near_chance(run_benchmark, two_outer_folds):
    ((gpso_row, consensus_row),) = parse_tables(
        run_benchmark(calibration, "30x40", "--shuffles", 1)
    )
    assert (gpso_row["Shuffles"], consensus_row["Shuffles"]) == ("10", "1")
    figures = {key: parse_numbers(cell)[0] for key, cell in gpso_row.items()}
    assert figures["Estimate"] == pytest.approx(50, abs=8)
    assert figures["Search score"] > 70
    assert figures["Interval coverage"] >= 90
    assert figures["False positives"] <= 10


def test_agreement_counts_labels_by_group(run_benchmark, monkeypatch):
    monkeypatch.setattr(agreement, "SUBSET_SIZES", (4,))
    monkeypatch.setattr(agreement, "C_VALUES", (1.0,))
    (rows,) = parse_tables(run_benchmark(agreement, "30x40", "--subsets", 1, "--jobs", 1))
    assert [(row["Cases"], row["Labels"]) for row in rows[:4]] == [
        ("All", "100"),
        ("30x40", "60"),
        ("30x40, balanced", "40"),
        ("linear, C = 1", "50"),
    ]
    assert {row["Agreement without near-ties"] for row in rows} == {"100.000%"}


def test_gpu_check_fails_without_gpu(tmp_path, monkeypatch):
    if not get_skip_reason("gpu"):
        pytest.skip("needs a machine without a GPU")
    monkeypatch.setattr(sys, "argv", ["", "--out", str(tmp_path / "check.json")])
    monkeypatch.setattr(gpu_check, "list_missing_requirements", list)
    with pytest.raises(SystemExit, match="True"):
        gpu_check.main()
    step = json.loads((tmp_path / "check.json").read_text())["device"]
    assert step["outcome"] == "failed"
    assert "CUDA cannot be used" in step["log"][-1]


def test_gpu_check_names_missing_requirements(monkeypatch):
    monkeypatch.setattr(sys, "argv", [""])
    monkeypatch.setattr(gpu_check, "REQUIRED_MODULES", ("numpy", "absent_module"))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SystemExit, match="needs absent_module, compute-sanitizer"):
        gpu_check.main()


def test_gpu_scoring_measures_both_devices(emulated_gpu, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_MASK_BYTES", 200)
    (row,) = scoring.measure_case(load_dataset("40x50"), "svm", (4,), seconds=0)
    assert row["agreement"] >= 0.999
    assert min(row[key] for key in ("cuda", "cpu", "host_masks", "gpu_masks")) > 0


def test_gpu_study_scores_agree_across_devices(emulated_gpu):
    row = studies.measure_study("all_pairs", load_dataset("40x6"), is_timed=True)
    assert row["cuda_mean_search_score"] == row["cpu_mean_search_score"] > 0.5


def test_bucket_variants_give_equal_scores(emulated_gpu):
    (case,) = buckets.parse_cases("primal:40:4")
    rows = [buckets.build_scorer(case, bucket)[1] for bucket in buckets.list_variants(case)]
    assert [row["team"] for row in rows if not row["is_in_table"]] == [4, 8]
    assert len({row["mean_score"] for row in rows}) == 1


@pytest.mark.parametrize(
    ("statement", "outcome"),
    [
        ("print_row({'agreement': 1})", "passed"),
        ("print_row({'agreement': 0.99})", "failed"),
        ("1 / 0", "failed"),
    ],
)
def test_failed_row_fails_step_and_keeps_later_rows(statement, outcome):
    script = f"from benchmarks.gpu.rows import *\nwith report_errors(0): {statement}\n"
    step = gpu_check.run_step([sys.executable, "-c", script + "print_row({'batch': 16})"], 60)
    assert (step["outcome"], step["rows"][1]) == (outcome, {"batch": 16})


def test_timed_out_step_keeps_its_rows():
    script = "import time; print('{\"batch\": 16}'); time.sleep(600)"
    step = gpu_check.run_step([sys.executable, "-c", script], 3)
    assert (step["outcome"], step["rows"]) == ("timed out", [{"batch": 16}])
