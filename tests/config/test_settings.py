import re

import numpy as np
import pytest

from gpusel import InputError, Notice
from gpusel.config.settings import Settings, select_used_options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "pso"}, "`method` must be one of 'consensus', "),
        ({"runs": 1.5}, "`runs` must be an integer, got 1.5."),
        ({"folds": 1}, "`folds` must be at least 2, got 1."),
        ({"inertia": 0.7, "social": 0.5}, "at most 1, got `inertia=0.7` and `social=0.5`."),
        ({"elites": 5, "particles": 4}, "got `elites=5` and `particles=4`."),
        ({"include": ["a", "b"], "sizes": "1-3"}, "`include` names 2 genes, but `sizes` allows 1."),
    ],
)
def test_errors_quote_the_parameter_and_its_value(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Settings.from_options(**options)


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, ()), (np.int64(3), (3,)), ([5, 2, 5], (2, 5)), ("8, 2-6:2", (2, 4, 6, 8))],
)
def test_number_lists_are_parsed_sorted_and_deduplicated(value, expected):
    assert Settings.from_options(sizes=value).panel.sizes == expected


def test_explicit_option_overrides_classifier_default_which_overrides_method_default():
    scalings = [
        Settings.from_options(**options).to_options()["scaling"]
        for options in ({}, {"classifier": "elm"}, {"classifier": "elm", "scaling": "z-score"})
    ]
    assert scalings == ["rank-normal", "range", "z-score"]


def test_unused_settings_get_a_notice_and_are_omitted_from_the_report():
    settings = Settings.from_options(method="bpso", elites=2)
    with pytest.warns(Notice, match="`elites` has no effect here: it is for ga"):
        settings.report_unused_settings()
    used_options = select_used_options(settings.to_json_dict())
    assert "elites" not in used_options
    assert {"max_velocity", "kernel", "seed"} <= used_options.keys()
