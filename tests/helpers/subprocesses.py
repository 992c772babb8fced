"""Runs Python in a subprocess that imports this checkout."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE_PATHS = ROOT, ROOT / "kernels"


def start_python(*arguments, python_path=SOURCE_PATHS, variables=(), **popen_options):
    environment = os.environ | dict(variables)
    environment["PYTHONPATH"] = os.pathsep.join(map(str, python_path))
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | popen_options
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


def run_python(*arguments, expected_status=0, **options):
    with start_python(*arguments, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == expected_status, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def parse_imported_packages(process):
    """The top-level packages in the output of -X importtime."""
    return {line.split("|")[-1].strip().split(".")[0] for line in process.stderr.splitlines()}


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
