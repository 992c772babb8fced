"""Seeded runs of every method, classifier and engine, whose results a refactoring must preserve.

After a deliberate change of results, `python -m tests.reference.cases` rewrites `results.json`.
"""

import json
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB

import gpusel
from tests.helpers.synthetic import draw_mixed_masks, make_classification

RESULTS_PATH = Path(__file__).with_name("results.json")
METHODS = ("consensus", "gpso", "ga", "bpso", "sc-ipso", "exhaustive")
METRICS = ("accuracy", "balanced_accuracy", "mcc", "auc", "margin_loss")
MODELS = {
    "linear": {"classifier": "svm"},
    "rbf": {"classifier": "svm", "kernel": "rbf"},
    "elm": {"classifier": "elm"},
}
ENGINES = ("native", "library")
CLASS_SIZES = {"binary": (26, 18), "multiclass": (17, 14, 12), "large": (170, 130)}


def run_study(method, class_sizes, **options):
    X, y = make_classification(class_sizes, gene_count=90, seed=11, signal=0.35)
    options = {"particles": 8, "generations": 5, "folds": 3, "runs": 2, "max_genes": 3} | options
    if method in ("exhaustive", "sc-ipso"):
        options |= {"pool": 7, "subsets": 21}
    if options.get("engine") != "native" and "classifier" in options:  # one fit at a time is slow
        options |= {"runs": 1, "max_genes": None, "n_genes": 2}
    study = {"outer_folds": 2, "outer_repeats": 1, "permutations": 1}
    with warnings.catch_warnings(action="ignore", category=gpusel.Notice):
        result = gpusel.run(X, y, method=method, seed=5, device="cpu", **study | options)
    return {
        "genes": result.genes,
        "run_genes": [panel.genes for panel in result.runs],
        "run_fitness": [panel.fitness for panel in result.runs],
        "subsets_scored": [panel.subsets_scored for panel in result.runs],
        "search_scores": [result.panel.search_scores[name] for name in METRICS],
        "confusion": result.confusion.to_numpy().tolist(),
        "baselines": result.baselines.select_dtypes("number").to_numpy().tolist(),
        "permutation_scores": result.permutation_scores,
    }


def score_subsets(class_sizes, **options):
    X, y = make_classification(class_sizes, gene_count=140, seed=12, signal=0.35)
    scorer = gpusel.SubsetScorer(np.tanh(X), y, cv=4, device="cpu", **options)
    masks = draw_mixed_masks(140, (1, 3, 4, 7, 12, 30, 70, 140))
    return {
        "labels": ["".join(map(str, row)) for row in scorer.predict(masks)],
        "decisions": scorer.decision_function(masks).reshape(len(masks), -1)[:, :3].tolist(),
    } | {name: scorer.score(masks, name).tolist() for name in METRICS}


def list_cases():
    """Each case's name, and the function that computes its result."""
    cases = {}
    for model, engine in product(MODELS, ENGINES):
        options = MODELS[model] | {"engine": engine}
        for data, class_sizes in CLASS_SIZES.items():
            cases[f"score/{model}/{engine}/{data}"] = partial(score_subsets, class_sizes, **options)
        for method, data in product(METHODS, ("binary", "multiclass")):
            if engine == "native" or data == "binary":
                name = f"{method}/{model}/{engine}/{data}"
                cases[name] = partial(run_study, method, CLASS_SIZES[data], **options)
    binary = CLASS_SIZES["binary"]
    for method in METHODS:
        cases[f"{method}/estimator"] = partial(run_study, method, binary, classifier=GaussianNB())
    for method in ("gpso", "ga", "bpso"):
        unbounded = {"max_genes": None, "particles": 40, "generations": 25}
        cases[f"{method}/unbounded"] = partial(run_study, method, binary, **unbounded)
    for metric in ("balanced_accuracy", "auc", "margin_loss"):
        options = {"metric": metric, "mutation": "add-drop-swap", "include": ["9"]}
        cases[f"gpso/{metric}"] = partial(run_study, "gpso", binary, **options)
    return cases


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(run())}" for name, run in list_cases().items())
    RESULTS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
