"""Delimited tables and sample sheets, in the variants that common programs write."""

import bz2
import gzip
import lzma
import os
import threading

import numpy as np
import pandas as pd
import pytest

from gpusel import InputError, read_dataset
from gpusel.readers import EXAMPLE, input_file
from tests.helpers.input_files import (
    GENES,
    GENES_IN_ROWS,
    SAMPLES_IN_ROWS,
    SHEET,
    UNLABELLED,
    assert_matches_reference,
    make_zip,
    map_lines,
)


def quote_cells(text, padding=""):
    return map_lines(
        text, lambda _, line: f",{padding}".join(f'"{cell}"' for cell in line.split(","))
    )


def add_padded_title(title, text):
    return title + "," * text.partition("\n")[0].count(",") + "\n" + text


TEXT_VARIANTS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "no final line ending": str.rstrip,
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: quote_cells(text).replace(".", ","),
    "Excel's sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "bars": lambda text: text.replace(",", "|"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,,\n  \n\n"),
    "title": lambda text: "Cohort 1\n\n" + text,
    "title with a comma": lambda text: "Cohort 1, 2026\n" + text,
    "padded title": lambda text: add_padded_title("Cohort 1", text),
    "comments": lambda text: "# made by hand, twice\n" + text + "# end\n",
    "export metadata": lambda text: "Name,Jane\nDate,today\n" + text,
    "commented header": lambda text: "#" + text,
    "footnote": lambda text: text + "Source: our laboratory\n",
    "spaces": lambda text: text.replace(",", " ,\u00a0"),
    "quotes": quote_cells,
    "quotes after spaces": lambda text: quote_cells(text, " "),
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "an empty first column": lambda text: map_lines(text, lambda _, line: "," + line),
    "R": lambda text: text.partition(",")[2].replace(",,", ",NA,"),
    "R with spaces": lambda text: quote_cells(text.partition(",")[2]).replace(",", " "),
    "letter case": lambda text: text.replace("class", "CLASS"),
    "pandas index": lambda text: map_lines(
        text, lambda index, line: f"{index - 1 if index else ''},{line}"
    ),
    "a column of notes": lambda text: map_lines(text, lambda _, line: line + ',"a;\nb, c"'),
    "Unicode minus": lambda text: text.replace("-2", "\u22122"),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
@pytest.mark.parametrize(
    "text", [SAMPLES_IN_ROWS, GENES_IN_ROWS], ids=["samples in rows", "genes in rows"]
)
def test_table_variant_matches_reference(read_content, text, variant):
    assert_matches_reference(read_content(TEXT_VARIANTS[variant](text)))


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_sample_sheet_variant_matches_reference(read_content, variant):
    assert_matches_reference(read_content(UNLABELLED, sheet=TEXT_VARIANTS[variant](SHEET)))
    assert_matches_reference(read_content(TEXT_VARIANTS[variant](UNLABELLED), sheet=SHEET))


@pytest.mark.parametrize(
    "variant", ["UTF-16 tabs", "Windows", "a column of notes", "decimal commas"]
)
@pytest.mark.parametrize("chunk_bytes", [26, 40, 64])
def test_result_is_independent_of_chunk_size(read_content, monkeypatch, variant, chunk_bytes):
    monkeypatch.setattr(input_file, "CHUNK_BYTES", chunk_bytes)
    assert_matches_reference(read_content(TEXT_VARIANTS[variant](SAMPLES_IN_ROWS)))


COMPRESSORS = {
    "data.csv.gz": gzip.compress,
    "DATA.CSV.XZ": lzma.compress,
    "data.bz2": bz2.compress,
    "data.zip": lambda content: make_zip(
        {"a/data.csv": content, "__MACOSX/a/._data.csv": "", "README": ""}
    ),
}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_compressed_file_is_read_unless_truncated(read_content, name):
    compressed_bytes = COMPRESSORS[name](GENES_IN_ROWS.encode())
    assert_matches_reference(read_content(compressed_bytes, name))
    with pytest.raises(InputError, match="Cannot read"):
        read_content(compressed_bytes[:-12], name)


