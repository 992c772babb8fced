"""Installs gpusel in an image, with a comma-separated list of extras."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def format_requirement(extras: str) -> str:
    """pip only warns of an unknown extra, which would leave a GPU image without CUDA."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    known_extras = project["optional-dependencies"]
    requested_extras = extras.replace(",", " ").split()
    if unknown_extras := [extra for extra in requested_extras if extra not in known_extras]:
        choices = ", ".join(known_extras)
        sys.exit(f"EXTRAS names {', '.join(unknown_extras)}. Choose from: {choices}.")
    return f"{ROOT}[{','.join(requested_extras)}]" if requested_extras else str(ROOT)


if __name__ == "__main__":
    requirement = format_requirement(sys.argv[1])
    command = [sys.executable, "-m", "pip", "install", "--no-cache-dir", requirement]
    # A cache directory that root created in HOME would not be writable by the image's users.
    with tempfile.TemporaryDirectory() as home:
        sys.exit(subprocess.call(command, env={**os.environ, "HOME": home}))
