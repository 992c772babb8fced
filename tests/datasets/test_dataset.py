import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gpusel import Dataset, InputError
from gpusel.datasets.dataset import convert_to_dataset

X = np.arange(6.0).reshape(3, 2)


def test_groups_genes_and_samples_are_positional():
    dataset = Dataset(X, [0, 1, 0], ["p", "p", "q"], ["A", "B"], ["r", "s", "t"])
    assert dataset.groups.tolist() == ["p", "p", "q"]
    assert (dataset.genes, dataset.samples) == (["A", "B"], ["r", "s", "t"])
    assert (dataset.sample_count, dataset.gene_count) == (3, 2)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("columns", [slice(3, 9), np.array([700, 2, 2]), [5], []])
def test_read_gene_block_allocates_only_the_block(order, columns):
    matrix = np.arange(100_000.0).reshape(100, 1000).copy(order)
    dataset = Dataset(matrix)
    tracemalloc.start()
    block = dataset.read_gene_block(columns)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(block, matrix[:, columns], strict=True)
    assert peak_bytes < matrix.nbytes / 10
    assert matrix.flags.writeable
    assert not block.flags.writeable


@pytest.mark.parametrize(
    "values",
    [[1, None, 3], np.array([1, np.nan, 3], np.float32), pd.Series([1, None, 3], dtype="Int64")],
)
def test_numeric_annotation_is_float64_with_nan(values):
    annotation = Dataset(X, annotations={"age": values}).annotations["age"]
    np.testing.assert_array_equal(annotation, np.array([1, np.nan, 3]), strict=True)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["a", np.nan, ""], ["a", None, None]),
        (pd.Series(["a", None, "1"], dtype="string"), ["a", None, "1"]),
        (pd.Series([1, None, 2], dtype="category"), ["1", None, "2"]),
        (np.array([True, False, True]), ["True", "False", "True"]),
        (np.array([2**53 + 1, 2**53, 0]), ["9007199254740993", "9007199254740992", "0"]),
    ],
)
def test_text_annotation_is_str_with_none(values, expected):
    assert Dataset(X, annotations={"site": values}).annotations["site"].tolist() == expected


def test_misaligned_annotation_is_rejected():
    with pytest.raises(InputError, match="'age' must have one value for each of 3 samples"):
        Dataset(X, annotations={"age": [1, 2]})
    with pytest.raises(InputError, match="different orders"):
        Dataset(pd.DataFrame(X), annotations=pd.DataFrame({"age": [1, 2, 3]})[::-1])


def test_named_data_frame_columns_become_annotations():
    frame = pd.DataFrame(X, columns=["A", "B"]).assign(tissue=["x", "y", "x"], donor=[1, 1, 2])
    dataset = convert_to_dataset(frame, "tissue", "donor")
    assert dataset.genes == ["A", "B"]
    annotations = {name: values.tolist() for name, values in dataset.annotations.items()}
    assert annotations == {"tissue": ["x", "y", "x"], "donor": [1, 1, 2]}


def test_checksum_ignores_annotations_and_memory_order():
    checksum = Dataset(X, [0, 1, 0]).compute_checksum()
    annotated = Dataset(np.asfortranarray(X), [0, 1, 0], annotations={"age": [1, 2, 3]})
    assert annotated.compute_checksum() == checksum
    assert Dataset(X, [0, 1, 1]).compute_checksum() != checksum
