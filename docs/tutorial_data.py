"""Writes the tutorial's two files, from the example data, into the current directory."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

import gpusel


def format_line(key: str, cells: Iterable[object]) -> str:
    return "\t".join([key, *(f'"{cell}"' for cell in cells)]) + "\n"


data = gpusel.read_dataset("example")
table = pd.DataFrame(data.X.T, data.genes, [f"GSM{n}" for n in range(1, 39)]).rename_axis("ID_REF")
labels, new_samples = pd.Series(data.y, table.columns), table.columns[::5]
training_table, labels = table.drop(columns=new_samples), labels.drop(new_samples)
with gzip.open("leukemia_series_matrix.txt.gz", "wt", encoding="utf-8", newline="") as file:
    file.write(format_line("!Series_title", ["Acute leukemia (Golub and others, 1999)"]) + "\n")
    file.write(format_line("!Sample_geo_accession", training_table.columns))
    file.write(format_line("!Sample_characteristics_ch1", ["tissue: bone marrow"] * len(labels)))
    file.write(format_line("!Sample_characteristics_ch1", "diagnosis: " + labels))
    file.write(
        "!series_matrix_table_begin\n"
        + training_table.to_csv(sep="\t")
        + "!series_matrix_table_end\n"
    )
Path("new_patients.tsv").write_text(
    table[new_samples].to_csv(sep="\t"), encoding="utf-8", newline=""
)