def test_part_selects_zip_member(read_content):
    compressed_bytes = make_zip({"one.csv": GENES_IN_ROWS, "two.csv": SHEET})
    with pytest.raises(InputError, match=r"'one.csv', 'two.csv'. Choose one with `part`"):
        read_content(compressed_bytes, "data.zip")
    assert_matches_reference(read_content(compressed_bytes, "data.zip", part="one.csv"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[GENES_IN_ROWS.encode()], daemon=True).start()
    assert_matches_reference(read_dataset(pipe))


def test_example_matches_pandas():
    dataset, table = read_dataset("example"), pd.read_csv(EXAMPLE, index_col=0)
    assert table.pop("class").value_counts().to_dict() == {"ALL": 27, "AML": 11}
    np.testing.assert_array_equal(dataset.X, table)
    assert dataset.genes == list(table)


def test_gene_annotations_are_not_samples(read_content):
    extra_cells = [
        "Entrez_Gene_Id,Length,Start,Description",
        ",,,",
        "1,20,5;6,one",
        "2,30,7,two",
        ",9,8,",
    ]
    dataset = read_content(
        map_lines(GENES_IN_ROWS, lambda index, line: f"{line},{extra_cells[index]}")
        + "Total,1,2,3,4,,,,\n"
    )
    assert_matches_reference(dataset)
    assert dataset.descriptions == {"007": "one", "NA": "two"}
    assert "'Entrez_Gene_Id', 'Length', 'Start', 'Description', 'Total'" in dataset.notices[0]


def test_sample_annotations_are_not_genes(read_content):
    text = map_lines(
        SAMPLES_IN_ROWS,
        lambda index, line: line + (f",{index},6{index},{index}" if index else ",id,Age,ki"),
    )
    assert read_content(text).genes == [*GENES, "ki"]
    assert_matches_reference(read_content(text, ignore="KI"))
    assert read_content(text, columns=["Age", "S*2"]).genes == ["SEPT2", "Age"]


def test_samples_without_ids_are_numbered(read_content):
    dataset = read_content("g1,g2,class\n0.5,1,a\n0.7,2,b\n")
    assert (dataset.genes, dataset.samples) == (["g1", "g2"], ["1", "2"])


@pytest.mark.parametrize(("id_column", "genes"), [("case", ["A"]), ("none", ["case", "A"])])
def test_id_column_resolves_ambiguous_first_column(read_content, id_column, genes):
    assert read_content("case,class,A\n1,x,0.5\n2,y,0.7\n", id_column=id_column).genes == genes


@pytest.mark.parametrize("name", ["P1;P2", "TP53|7157", "5'UTR", 'a"b'])
def test_gene_name_may_contain_another_separator(read_content, name):
    assert_matches_reference(
        read_content(SAMPLES_IN_ROWS.replace("SEPT2", name)), genes=["007", "NA", name]
    )


def test_headings_above_the_header_are_skipped(read_content):
    assert_matches_reference(read_content(",Arm 1,Arm 1,Arm 2,Arm 2\n" + GENES_IN_ROWS))


def test_repeated_gene_names_are_numbered(read_content):
    dataset = read_content("sample,class,A,A__2,A\ns,x,1,2,3\nt,y,1,2,3\n")
    assert dataset.genes == ["A", "A__2", "A__3"]
    assert "'A__3'" in dataset.notices[0]


@pytest.mark.parametrize("date", ["2-Sep", "Mar-01", "2026-09-02", "9/2/2026", "46267"])
def test_date_like_gene_name_gives_notice(read_content, date):
    dataset = read_content(GENES_IN_ROWS.replace("SEPT2", date).replace("007", "TP53"))
    assert dataset.genes[2] == date
    assert f"to dates, as it does SEPT2 and MARCH1: {date!r}" in dataset.notices[0]


def test_missing_option_adds_missing_tokens(read_content):
    assert_matches_reference(read_content(GENES_IN_ROWS.replace(",,", ",100.0,"), missing=100))
    assert_matches_reference(read_content(GENES_IN_ROWS.replace(",,", ",n.d.,"), missing=["N.D."]))


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        ("1,234\t56", "point", [1234, 56]),
        ("1,234\t56", "comma", [1.234, 56]),
        ("1.234,5\t1 000", "comma", [1234.5, 1000]),
        ("1,234\t7,500", "auto", [1.234, 7.5]),
    ],
)
def test_decimal_marks_and_thousands_separators_are_parsed(read_content, cells, decimal, values):
    assert read_content(f"gene\ts\tt\nA\t{cells}\n", decimal=decimal).X[:, 0].tolist() == values


