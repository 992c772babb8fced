"""Each format, in the variants that its specification allows."""

import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from gpusel import InputError, read_dataset
from tests.helpers.input_files import (
    ARFF,
    CLS,
    GCT_1_2,
    GCT_1_3,
    GENES,
    GEO,
    KENT_RIDGE_DATA,
    KENT_RIDGE_NAMES,
    LABELS,
    RES,
    SAMPLES,
    UNLABELLED,
    VALUES,
    assert_matches_reference,
    make_zip,
)

pytestmark = pytest.mark.filterwarnings("ignore::gpusel.Notice")

DEFAULT_SAMPLE_IDS = ["1", "2", "3", "4"]
FRAME = pd.DataFrame(VALUES, SAMPLES, GENES)
LABELLED_FRAME = FRAME.assign(label=LABELS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gct", GCT_1_2),
        ("a.txt", GCT_1_2),
        ("a.res", RES),
        ("a.res", RES.replace(RES.splitlines()[1], "")),
    ],
)
def test_gct_and_res_take_labels_from_cls(read_content, write_file, name, text):
    dataset = read_content(text, name, labels=write_file("a.cls", CLS))
    assert_matches_reference(dataset)
    assert dataset.descriptions == {"007": "first"}


@pytest.mark.parametrize(
    "body",
    [
        "#tumör normal\ntumör normal\ntumör normal",
        "# normal tumör\n1 0 1 0",
        "# tumör normal\n1\t2\t1\t2",
        "# tumör normal\nT N T N",
    ],
)
def test_cls_codes_map_to_class_names(read_content, write_file, body):
    assert_matches_reference(read_content(UNLABELLED, labels=write_file("a.cls", f"4 2 1\n{body}")))


def test_gct_1_3_labels_come_from_annotations(read_content):
    dataset = read_content(GCT_1_3, "a.gct", target="tissue")
    assert_matches_reference(dataset)
    assert dataset.descriptions == {"007": "first"}
    assert read_content(GCT_1_3, "a.gct", target="dose").samples == SAMPLES[:3]


def test_geo_characteristics_are_found_by_name(read_content):
    assert_matches_reference(
        read_content(gzip.compress(GEO.encode()), "GSE1.txt.gz", target="tissue")
    )
    assert read_content(GEO, target="age").y.tolist() == ["50", "50", "60"]


@pytest.mark.parametrize("name", ["a.arff", "a.txt"])
def test_arff_dense_and_sparse_rows_are_read(read_content, name):
    assert_matches_reference(read_content(ARFF, name))


def test_kent_ridge_finds_its_names_file(read_content, write_file):
    assert_matches_reference(
        read_content(make_zip({"a.data": KENT_RIDGE_DATA, "a.names": KENT_RIDGE_NAMES}), "a.zip"),
        samples=DEFAULT_SAMPLE_IDS,
    )
    write_file("lung_train.names", KENT_RIDGE_NAMES)
    assert_matches_reference(
        read_content(KENT_RIDGE_DATA, "lung_test.data"), samples=DEFAULT_SAMPLE_IDS
    )


def make_mat_file(**variables):
    savemat(content := io.BytesIO(), variables)
    return content.getvalue()


def test_matlab_variables_structs_and_sparse_matrices_are_read(read_content):
    names = {"genes": np.array(GENES, object), "samples": np.array(SAMPLES)}
    assert_matches_reference(
        read_content(make_mat_file(X=VALUES, Y=np.array(LABELS, object), **names), "a.mat")
    )
    fields = {"data": FRAME.T.to_numpy(), "tissue": np.array(LABELS), **names}
    assert_matches_reference(read_content(make_mat_file(study=fields), "a.mat", target="tissue"))
    dataset = read_content(
        make_mat_file(fea=sparse.eye(4, 3, format="csc"), gnd=[[1.0], [2], [1], [2]]), "a.mat"
    )
    assert (dataset.X.tolist(), dataset.y.tolist()) == (np.eye(4, 3).tolist(), [*"1212"])


def test_matlab_target_selects_a_matrix_column(read_content):
    dataset = read_content(
        make_mat_file(data=[[1, 5, 6], [2, 7, 8]]), "a.mat", target="1", genes_in="columns"
    )
    assert (dataset.X.tolist(), dataset.y.tolist()) == ([[5, 6], [7, 8]], ["1", "2"])


def test_parquet_data_and_sample_sheet_are_read(read_content, write_file):
    assert_matches_reference(read_content(LABELLED_FRAME.to_parquet(), "a.parquet"))
    sheet = write_file("sheet.parquet", LABELLED_FRAME[["label"]][::-1].to_parquet())
    assert_matches_reference(read_content(FRAME.T.to_parquet(), "a.parquet", labels=sheet))


def make_workbook(**sheets):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, startrow=2, startcol=1)
    return content.getvalue()


