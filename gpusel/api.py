"""The functions `run`, `predict` and `score_panel`.

The module is not named `run`, because that would shadow the function `gpusel.run`.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from gpusel.compute.devices import choose_device, limit_blas_threads
from gpusel.config.groups import normalize_gene_names
from gpusel.config.settings import SCORING_GROUPS, Settings
from gpusel.datasets.dataset import Dataset, convert_to_dataset
from gpusel.errors import InputError, emit_notice, format_names, record_notices
from gpusel.evaluation import external_cohort
from gpusel.output_directory import (
    RESULT_FILE_NAMES,
    OutputDirectory,
    check_not_inputs,
    open_numbered_directory,
)
from gpusel.readers import read_dataset
from gpusel.results.result import Result
from gpusel.selection.panel_scoring import compute_panel_metrics
from gpusel.selection.selection_data import SelectionData
from gpusel.study import StudyProgress, run_study
from gpusel.version import __version__

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")
T = TypeVar("T")

RESOURCE_SETTINGS = ("jobs", "max_memory", "worker_timeout")
"""These do not affect the result, so a run may resume with different values."""


def run(
    data: Any,
    y: Any = None,
    groups: Any = None,
    out: str | PathLike[str] | None = None,
    *,
    test: Any = None,
    rescale: bool = False,
    under: str | PathLike[str] | None = None,
    overwrite: bool = False,
    scheduler: Any = None,
    progress: StudyProgress | None = None,
    **options: Any,
) -> Result:
    """Selects a small panel of genes, and estimates its accuracy by nested cross-validation.

    Parameters
    ----------
    data : Dataset, path, "example", or a DataFrame or array of shape (samples, genes)
        Raw values. Imputation and scaling are fitted on each training set.
    y, groups : array of shape (samples,), or the name of a column of `data`
        Each sample's class, and its patient or batch. A Dataset already contains both.
    out : path, optional
        The output directory. An interrupted run resumes from the checkpoint in it.
    test : Dataset, DataFrame or path, optional
        An external, labelled cohort to score the panel on.
    rescale : bool
        Scales each gene within the test cohort; see `Predictor.predict`.
    under : path, optional
        Instead of `out`: the parent of a new output directory that is named after the data. With
        neither, no result files are written.
    overwrite : bool
        Whether an existing result in `out` may be replaced.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : callable, optional
        Called periodically with the completed and the total work, in subsets. Every stage counts
        toward it, from preprocessing to evaluation.
    **options
        The command's settings, with underscores: `method`, `max_genes`, `permutations` and so on.

    Examples
    --------
    >>> result = run("example", n_genes=3)
    >>> len(result.genes), result.better_than_chance
    (3, True)
    """
    settings = Settings.from_options(**options)
    dataset = _load_dataset(data, y, groups)
    test_dataset = None if test is None else _load_test_cohort(test, dataset, y, groups)
    if out is not None:
        input_files = dataset.origin.files + (test_dataset.origin.files if test_dataset else ())
        check_not_inputs([Path(out, name) for name in RESULT_FILE_NAMES], input_files)
    with ExitStack() as stack:
        directory = _open_output_directory(dataset, settings, out, under, overwrite)
        checkpoint = stack.enter_context(directory).checkpoint if directory else None
        notices = stack.enter_context(record_notices())
        stack.enter_context(limit_blas_threads())
        selection_data = SelectionData(dataset, settings.panel, settings.preprocessing)
        if test_dataset:  # rejects unknown labels before the search starts
            external_cohort.encode_true_labels(test_dataset, selection_data.outcome.class_names)
        result = run_study(selection_data, settings, scheduler, checkpoint, progress)
        test_error = None
        if test_dataset:
            try:
                result = _add_test_scores(result, test_dataset, rescale)
            except InputError as error:
                notices.append(test_error := f"The test cohort was not scored. {error}")
        result = replace(
            result, notices=dataset.notices + notices, folder=directory.path if directory else None
        )
        if directory:
            directory.write_result(result)
    if test_error and directory:
        raise InputError(
            f"{test_error} The run is saved in {directory.path}, for `gpusel predict`."
        )
    if test_error:  # raising would discard the result, which is saved nowhere
        emit_notice(test_error)
    return result


def _add_keyword_alias(alias: str, name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Makes a function accept the keyword `alias` for its parameter `name`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def call_function(*arguments: P.args, **keywords: P.kwargs) -> T:
            if alias in keywords and name not in keywords:
                keywords[name] = keywords.pop(alias)
            return function(*arguments, **keywords)

        return call_function

    return decorate


@_add_keyword_alias("run", "run_dir")
def predict(
    run_dir: str | PathLike[str], data: Any, *, rescale: bool = False, check_scale: bool = True
) -> "pd.DataFrame":
    """Classifies new samples with a saved run's panel.

    Parameters
    ----------
    run_dir : path
        A run's output directory, or its `panel.json`. The keyword `run` is an alias.
    data : Dataset, path, DataFrame or array
    rescale, check_scale : bool
        See `Predictor.predict`, which also describes the returned columns.
    """
    return external_cohort.classify_with_saved_panel(
        run_dir, data, rescale=rescale, check_scale=check_scale
    ).to_table()


def score_panel(data: Any, panel: Sequence[str], **options: Any) -> dict[str, float]:
    """Cross-validates one panel, with the preprocessing and folds of `run`.

    If the panel was selected on these samples, the metrics are search scores, and overstate its
    accuracy on new samples.

    Parameters
    ----------
    data : Dataset, path or "example"
    panel : sequence of str
        Gene names.
    **options
        The preprocessing, classifier, cross-validation and hardware settings of `run`, and the
        `method` whose defaults apply to them.

    Returns
    -------
    dict
        accuracy, balanced_accuracy, mcc, auc and margin_loss.
    """
    accepted_names = {setting.name for group in SCORING_GROUPS for setting in fields(group)}
    if unknown_names := options.keys() - accepted_names - {"method", "exclude"}:
        raise InputError(f"score_panel has no setting {format_names(sorted(unknown_names))}.")
    settings = Settings.from_options(**options)
    device = choose_device(settings.compute, settings.model, cpu_seconds=0)
    settings.report_unused_settings()
    selection_data = SelectionData(_load_dataset(data), settings.panel, settings.preprocessing)
    return compute_panel_metrics(selection_data, normalize_gene_names(panel), settings, device)


def _load_dataset(
    data: Any, y: Any = None, groups: Any = None, *, known_genes: Sequence[str] = ()
) -> Dataset:
    if isinstance(data, str | PathLike):
        if not all(column is None or isinstance(column, str) for column in (y, groups)):
            raise InputError("If `data` is a path, `y` and `groups` must be column names.")
        return read_dataset(data, target=y, groups=groups, known_genes=known_genes)
    return convert_to_dataset(data, y, groups)


def _load_test_cohort(test: Any, training_data: Dataset, y: Any, groups: Any) -> Dataset:
    """`y` and `groups` apply to the test cohort only if they are column names."""
    column_names = (
        column if isinstance(column, str) and not isinstance(test, Dataset) else None
        for column in (y, groups)
    )
    test_dataset = _load_dataset(test, *column_names, known_genes=training_data.genes)
    external_cohort.check_disjoint(test_dataset, training_data)
    return test_dataset


def _add_test_scores(result: Result, test_dataset: Dataset, rescale: bool) -> Result:
    predictions = result.predictor.classify(test_dataset, rescale=rescale)
    scores = external_cohort.score_predictions(predictions)
    return replace(result, test=scores | {"rescaled": rescale})


def _open_output_directory(
    dataset: Dataset,
    settings: Settings,
    out: str | PathLike[str] | None,
    under: str | PathLike[str] | None,
    overwrite: bool,
) -> OutputDirectory | None:
    if out is None and under is None:
        return None
    identity = {"gpusel": __version__, "the data's checksum": dataset.compute_checksum()}
    identity |= {
        name: value
        for name, value in settings.to_json_dict().items()
        if name not in RESOURCE_SETTINGS
    }
    if out is not None:
        return OutputDirectory(Path(out), identity, overwrite=overwrite)
    return open_numbered_directory(Path(under or ""), dataset.source, identity, overwrite=overwrite)
