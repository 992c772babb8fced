"""Results as lines of JSON. `gpu_check.py` fails a step if any of its rows has an "error"."""

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

MIN_AGREEMENT = 0.999


def print_row(row: dict[str, Any]) -> None:
    if row.get("agreement", 1) < MIN_AGREEMENT:
        row = row | {"error": f"agreement with the CPU is under {MIN_AGREEMENT}"}
    print(json.dumps(row) + "\n", end="", flush=True)  # one write, as processes share the stream


@contextmanager
def report_errors(case: object) -> Iterator[None]:
    """Turns an exception into a row, so that the other cases still run."""
    try:
        yield
    except Exception:
        print_row({"case": str(case), "error": traceback.format_exc()[-2000:]})
