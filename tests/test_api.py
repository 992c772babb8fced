"""The Python API matches the table in docs/python.md."""

import ast
import inspect
import re
from operator import attrgetter
from pathlib import Path

import pandas as pd
import pytest

import gpusel
from tests.helpers.stored_runs import STORED_DIRECTORY, read_document
from tests.helpers.synthetic import make_classification

TABLE = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8").split("\n## ")[0]
SIGNATURES = re.findall(r"`([\w.]+\(.*?\))`", TABLE)
RUN_DIRECTORY = STORED_DIRECTORY / "format-1"


def test_table_documents_every_function():
    names = {signature.partition("(")[0] for signature in SIGNATURES}
    assert names >= {name for name in gpusel.__all__ if name.islower()} | {"Dataset", "Result.load"}


@pytest.mark.parametrize("signature", SIGNATURES)
def test_documented_signature_matches_the_code(signature):
    call = ast.parse(signature, mode="eval").body
    parameters = inspect.signature(attrgetter(ast.unparse(call.func))(gpusel)).parameters
    defaults = {item.arg: ast.literal_eval(item.value) for item in call.keywords if item.arg}
    names = [argument.id for argument in call.args if isinstance(argument, ast.Name)] + [*defaults]
    assert list(parameters)[: len(names)] == names
    assert {parameters[name].kind for name in names} == {inspect.Parameter.POSITIONAL_OR_KEYWORD}
    for name, default in defaults.items():
        assert default is ... or parameters[name].default == default
    if "**options" in signature:
        assert parameters["options"].kind is inspect.Parameter.VAR_KEYWORD


def test_predict_accepts_run_dir_and_run_as_keywords():
    table = pd.read_csv(RUN_DIRECTORY / "new.csv")[["A", "B"]]
    expected = gpusel.predict(RUN_DIRECTORY, table)
    assert gpusel.predict(run_dir=RUN_DIRECTORY, data=table).equals(expected)
    assert gpusel.predict(run=RUN_DIRECTORY, data=table).equals(expected)
    with pytest.raises(TypeError, match="run"):
        gpusel.predict(run=RUN_DIRECTORY, run_dir=RUN_DIRECTORY, data=table)


def test_run_accepts_groups_and_out_by_position(tmp_path):
    X, y = make_classification(gene_count=4)
    groups = [index // 2 for index in range(len(y))]
    result = gpusel.run(X, y, groups, tmp_path, outer_folds=0, generations=1, resamples=2)
    assert result.data["groups"] == 20
    assert gpusel.Result.load(tmp_path) == result


def test_result_has_every_key_of_result_json_as_an_attribute():
    result = gpusel.Result.load(RUN_DIRECTORY)
    keys = read_document(RUN_DIRECTORY / "result.json")
    assert [key for key in keys if not hasattr(result, key)] == []
