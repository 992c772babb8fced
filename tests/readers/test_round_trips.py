"""Writes random tables in each text format and reads them back, intact and corrupted."""

import csv
import gzip
import io
import re
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gpusel import InputError
from tests.helpers.input_files import (
    ARFF,
    GCT_1_3,
    GENES,
    GENES_IN_ROWS,
    GEO,
    LABELS,
    RES,
    SAMPLES,
    SAMPLES_IN_ROWS,
    VALUES,
)


class Case(NamedTuple):
    genes: list[str]
    samples: list[str]
    labels: list[str]
    values: list[list[float]]


EDGE_CASE_NAMES = [
    "007",
    "NA",
    "SEPT2",
    "1e5",
    "1.10",
    "a,b",
    "a;b",
    "a|b",
    "5'UTR",
    'a"b',
    "é",
    "=1+1",
]
REGULAR_NAMES = st.from_regex(r"[A-D][A-D0-9]{0,4}(-[1-9])?", fullmatch=True)
NAMES = st.sampled_from(EDGE_CASE_NAMES) | REGULAR_NAMES
NUMBERS = st.floats(-1e9, 1e9) | st.integers(0, 10**6).map(float) | st.just(np.nan)
ID_TEMPLATES = st.sampled_from(["{:03}", "p{}", "GSM{}", "x {}"])


@st.composite
def draw_case(draw):
    genes = draw(st.lists(NAMES, min_size=1, max_size=8, unique=True))
    numbers = draw(st.lists(st.integers(0, 999), min_size=2, max_size=8, unique=True))
    samples = [draw(ID_TEMPLATES).format(number) for number in numbers]
    classes = draw(st.sampled_from([["0", "1"], ["tumour", "non tumour"], ["ER+", "ER-"]]))
    labels = classes + [draw(st.sampled_from(classes)) for _ in samples[2:]]
    row = st.lists(NUMBERS, min_size=len(genes), max_size=len(genes))
    values = [draw(row) for _ in samples]
    assume(not np.isnan(values).all())  # a file without a number is rejected
    return Case(genes, samples, labels, values)


def format_cells(values, missing_token="", decimal_mark="."):
    return [
        missing_token if np.isnan(value) else repr(value).replace(".", decimal_mark)
        for value in values
    ]


def iter_gene_rows(case, *format_arguments):
    for gene, values in zip(case.genes, zip(*case.values, strict=True), strict=True):
        yield gene, format_cells(values, *format_arguments)


def iter_sample_rows(case):
    for sample, values, label in zip(case.samples, case.values, case.labels, strict=True):
        yield sample, format_cells(values, "?"), label


def format_rows(rows, separator="\t", **dialect):
    csv.writer(text := io.StringIO(), delimiter=separator, **dialect).writerows(rows)
    return text.getvalue()


def assert_matches_case(dataset, case):
    assert (dataset.genes, dataset.samples, dataset.y.tolist()) == case[:3]
    np.testing.assert_array_equal(dataset.X, case.values)


