"""Unbalanced quotes, and valid quoted cells with line breaks."""

import re

import pytest

from gpusel import InputError
from gpusel.readers import input_file
from tests.helpers.input_files import (
    ARFF,
    GCT_1_3,
    GENES_IN_ROWS,
    GEO,
    RES,
    SAMPLES_IN_ROWS,
    SHEET,
    UNLABELLED,
    assert_matches_reference,
    map_lines,
)


def quote_text_cells(text):
    return re.sub(r"(?<![^,\t\n])[A-Za-z][^,\t\n]*", r'"\g<0>"', text)


def add_note_column(text, note):
    return map_lines(text, lambda index, line: f"{line},{note if index else 'note'}")


QUOTED_ARFF = re.sub(r"(?m)(^s1|(?<=0 )s3|tumör$)", r"'\1'", ARFF).replace(
    "3 1}", "3 1, 4 'tumör'}"
)
QUOTED_FILES = {
    "samples.csv": quote_text_cells(SAMPLES_IN_ROWS),
    "genes.tsv": quote_text_cells(GENES_IN_ROWS).replace(",", "\t"),
    "a.gct": quote_text_cells(GCT_1_3),
    "a.res": quote_text_cells(RES),
    "geo.txt": GEO.replace('"6""', '"d"'),
    "a.arff": QUOTED_ARFF[QUOTED_ARFF.index("@R") :].replace("'small set'", "r"),
    "sheet.csv": quote_text_cells(add_note_column(SHEET, "text")),
}


@pytest.mark.parametrize("name", QUOTED_FILES)
def test_each_missing_closing_quote_is_rejected_with_its_line_number(read_content, name):
    def read_text(text):
        if name == "sheet.csv":
            return read_content(UNLABELLED, sheet=text)
        return read_content(text, name, keep_unlabelled=True)

    text = QUOTED_FILES[name]
    assert read_text(text).X.shape == (4, 3)
    matches = list(re.compile(r"""(["']).*?\1""").finditer(text, max(text.find("@data"), 0)))
    assert matches
    for match in matches:
        line_number = text.count("\n", 0, match.start()) + 1
        with pytest.raises(InputError, match=f"{name}, line {line_number}: a quote"):
            read_text(text[: match.end() - 1] + text[match.end() :])


@pytest.mark.parametrize("separator", [",", "\t", ", ", " "])
def test_two_stray_quotes_around_complete_rows_are_rejected(read_content, separator):
    text = GENES_IN_ROWS.replace("007", '"007').replace("NA", 'NA"').replace(",,", ",NA,")
    with pytest.raises(InputError, match="line 3: a quote"):
        read_content(text.replace(",", separator))


def test_ditto_marks_in_a_sample_sheet_are_rejected(read_content):
    with pytest.raises(InputError, match=r"sheet\.csv, line 2: a quote"):
        read_content(UNLABELLED, sheet=add_note_column(SHEET, '"'))


def test_quote_line_number_counts_earlier_quoted_line_breaks(read_content):
    text = add_note_column(SAMPLES_IN_ROWS, '"a\nb"')
    with pytest.raises(InputError, match="line 8: a quote"):
        read_content(text.removesuffix('"\n'))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('"a\nb"', "a b"),
        ('"a\n\nb\n" ', "a  b"),
        ('"a\nb, c, d"', "a b, c, d"),
        ('"a,b\nc,d"', "a,b c,d"),
        ('"a ""b"",\n""c"""', 'a "b", "c"'),
        ('"cold, wet" room', "cold, wet room"),
        ('6"', '6"'),
    ],
)
def test_valid_quoted_cell_is_read(read_content, cell, expected):
    sheet = add_note_column(SHEET, cell).replace("note", '"free\ntext"')
    assert_matches_reference(dataset := read_content(UNLABELLED, sheet=sheet))
    assert dataset.annotations["free text"].tolist() == 4 * [expected]


@pytest.mark.parametrize("chunk_bytes", range(30, 60, 3))
def test_consecutive_blocks_may_end_inside_quoted_cells(read_content, monkeypatch, chunk_bytes):
    monkeypatch.setattr(input_file, "CHUNK_BYTES", chunk_bytes)
    text = add_note_column(SAMPLES_IN_ROWS, '"a\nb\nlong description"')
    assert_matches_reference(read_content(text))