@pytest.mark.parametrize(
    "text",
    [
        "x,A,B\nnew,1,2\n",
        "x,new\nA,1\nB,2\n",
        "A,B\n1,2\n",
        "B,sample,A\n2,new,1\n",
        "new\nA,1\nB,2\n",
    ],
)
def test_known_genes_determine_orientation(read_content, text):
    dataset = read_content(text, keep_unlabelled=True, known_genes=["A", "B"])
    assert (dataset.X[:, dataset.get_gene_indices(["A", "B"])].tolist(), dataset.y) == (
        [[1, 2]],
        None,
    )


def test_single_gene_file_needs_no_sample_ids(read_content):
    assert read_content("A\n1.5\n2\n", keep_unlabelled=True, known_genes=["A"]).X.tolist() == [
        [1.5],
        [2],
    ]


@pytest.mark.parametrize(
    ("text", "genes"),
    [
        ("Probe ID,a,b\nc,1,2\n", ["c"]),
        ("patient,a,b\nc,1,2\n", ["a", "b"]),
        ("sample,TCGA-A1,TCGA-A2\nc,1,2\n", ["c"]),
        (",a,b\nENSG00000141510,1,2\n", ["ENSG00000141510"]),
        (",a,b\nGSM1,1,2\n", ["a", "b"]),
        ("x,Length,b\nc,1,2\n", ["c"]),
        ("sample,a,b\nc,1,2\nage,50,60\n", ["c"]),
        ("gene,symbol,class,a\n1007_s_at,c,coding,1\n", ["1007_s_at"]),
    ],
)
def test_names_determine_orientation(read_content, text, genes):
    assert read_content(text).genes == genes


def test_genes_in_determines_orientation(read_content):
    assert read_content("x,a,b\nc,1,2\n", genes_in="rows").genes == ["c"]
    assert read_content("x,a,b\nc,1,2\n", genes_in="columns").genes == ["a", "b"]


