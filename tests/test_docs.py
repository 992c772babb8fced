import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import f_classif

import gpusel
from tests.helpers.markdown import extract_code_blocks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_EXAMPLES = [
    pytest.param(code, id=f"{page}-{index}")
    for page in ("README.md", "docs/python.md")
    for index, code in enumerate(extract_code_blocks(ROOT / page, "python"))
]


@pytest.fixture(scope="module")
def example_data():
    return gpusel.read_dataset("example")


def assert_study_is_accurate(result, output):
    assert 1 <= len(result.genes) <= result.settings["max_genes"]
    assert result.better_than_chance
    assert 0.85 < result.estimate["balanced_accuracy"] <= result.search_score
    assert result.verdict in output
    assert all(gene in output for gene in result.genes)


def assert_scorer_outputs_are_consistent(variables, y):
    labels, decisions, aucs = variables["labels"], variables["values"], variables["aucs"]
    assert labels.shape == decisions.shape == (len(variables["masks"]), len(y))
    is_decided = decisions != 0
    np.testing.assert_array_equal((labels == max(y))[is_decided], decisions[is_decided] > 0)
    assert min((labels == y).mean(axis=1).max(), aucs.max()) > 0.95


@pytest.mark.parametrize("code", PYTHON_EXAMPLES)
def test_python_example_reports_discriminative_genes(code, example_data, capsys):
    variables = {}
    exec(code, variables)
    output = capsys.readouterr().out
    ranking = np.argsort(-f_classif(example_data.X, example_data.y)[0])
    assert any(example_data.genes[index] in output for index in ranking[:5])
    if "result" in variables:
        assert_study_is_accurate(variables["result"], output)
    else:
        assert_scorer_outputs_are_consistent(variables, example_data.y)


def test_tutorial_predicts_correct_labels(tmp_path, example_data):
    programs = {"python": [sys.executable], "gpusel": [sys.executable, "-m", "gpusel"]}
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'kernels'}"}
    for command in extract_code_blocks(ROOT / "docs/tutorial.md", "sh"):
        program, *arguments = shlex.split(command.replace("docs/", f"{ROOT.as_posix()}/docs/"))
        subprocess.run([*programs[program], *arguments], cwd=tmp_path, env=environment, check=True)
    assert gpusel.Result.load(tmp_path / "leukemia-panel").p_value == 0.05
    assert (tmp_path / "leukemia-panel" / "permutations.svg").exists()
    predicted_labels = pd.read_csv(tmp_path / "new_patients.csv")["predicted"]
    assert (predicted_labels == example_data.y[::5]).sum() >= 7


def test_documented_benchmark_modules_exist():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    modules = set(re.findall(r"python -m (benchmarks(?:\.[a-z_]+)+)", text))
    assert modules
    for module in modules:
        spec = find_spec(module)
        assert spec, module
        assert 'if __name__ == "__main__":' in Path(spec.origin).read_text("utf-8"), module


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_link_targets_and_anchors_exist():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in list_anchors(target), (page, path, anchor)
