"""`Dataset.annotations`, as each format and the sample sheet supply it."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from tests.helpers.input_files import ARFF, GCT_1_3, GEO, LABELS, UNLABELLED

FRAME = pd.DataFrame(
    {
        "class": ["a", None, "b", "a"],
        "age": [61.5, 70, np.nan, 48],
        "site": ["north", "south", "NA", "1"],
        "A": [0.5, 1.5, 2.5, 3.5],
    },
    pd.Index(["s1", "s2", "s3", "s4"], name="sample"),
)


def assert_annotations_equal(dataset, expected):
    assert list(dataset.annotations) == list(expected)
    for name, values in expected.items():
        dtype = object if any(isinstance(value, str) for value in values) else np.float64
        expected_array = np.array(values, dtype)
        np.testing.assert_array_equal(dataset.annotations[name], expected_array, strict=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", FRAME.to_csv()),
        ("a.csv", FRAME.to_csv(sep=";", decimal=",")),
        ("a.csv", FRAME.T.to_csv(index_label="gene")),
        ("a.parquet", FRAME.to_parquet()),
    ],
    ids=["samples in rows", "decimal commas", "genes in rows", "Parquet"],
)
def test_table_annotations_are_typed_and_omit_unlabelled_samples(read_content, name, content):
    dataset = read_content(content, name)
    assert (dataset.samples, dataset.genes) == (["s1", "s3", "s4"], ["A"])
    expected = {"class": ["a", "b", "a"], "age": [61.5, np.nan, 48], "site": ["north", None, "1"]}
    assert_annotations_equal(dataset, expected)


def test_sheet_annotations_follow_sample_order_and_precede_file_annotations(read_content):
    sheet = "sample;age;dose\ns4;40;0,5\ns9;90;1\ns1;10;ND\ns2;20;2\n"
    options = {"sheet": sheet, "target": "dose", "missing": "ND", "keep_unlabelled": True}
    dataset = read_content(UNLABELLED + "age,1,2,3,4\n", **options)
    expected = {"age": [10, 20, np.nan, 40], "dose": [np.nan, 2, np.nan, 0.5]}
    assert_annotations_equal(dataset, expected | {"age__2": [1, 2, 3, 4]})


@pytest.mark.parametrize(
    "cells", [["007", "7"], ["9007199254740993", "9007199254740992"], ["1,234", "56"], ["5", ">89"]]
)
def test_numeric_ids_and_ambiguous_numbers_stay_text(read_content, cells):
    sheet = "sample\tclass\tcode\ns1\ta\t{}\ns2\tb\t{}\n".format(*cells)
    assert read_content(UNLABELLED, sheet=sheet).annotations["code"].tolist() == cells


def test_ignored_columns_are_not_annotations(read_content):
    assert list(read_content(FRAME.to_csv(), ignore="age").annotations) == ["class", "site"]


def test_geo_characteristics_are_typed(read_content):
    expected = {"title": ["a", "b", "c", '6"'], "tissue": LABELS, "age": [50, 50, 60, np.nan]}
    assert_annotations_equal(read_content(GEO.replace('"6""', '6"'), target="tissue"), expected)


def test_gct_missing_code_is_nan(read_content):
    dataset = read_content(GCT_1_3, "a.gct", target="tissue")
    assert_annotations_equal(dataset, {"dose": [1, 1, 2, np.nan], "tissue": LABELS})


def test_arff_nominal_attribute_is_text(read_content):
    dataset = read_content(ARFF.replace("tumör", "1").replace("normal", "0"), "a.arff")
    assert_annotations_equal(dataset, {"tissue": ["1", "0", "1", "0"]})


def test_matlab_vectors_keep_their_types(read_content):
    variables = {"y": [1, 2, 1], "age": [5.5, np.nan, 7], "ward": np.array(["1", "1", "1"])}
    savemat(content := io.BytesIO(), {"X": np.ones((3, 2)), **variables})
    assert_annotations_equal(read_content(content.getvalue(), "a.mat"), variables)