@settings(max_examples=150)
@given(
    case=draw_case(),
    genes_in_rows=st.booleans(),
    has_sheet=st.booleans(),
    punctuation=st.sampled_from([",.", "\t.", "\t,", ";,", ";."]),
    missing_token=st.sampled_from(["", "NA", "NaN", "#N/A"]),
    dialect=st.fixed_dictionaries(
        {
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
        }
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Table S1\n\n"]),
)
def test_delimited_round_trip(
    read_content,
    case,
    genes_in_rows,
    has_sheet,
    punctuation,
    missing_token,
    dialect,
    encoding,
    title,
):
    separator, decimal_mark = punctuation

    def encode_rows(rows):
        return (title + format_rows(rows, separator, **dialect)).encode(encoding)

    rows, sheet = [["gene" if genes_in_rows else "sample", *case.samples]], None
    if has_sheet:
        sheet_rows = list(zip(case.samples, case.labels, strict=True))
        sheet = encode_rows([("sample", "class"), *reversed(sheet_rows)])
    else:
        rows.append(["class", *case.labels])
    rows += [[gene, *cells] for gene, cells in iter_gene_rows(case, missing_token, decimal_mark)]
    content = encode_rows(rows if genes_in_rows else zip(*rows, strict=True))
    assert_matches_case(read_content(gzip.compress(content), "data.csv.gz", sheet), case)


def format_cls(case):
    names = sorted(set(case.labels))
    codes = " ".join(str(names.index(label)) for label in case.labels)
    return f"{len(case.labels)} 2 1\n# {' '.join(names)}\n{codes}\n"


def format_gct_1_2(case):
    rows = [["#1.2"], [len(case.genes), len(case.samples)], ["Name", "Description", *case.samples]]
    rows += [[gene, "na", *cells] for gene, cells in iter_gene_rows(case)]
    return {"a.gct": format_rows(rows), "a.cls": format_cls(case)}


def format_gct_1_3(case):
    rows = [["#1.3"], [len(case.genes), len(case.samples), 1, 1], ["id", "entrez", *case.samples]]
    rows += [["class", "na", *case.labels]]
    rows += [[gene, 7157, *cells] for gene, cells in iter_gene_rows(case, "NaN")]
    return {"a.gct": format_rows(rows)}


def format_res(case):
    def interleave_calls(cells, call):
        return [item for cell in cells for item in (cell, call)]

    rows = [
        ["Description", "Accession", *interleave_calls(case.samples, "")],
        [],
        [len(case.genes)],
    ]
    rows += [["text", gene, *interleave_calls(cells, "P")] for gene, cells in iter_gene_rows(case)]
    return {"a.res": format_rows(rows), "a.cls": format_cls(case)}


def format_geo(case):
    rows = [["!Sample_characteristics_ch1", *(f"class: {label}" for label in case.labels)]]
    rows += [["!series_matrix_table_begin"], ["ID_REF", *case.samples]]
    rows += [[gene, *cells] for gene, cells in iter_gene_rows(case, "null")]
    return {"a.txt": "\n".join(map("\t".join, [*rows, ["!series_matrix_table_end"]]))}


def format_arff(case):
    def quote_text(text):
        return "'" + text.replace("'", "\\'") + "'"

    lines = ["@relation r", "@attribute id string"]
    lines += [f"@attribute {quote_text(gene)} real" for gene in case.genes]
    lines += [f"@attribute y {{{','.join(map(quote_text, case.labels[:2]))}}}", "@data"]
    for sample, cells, label in iter_sample_rows(case):
        lines.append(",".join([quote_text(sample), *cells, quote_text(label)]))
    return {"a.arff": "\n".join(lines)}


def format_kent_ridge(case):
    declarations = [", ".join(case.labels[:2]), "id: label"]
    declarations += [f"{gene}: continuous" for gene in case.genes]
    rows = ([sample, *cells, label] for sample, cells, label in iter_sample_rows(case))
    return {"a.data": format_rows(rows, ","), "a.names": ".\n".join(declarations)}


@pytest.mark.parametrize(
    "format_files",
    [format_gct_1_2, format_gct_1_3, format_res, format_geo, format_arff, format_kent_ridge],
)
@given(case=draw_case())
def test_fixed_layout_format_round_trip(read_content, write_file, format_files, case):
    case = case._replace(labels=[label.replace(" ", "_") for label in case.labels])
    files = format_files(case)
    paths = {name: write_file(name, text) for name, text in files.items()}
    name, text = next(iter(files.items()))
    assert_matches_case(read_content(text, name, labels=paths.get("a.cls")), case)


class ReferenceFile(NamedTuple):
    """`value_lines` are the indices of the lines with expression values, in order."""

    name: str
    text: str
    value_lines: list[int]
    genes_in_rows: bool
    target: str | None = None


REFERENCE_FILES = pytest.mark.parametrize(
    "file",
    [
        ReferenceFile("a.csv", SAMPLES_IN_ROWS, [1, 2, 3, 4], False, "class"),
        ReferenceFile("a.csv", GENES_IN_ROWS, [2, 3, 4], True, "class"),
        ReferenceFile("a.gct", GCT_1_3, [5, 6, 7], True, "tissue"),
        ReferenceFile("a.res", RES, [3, 4, 5], True),
        ReferenceFile("a.txt", GEO, [7, 8, 9], True, "tissue"),
        ReferenceFile("a.arff", ARFF, [9, 11, 12, 13], False, "tissue"),
    ],
    ids=["samples in rows", "genes in rows", "GCT", "RES", "GEO", "ARFF"],
)
INSERTIONS = st.sampled_from(["", ",", "\t", "\n", '"', "'", "#", "x", "0", " ", "{", "@", "\x1e"])


def replace_line(file, line_index, new_line):
    lines = file.text.split("\n")
    return "\n".join([*lines[:line_index], new_line, *lines[line_index + 1 :]])


def edit_text(data, text, max_deletion_length):
    start = data.draw(st.integers(0, len(text)))
    deletion_length = data.draw(st.integers(0, max_deletion_length))
    return text[:start] + data.draw(INSERTIONS) + text[start + deletion_length :]


@REFERENCE_FILES
@pytest.mark.parametrize("new_cells", [[], ["300", "9"], ["3x0"], ["3 0"], ["inf"]], ids=repr)
def test_invalid_or_shifted_cell_is_rejected_with_its_line_number(read_content, file, new_cells):
    lines = file.text.split("\n")
    line_index = next(index for index in file.value_lines if "300" in lines[index])
    separator = "\t" if "\t" in lines[line_index] else ","
    new_line = lines[line_index].replace(f"{separator}300", separator.join(["", *new_cells]))
    with pytest.raises(InputError, match=rf"{file.name}, line {line_index + 1}\b"):
        read_content(replace_line(file, line_index, new_line), file.name, target=file.target)


@REFERENCE_FILES
@settings(max_examples=60)
@given(data=st.data())
def test_corrupt_line_is_rejected_or_leaves_other_rows_unchanged(read_content, file, data):
    row, line_index = data.draw(st.sampled_from(list(enumerate(file.value_lines))))
    new_line = edit_text(data, file.text.split("\n")[line_index], max_deletion_length=4)
    try:
        dataset = read_content(
            replace_line(file, line_index, new_line), file.name, target=file.target
        )
    except InputError as error:
        assert file.name in str(error)  # noqa: PT017 (an error is one of two valid outcomes)
        return
    if file.genes_in_rows:
        names, values, expected_values = dataset.genes, dataset.X.T, np.transpose(VALUES)
        assert dataset.samples == SAMPLES
    else:
        names, values, expected_values = dataset.samples, dataset.X, np.array(VALUES)
        assert dataset.genes == GENES
    expected_names = GENES if file.genes_in_rows else SAMPLES
    intact_rows = [index for index in range(len(expected_names)) if index != row]
    actual_rows = [names.index(expected_names[index]) for index in intact_rows]
    np.testing.assert_array_equal(values[actual_rows], expected_values[intact_rows])
    if file.target:
        actual_labels = dataset.y if file.genes_in_rows else dataset.y[actual_rows]
        expected_labels = LABELS if file.genes_in_rows else np.delete(LABELS, row)
        assert list(actual_labels) == list(expected_labels)

    if len(names) < len(expected_names):  # a comment or a note, or a sample without a label
        assert dataset.notices or re.search(r"^[#%]", new_line, re.MULTILINE)
    elif "{" not in new_line:  # sparse ARFF rows omit values
        assert len(names) == len(expected_names)
        assert is_ordered_subset(values[row], new_line)


def is_ordered_subset(values, line):
    """Whether the non-missing values are complete cells of the line, in the same order."""
    cells = (cell.strip(" \x1e\"'") for cell in re.split("[,\t\n]", line))
    numbers = (float(cell) for cell in cells if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)(e\d+)?", cell))
    return all(value in numbers for value in values[~np.isnan(values)])


@REFERENCE_FILES
@settings(max_examples=30)
@given(data=st.data())
def test_arbitrary_corruption_raises_only_input_errors(read_content, file, data):
    text = edit_text(
        data, edit_text(data, file.text, max_deletion_length=40), max_deletion_length=40
    )
    try:
        source_or_message = read_content(text, file.name).source
    except InputError as error:
        source_or_message = str(error)
    assert file.name in source_or_message
