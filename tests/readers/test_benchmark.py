import os
import sys
from pathlib import Path

import pytest

from gpusel import read_dataset

REPOSITORY_ROOT = Path(__file__).parents[2]
reading = pytest.importorskip(
    "benchmarks.performance.reading", reason="needs Unix's resource module"
)


@pytest.mark.parametrize("genes_in", ["rows", "columns"])
def test_benchmark_file_has_the_requested_shape(tmp_path, genes_in):
    reading.write_csv(tmp_path / "a.csv", genes_in, sample_count=5, gene_count=9, digits=3)
    dataset = read_dataset(tmp_path / "a.csv")
    assert dataset.X.shape == (5, 9)
    assert dataset.y.tolist() == ["tumour", "normal", "tumour", "normal", "tumour"]


def test_benchmark_reports_both_orientations_relative_to_pandas(monkeypatch, capsys):
    monkeypatch.setenv("PYTHONPATH", f"{REPOSITORY_ROOT}{os.pathsep}{REPOSITORY_ROOT / 'kernels'}")
    monkeypatch.setattr(sys, "argv", ["", "--samples", "5", "--genes", "9", "--repeats", "1"])
    reading.main()
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    expected_rows = [["pandas", "rows"], ["gpusel", "rows"], ["gpusel", "columns"]]
    assert [row[:2] for row in rows] == expected_rows
    assert rows[0][3].endswith("(1.00x)")
