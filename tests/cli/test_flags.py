import pytest
from typer.testing import CliRunner

import gpusel
from gpusel.cli import app
from gpusel.cli.flags import collect_flags, replace_parameters_with_flags
from gpusel.errors import InputError, emit_notice

FLAGS = collect_flags(app)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass `outer_folds=0`.", "Pass --outer-folds 0."),
        ("Raise `pool` or `C`.", "Raise --pool or --C."),
        ("`rescale=True` or `check_scale=False`", "--rescale or --no-check-scale"),
        ("`overwrite=False`, `pool=None`", "no --overwrite, no --pool"),
        ("`transform='none'`, `device=\"cpu\"`", "--transform none, --device cpu"),
        ("`columns='GSM*'`, `target='cell type'`", "--columns 'GSM*', --target 'cell type'"),
    ],
)
def test_quoted_parameters_become_flags(message, expected):
    assert replace_parameters_with_flags(message, FLAGS) == expected


@pytest.mark.parametrize("message", ["`y`", "`cv=3`", "`data`", "`gpusel predict`", "the pool"])
def test_text_that_names_no_option_is_unchanged(message):
    assert replace_parameters_with_flags(message, FLAGS) == message


def test_commands_print_flags_in_errors_and_notices(monkeypatch):
    def raise_input_error(*arguments, **options):
        emit_notice("Raise `pool`.")
        raise InputError("Pass `genes_in='rows'`.")

    monkeypatch.setitem(vars(gpusel), "read_dataset", raise_input_error)
    invocation = CliRunner().invoke(app, ["score", "example", "--panel", "A"])
    assert invocation.exit_code == 2
    assert invocation.stderr == "Note: Raise --pool.\nError: Pass --genes-in rows.\n"
