"""The selection of labels and groups, and the sample sheet join."""

import pytest

from gpusel import InputError
from tests.helpers.input_files import (
    GENES,
    GENES_IN_ROWS,
    SAMPLES_IN_ROWS,
    SHEET,
    UNLABELLED,
    assert_matches_reference,
)


def format_table(header, *columns):
    rows = (",".join(row) for row in zip("abcdef", *columns, strict=True))
    return "\n".join([f"sample,{header}", *rows])


def test_numeric_labels_and_groups_are_not_genes(read_content):
    dataset = read_content(
        "id,g1,ward,died\n1,0.5,10,0\n2,0.7,10,1\n", target="died", groups="ward"
    )
    assert (dataset.genes, dataset.y.tolist(), dataset.groups.tolist()) == (
        ["g1"],
        ["0", "1"],
        ["10", "10"],
    )
    dataset = read_content(
        "id,s,t\nA,0.5,0.7\ndied,0,1\nward,10,10\n", target="died", groups="ward"
    )
    assert (dataset.genes, dataset.y.tolist(), dataset.groups.tolist()) == (
        ["A"],
        ["0", "1"],
        ["10", "10"],
    )


def test_label_spellings_are_normalized(read_content):
    labels = ["1", "1.0", "1", " Non  Smoker", "non smoker.", "Non Smoker"]
    dataset = read_content(
        "id,A,class\n" + "".join(f"s{index},5,{y}\n" for index, y in enumerate(labels))
    )
    assert dataset.y.tolist() == 3 * ["1"] + 3 * ["Non Smoker"]


def test_single_candidate_becomes_the_labels(read_content):
    dataset = read_content(SAMPLES_IN_ROWS.replace("class", "tissue"))
    assert_matches_reference(dataset)
    assert "'tissue' is used as the labels" in dataset.notices[0]


def test_sheet_is_joined_by_sample_id(read_content):
    sheet = "donor,sample,outcome\nd1,s3,died\nd2,s9,died\nd3,S1,lived\nd4,s4\n"
    dataset = read_content(SAMPLES_IN_ROWS, sheet=sheet, target="outcome", groups="donor")
    assert (dataset.samples, dataset.genes) == (["s1", "s3"], GENES)
    assert (dataset.y.tolist(), dataset.groups.tolist()) == (["lived", "died"], ["d3", "d1"])
    assert "Excluded 2 samples without a label: 's2', 's4'." in dataset.notices


def test_sheet_ids_override_annotation_names(read_content):
    assert read_content("gene,pos,neg\nA,5,6\n", sheet="id,class\npos,x\nneg,y\n").samples == [
        "pos",
        "neg",
    ]


def test_sheet_row_numbers_are_not_sample_ids(read_content):
    dataset = read_content("gene,1,2\nA,5,6\n", sheet=",patient,class\n1,2,x\n2,1,y\n")
    assert dataset.y.tolist() == ["y", "x"]
    with pytest.raises(InputError, match="never by position"):
        read_content("gene,1,2\nA,5,6\n", sheet=",patient,class\n1,P2,x\n2,P1,y\n")


def test_gene_may_have_the_name_of_the_sheet_target(read_content):
    assert_matches_reference(
        read_content(UNLABELLED, sheet=SHEET.replace("class", "SEPT2"), target="SEPT2")
    )


def test_copy_of_sheet_labels_is_not_a_gene(read_content):
    dataset = read_content("sample,died,A\ns,1,0.5\nt,0,0.7\n", sheet="sample,died\ns,1\nt,0\n")
    assert dataset.genes == ["A"]
    assert "excluded 1 annotation from the expression values: 'died'" in dataset.notices[0]


def test_keep_unlabelled_keeps_all_samples(read_content):
    dataset = read_content(
        GENES_IN_ROWS.replace("tumör,normal\n", "tumör,\n"), keep_unlabelled=True
    )
    assert (len(dataset.samples), dataset.y) == (4, None)


def test_sheet_does_not_override_file_labels(read_content):
    content = format_table("class,TP53", "xxxyyy", "123456")
    sheet = format_table("ward,sex", "112233", "pqpqpq")
    dataset = read_content(content, sheet=sheet, groups="ward")
    assert (dataset.y.tolist(), dataset.origin[1:]) == (list("xxxyyy"), ("class", "ward"))
    with pytest.raises(InputError, match=r"`target`: 'ward'.*'class'"):
        read_content(content, sheet=format_table("ward", "pqpqpq"))


def test_covariate_in_sheet_is_not_the_default_target(read_content):
    with pytest.raises(InputError, match="`target`: 'sex'"):
        read_content(format_table("TP53", "123456"), sheet=format_table("sex", "MFMFMF"))


def test_annotation_name_may_end_in_a_unit(read_content):
    header = "class,Survival (months),Age [years],TP53 (7157)"
    assert read_content(format_table(header, "xxxyyy", *["135246"] * 3)).genes == ["TP53 (7157)"]
