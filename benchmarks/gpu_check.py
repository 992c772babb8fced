"""Runs all GPU checks and writes JSON: agreement with the CPU, speed, sanitizers and tests.

It runs from a bare checkout. The first three minutes measure the agreement and the main rates.
The file is rewritten after every step, and the exit status is 0 only if every step passed.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.util import find_spec
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
REQUIRED_MODULES = (
    *("cupy", "numba", "pandas", "pyarrow", "scipy", "sklearn", "typer", "rich", "matplotlib"),
    *("jinja2", "joblib", "psutil", "threadpoolctl", "charset_normalizer", "pydantic"),
    *("pytest", "xdist", "hypothesis"),
)
SANITIZER_PART_COUNT = 3


def run_step(command: list[str], timeout: float) -> dict[str, Any]:
    paths = [str(ROOT), str(ROOT / "kernels"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
    start_time, outcome = time.monotonic(), None
    process = subprocess.Popen(
        command,
        cwd=ROOT,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        output = process.communicate(timeout=timeout)[0]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)  # the sanitizer's child would outlive it
        output, outcome = process.communicate()[0], "timed out"
    lines = output.splitlines()
    rows = [json.loads(line) for line in lines if line.startswith('{"') and line[-1] == "}"]
    errors = [json.dumps(row) for row in rows if "error" in row]
    return {
        "outcome": outcome or ("failed" if process.returncode or errors else "passed"),
        "seconds": round(time.monotonic() - start_time, 1),
        "rows": rows,
        "log": ([line for line in lines if not line.startswith('{"')] + errors)[-200:],
    }


def list_missing_requirements() -> list[str]:
    missing_modules = [name for name in REQUIRED_MODULES if find_spec(name) is None]
    return missing_modules + ["compute-sanitizer"] * (shutil.which("compute-sanitizer") is None)


def list_stages(data: str, search_data: str) -> dict[str, tuple[dict[str, list[str]], int]]:
    """Each stage's commands, which run in parallel, and its timeout in seconds.

    A command that measures speed runs alone, after its kernels have been compiled.
    """

    def build_command(name: str, *arguments: object) -> list[str]:
        return [sys.executable, "-m", name, *map(str, arguments)]

    score = build_command("gpusel", "score", "example", "--panel", "X95735_at", "--device", "cuda")
    scoring = build_command("benchmarks.gpu.scoring", data)
    studies = build_command("benchmarks.gpu.studies", data, search_data)
    agreement = {
        "agreement": build_command("benchmarks.gpu.agreement"),
        "scoring_warm_up": [*scoring, "--seconds", "0"],
        "studies_warm_up": [*studies, "--warm-up"],
    }
    safety = {
        f"{tool}_{part}": [
            *("compute-sanitizer", "--error-exitcode", "1", "--tool", tool),
            *build_command("benchmarks.gpu.every_kernel", "--part", part, SANITIZER_PART_COUNT),
        ]
        for tool in ("memcheck", "synccheck", "racecheck")
        for part in range(SANITIZER_PART_COUNT)
    }
    tests = ["-q", "-m", "gpu", "--require", "gpu", "--tb=short", "-n", "6"]
    safety["tests"] = build_command("pytest", *tests)
    return {
        "device": ({"device": score}, 60),
        "agreement": (agreement, 150),
        "scoring": ({"scoring": scoring}, 60),
        "studies": ({"studies": studies}, 150),
        "safety": (safety, 240),
        "buckets": ({"buckets": build_command("benchmarks.gpu.buckets")}, 120),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--data", type=Path, help="a file to time instead of synthetic data")
    parser.add_argument("--search-data", type=Path, help="a file for the 1,000 gpso runs")
    parser.add_argument("--skip", nargs="+", default=[], choices=list_stages("", ""), help="stages")
    options = parser.parse_args()
    if missing := list_missing_requirements():
        sys.exit(f"The GPU check needs {', '.join(missing)}.")
    data = str(options.data.resolve()) if options.data else "62x2000"
    search_data = str(options.search_data.resolve()) if options.search_data else "72x7129"
    results: dict[str, dict[str, Any]] = {}
    for stage, (commands, timeout) in list_stages(data, search_data).items():
        if stage in options.skip:
            continue
        with ThreadPoolExecutor(len(commands)) as pool:
            names = {pool.submit(run_step, commands[name], timeout): name for name in commands}
            for future in as_completed(names):
                step = results[names[future]] = future.result()
                options.out.write_text(json.dumps(results, indent=1) + "\n")
                print(f"{names[future]}: {step['outcome']} ({step['seconds']} s)", flush=True)
                if step["outcome"] != "passed":
                    print(*step["log"][-40:], sep="\n", flush=True)
        if stage == "device" and results["device"]["outcome"] != "passed":
            break
    sys.exit(any(step["outcome"] != "passed" for step in results.values()))


if __name__ == "__main__":
    main()