CONTINUOUS_TARGET = "sample,A,bmi\n" + "".join(f"s{index},1,2{index}.5\n" for index in range(4))
TWO_CANDIDATES = map_lines(
    SAMPLES_IN_ROWS, lambda index, line: line + "," + ["sex", *"FFMM"][index]
)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "contains no table"),
        ("sample,class,A\n", {}, "contains no table"),
        (b"PK\x03\x04\x00\x00\x81\x8d", {}, "not a text table"),
        (SAMPLES_IN_ROWS.replace("s3", "s\0"), {}, "data.csv contains a NUL byte"),
        ("0.5,1.5\n2.5,3.5\n", {}, "line 1 has values where a header is expected"),
        (
            SAMPLES_IN_ROWS.replace(",7,", ",high,"),
            {},
            r"line 4, column 4 \('NA'\): 'high' is not a",
        ),
        (
            GENES_IN_ROWS.replace(",7,", ",high,"),
            {},
            r"line 4, column 4 \('s3'\): 'high' .* `missing`",
        ),
        (GENES_IN_ROWS.replace("tumör", '"tu\nmor"').replace(",7,", ",x,"), {}, "line 6, column 4"),
        (GENES_IN_ROWS.replace(",7,", ",-inf,"), {}, "line 4, column 4 .* infinite"),
        (GENES_IN_ROWS.replace(",7,", ",1e999,"), {}, "line 4, column 4 .* infinite"),
        (GENES_IN_ROWS.replace(",7,", ',"7,'), {}, "line 4: a quote is never closed"),
        ("A\t1\nB\t22\n", {}, "line 1 has values where a header is expected"),
        ("class,T,T,N,N\nA,1,2,3,4\nB,1,2,3,4\n", {}, "column 2 and column 3 are both sample 'T'"),
        ("gene,s,t\nA,1,x\nB,3,y\nC,3,4\n", {}, "line 2, column 3"),
        (UNLABELLED, {"sheet": SHEET.partition("\n")[2]}, "'s4' is a sample. Add a header"),
        (SAMPLES_IN_ROWS[:-5], {}, "line 5 has 4 cells, but the header names 5"),
        (SAMPLES_IN_ROWS.replace(",7,", ",7,0,"), {}, "line 4 has 6 cells"),
        (SAMPLES_IN_ROWS.replace("s3", "s1"), {}, "line 2 and line 4 are both sample 's1'"),
        (GENES_IN_ROWS.replace("s3", "s1"), {}, "column 2 and column 4 are both sample 's1'"),
        (SAMPLES_IN_ROWS.replace("NA", ""), {}, "column 4 has values but no name"),
        (SAMPLES_IN_ROWS.replace("NA", "label"), {}, "with `target`: 'class' .*; 'label'"),
        (
            TWO_CANDIDATES.replace("class", "tissue"),
            {},
            r"`target`: 'tissue' .*; 'sex' \('F', 'M'\)",
        ),
        (
            SAMPLES_IN_ROWS,
            {"target": "stage"},
            "no column or row 'stage' for `target`. It has 'class'",
        ),
        (SAMPLES_IN_ROWS, {"groups": "NA"}, "'NA' is empty for 's2'"),
        (GENES_IN_ROWS.replace("normal", "Tumör"), {}, "'class' gives every sample the class"),
        (CONTINUOUS_TARGET, {"target": "bmi"}, "'bmi' has 4 values .* continuous"),
        ("x,a,b\nc,1,2\n", {}, r"rows \('c'\) or the columns \('a', 'b'\). .* `genes_in='rows'`"),
        ("x,a,b,c\nA,1,2,3\narm,u,v,u\n", {}, "`target`, such as 'arm'"),
        (SAMPLES_IN_ROWS.replace("class", "batch"), {}, "with `target`: 'batch'"),
        (SAMPLES_IN_ROWS, {"sheet": "sample,a,b\ns1,x,y\n"}, "with `target`: 'a' .*; 'b'"),
        (SAMPLES_IN_ROWS, {"sheet": "sample,a\nother,x\n"}, "ids are 's1', .* sheet's are 'other'"),
        (
            SAMPLES_IN_ROWS,
            {"sheet": SHEET + "s1,normal\n"},
            "line 4 and line 6 are both sample 's1'",
        ),
        (
            "A,B\n0.5,1\n0.7,2\n",
            {"sheet": "id,y\n1,a\n2,b\n", "genes_in": "columns"},
            "no sample ids",
        ),
        ("sample\tclass\tA\ns\tx\t1,234\nt\ty\t56\n", {}, "decimals or thousands"),
        ("sample;class;A\ns;x;1.234\nt;y;56\n", {}, "decimals or thousands"),
        ("sample;class;A\ns;x;1.5\nt;y;2,5\n", {}, "'2,5' is not a plain number"),
        ("case,class,A\n1,x,0.5\n2,y,0.7\n", {}, "could contain ids or expression values"),
        ("sample,class\ns,x\n", {}, "no numeric columns"),
        (SAMPLES_IN_ROWS, {"genes_in": "both"}, "`genes_in` must be one of"),
        (SAMPLES_IN_ROWS, {"colour": "red"}, "no option 'colour'"),
    ],
)
def test_invalid_table_error_names_location_and_fix(read_content, content, options, message):
    with pytest.raises(InputError, match=message):
        read_content(content, **options)


@pytest.mark.parametrize("name", ["data.csv.gz", "data.zip"])
def test_decompressed_size_is_limited(read_content, monkeypatch, name):
    monkeypatch.setattr(input_file, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="exceeds the limit"):
        read_content(COMPRESSORS[name](b"1," * 10_000), name)


@pytest.mark.parametrize(
    "content",
    [
        "sample" + ",A" * 600_000 + "\ns" + ",1" * 600_000,
        "gene,s\n" + "A,1\n" * 600_000,
        "gene,s" + "\n" * 3_000_000,
        "sample,class,A\n" + "s,x,1\n" * 50_001,
    ],
    ids=["columns", "rows", "empty rows", "samples"],
)
def test_gene_and_sample_counts_are_limited(read_content, content):
    with pytest.raises(InputError, match="exceeds the limits of 50,000 samples, 500,000 genes"):
        read_content(content)
