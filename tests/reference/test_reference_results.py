import json

import numpy as np
import pytest

from tests.reference.cases import RESULTS_PATH, list_cases

CASES = list_cases()
EXPECTED_RESULTS = json.loads(RESULTS_PATH.read_text())
EXACT_KEYS = ("genes", "run_genes", "labels", "subsets_scored")


def test_every_case_has_a_stored_result():
    assert list(EXPECTED_RESULTS) == list(CASES)


@pytest.mark.parametrize("name", CASES)
def test_seeded_result_is_unchanged(name):
    actual, expected = CASES[name](), EXPECTED_RESULTS[name]
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        if key in EXACT_KEYS:
            assert actual[key] == value, key
        else:  # the dual solver's rounding depends on the processor's vector width
            np.testing.assert_allclose(actual[key], value, rtol=1e-3, atol=5e-4, err_msg=key)
