"""Runs in format 1 load, report and predict as they did in the release that wrote them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gpusel
from gpusel import Result
from gpusel.config.settings import SETTING_FIELDS, Settings
from gpusel.report.page import render_html
from gpusel.report.tables import format_csv
from gpusel.results.settings_schema import SettingsSchema
from gpusel.selection.json_files import format_json
from tests.helpers.stored_runs import (
    STORED_DIRECTORY,
    STORED_RUNS,
    get_directory_name,
    read_document,
)


def select_runs_with(file_name):
    directories = [directory for directory in STORED_RUNS if (directory / file_name).exists()]
    return pytest.mark.parametrize("directory", directories, ids=get_directory_name)


@select_runs_with("result.json")
def test_loading_and_saving_reproduces_both_files(directory):
    result = Result.load(directory)
    assert format_json(result.to_dict()) == (directory / "result.json").read_text()
    assert format_json(result.predictor.to_dict()) == (directory / "panel.json").read_text()
    assert type(result.data) is type(result.settings) is dict


@select_runs_with("result.json")
def test_stored_settings_round_trip(directory):
    stored = read_document(directory / "result.json")["settings"]
    if stored["classifier"] not in ("svm", "elm"):  # an estimator is stored only as its repr
        stored["classifier"] = "svm"
    assert format_json(Settings.from_options(**stored).to_json_dict()) == format_json(stored)


def test_settings_schema_declares_every_setting():
    assert SettingsSchema.model_fields.keys() == SETTING_FIELDS.keys()


@select_runs_with("genes.csv")
def test_tables_match_the_stored_csv_files(directory):
    result = Result.load(directory)
    for name, table in ("genes.csv", result.gene_table), ("predictions.csv", result.predictions):
        assert format_csv(table).splitlines() == (directory / name).read_text().splitlines()


@select_runs_with("new.csv")
def test_predictions_match_the_stored_predictions(directory):
    table = pd.read_csv(directory / "new.csv", index_col="sample")
    gene_count = table.columns.get_loc("predicted")
    actual = gpusel.predict(directory, table.iloc[:, :gene_count]).drop(columns="sample")
    expected = table.iloc[:, gene_count:].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "figure_count", "method_text"),
    [
        ("format-1", 8, "gave p = 0.33"),
        ("format-1-rbf-multiclass", 7, "RBF kernel, gamma = scale"),
        ("format-1-elm-sizes", 8, "3 sigmoid units"),
        ("format-1-counts", 1, "counts per million"),
        ("format-1-estimator", 2, "GaussianNB()"),
    ],
)
def test_report_has_the_stored_verdict_and_figures(name, figure_count, method_text):
    html = render_html(Result.load(STORED_DIRECTORY / name))
    assert read_document(STORED_DIRECTORY / name / "result.json")["verdict"] in html
    assert html.count("<img") == figure_count
    assert method_text in html


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-1, 2**40]),
        np.array([0.1, 0.2], np.float32),
        np.array([1, 2.5], object),
        np.array([b"a", b"b"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        np.array(["\udcff", "遺伝子"]),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_class_labels_of_any_type_load(tmp_path, classes):
    predictor = replace(gpusel.Predictor.load(STORED_DIRECTORY / "format-1"), classes=classes)
    (tmp_path / "panel.json").write_text(format_json(predictor.to_dict()))
    expected = read_document(tmp_path / "panel.json")["classes"]
    assert gpusel.Predictor.load(tmp_path).classes.tolist() == expected
