import warnings

import pytest

from gpusel import Notice, read_dataset


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file


@pytest.fixture
def read_content(write_file):
    """Writes a file and an optional sample sheet, and reads them with notices suppressed."""

    def read_content(content, name="data.csv", sheet=None, **options):
        if sheet is not None:
            options["labels"] = write_file("sheet.csv", sheet)
        with warnings.catch_warnings(action="ignore", category=Notice):
            return read_dataset(write_file(name, content), **options)

    return read_content
