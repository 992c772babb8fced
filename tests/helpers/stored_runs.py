"""The runs in tests/stored, which an earlier release wrote."""

import json
from pathlib import Path

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
STORED_RUNS = sorted(STORED_DIRECTORY.glob("*/"))


def read_document(path):
    return json.loads(path.read_text("utf-8"))


def get_directory_name(directory):
    return directory.name