def test_worksheet_is_selected_by_size_or_part(read_content, write_file):
    assert_matches_reference(
        read_content(make_workbook(notes=pd.DataFrame(["Read me"]), data=LABELLED_FRAME), "a.xlsx")
    )
    sheet = write_file("sheet.xlsx", make_workbook(samples=LABELLED_FRAME[["label"]][::-1]))
    two_worksheets = make_workbook(raw=FRAME.T * 2, clean=FRAME.T)
    assert_matches_reference(read_content(two_worksheets, "a.xlsx", labels=sheet, part="clean"))
    with pytest.raises(InputError, match=r"worksheets 'raw', 'clean'. Choose one with `part`"):
        read_content(two_worksheets, "a.xlsx")


def test_spreadsheet_error_cells_and_dates_are_reported(read_content):
    with pytest.raises(InputError, match=r"row 6, column 4 \('NA'\): '#DIV/0!'"):
        read_content(
            make_workbook(data=LABELLED_FRAME.astype(object).replace(7, "#DIV/0!")), "a.xlsx"
        )
    frame = LABELLED_FRAME.rename(columns={"SEPT2": pd.Timestamp("2026-09-02")})
    assert "to dates" in read_content(make_workbook(data=frame), "a.xlsx").notices[0]


def test_h5ad_layers_descriptions_and_typed_annotations_are_read(tmp_path):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"tissue": pd.Categorical(LABELS, pd.Index(LABELS[:2], object))})
    var = pd.DataFrame({"gene_symbols": pd.Series(["first", "", ""], dtype=object)})
    obs["cluster"], obs["depth"] = pd.Categorical([1, 2, 1, None]), [10, np.nan, 30, 40]
    obs.index, var.index = pd.Index(SAMPLES, object), pd.Index(GENES, object)
    adata = anndata.AnnData(sparse.csr_matrix(VALUES), obs, var, layers={"raw2": np.ones((4, 3))})
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "a.h5ad")
    assert_matches_reference(dataset := read_dataset(tmp_path / "a.h5ad", target="tissue"))
    assert dataset.descriptions == {"007": "first"}
    assert dataset.annotations["cluster"].tolist() == ["1", "2", "1", None]
    np.testing.assert_array_equal(dataset.annotations["depth"], [10, np.nan, 30, 40])
    assert read_dataset(tmp_path / "a.h5ad", target="tissue", part="raw2").X.sum() == 12


def test_h5ad_without_anndata_gives_the_install_command(read_content, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match="pip install anndata"):
        read_content("", "a.h5ad")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.gct",
            GCT_1_2.replace("3\t4", "9\t4"),
            "declares 9 genes and 4 samples, but there are 3",
        ),
        ("a.gct", GCT_1_2.replace("#1.2", "#9"), "must start with #1.2"),
        ("a.gct", GCT_1_2.replace("4e2", "x"), r"line 6, column 4 \('s2'\): 'x'"),
        ("a.res", RES.replace("\n3\n", "\n4\n"), "line 3 declares 4 genes"),
        ("a.res", GCT_1_2, "not a valid RES file"),
        ("a.txt", GEO[:-40], "truncated"),
        ("a.txt", GEO[: GEO.index('"007"')] + "!series_matrix_table_end", "supplementary files"),
        ("a.arff", ARFF.replace("-2", "x"), r"line 10, column 3 \('NA'\): 'x'"),
        ("a.arff", ARFF.replace("3 1}", "9 1}"), "line 13: there is no attribute 9"),
        ("a.arff", ARFF.replace("@data", ""), "line 10: .* not an ARFF declaration"),
        ("a.data", KENT_RIDGE_DATA, "needs the .names file"),
        ("a.cls", CLS, "Pass a CLS file as `labels`"),
        (
            "a.mat",
            make_mat_file(a=np.eye(2), b=np.eye(3)),
            "matrices 'a', 'b'. Choose one with `part`",
        ),
        ("a.mat", make_mat_file(X=np.eye(2, 3)), "`genes_in='rows'`"),
        (
            "a.mat",
            make_mat_file(X=[[1, np.inf, 3], [4, 5, 6]], y=[0, 1]),
            "row 1, column 2 .* infinite",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_invalid_file_error_names_location_and_fix(read_content, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2 1\n# a b\n0 1 0", "has 3 labels, but .* has 4 samples"),
        ("4 2 1\n# a b\n0 1 0", "declares 4 samples in 2 classes"),
        ("#numeric\n#dose\n1 2 3 4", "continuous"),
    ],
)
def test_invalid_cls_is_rejected(read_content, write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_content(UNLABELLED, labels=write_file("a.cls", text))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "mat", "h5ad", "zip", "gct", "res", "arff"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>\n", bytes(range(256))])
def test_corrupt_file_error_names_the_file(read_content, suffix, content):
    with pytest.raises(InputError, match=f"a.{suffix}"):
        read_content(content, f"a.{suffix}")
