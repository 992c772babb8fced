"""The methods paragraph for a manuscript, and its references."""

from typing import Any

from gpusel.errors import format_count
from gpusel.results.result import Result

REFERENCES = {
    "alba": "Alba E, García-Nieto J, Jourdan L, Talbi E-G. Gene selection in cancer classification "
    "using PSO/SVM and GA/SVM hybrid algorithms. IEEE Congress on Evolutionary Computation, 2007.",
    "han": "Han F, et al. A hybrid gene selection method based on gene scoring strategy and "
    "improved particle swarm optimization. BMC Bioinformatics, 2019.",
    "kennedy": "Kennedy J, Eberhart RC. A discrete binary version of the particle swarm algorithm. "
    "IEEE International Conference on Systems, Man, and Cybernetics, 1997.",
    "nadeau": "Nadeau C, Bengio Y. Inference for the generalization error. Machine Learning, 2003.",
    "nogueira": "Nogueira S, Sechidis K, Brown G. On the stability of feature selection "
    "algorithms. Journal of Machine Learning Research, 2018.",
}
SWARM_SIZE_TEMPLATE = "{particles} particles, {generations} generations"
METHOD_TEMPLATES = {
    "consensus": "forward selections by shrunken Mahalanobis distance on {resamples} half-size "
    "subsamples, whose votes guided a geometric particle swarm [alba] ("
    + SWARM_SIZE_TEMPLATE
    + ")",
    "gpso": "geometric particle swarm optimisation [alba] (" + SWARM_SIZE_TEMPLATE + ")",
    "ga": "a genetic algorithm [alba] (population {particles}, {generations} generations)",
    "bpso": "binary particle swarm optimisation [kennedy] (" + SWARM_SIZE_TEMPLATE + ")",
    "sc-ipso": "gene scoring and improved particle swarm optimisation [han] ("
    + SWARM_SIZE_TEMPLATE
    + ")",
    "exhaustive": "exhaustive search",
}
TRANSFORM_SENTENCES = {
    "none": "",
    "log": "Values were transformed to log2(1 + x). ",
    "log-cpm": "Counts were transformed to log2(1 + counts per million). ",
}
SCALING_DESCRIPTIONS = {
    "z-score": "z-scores",
    "rank-normal": "rank-based normal scores",
    "range": "the range -1 to 1",
}
FILTER_DESCRIPTIONS = {"f-test": "F statistic", "iic": "information index to classification"}


def build_methods_paragraph(result: Result) -> tuple[str, list[str]]:
    """The text with numbered citations, and the references in that order."""
    text = " ".join(
        [_describe_preprocessing(result), _describe_search(result), _describe_estimate(result)]
    )
    cited_keys = [key for key in REFERENCES if f"[{key}]" in text]
    cited_keys.sort(key=lambda key: text.index(f"[{key}]"))
    for number, key in enumerate(cited_keys, 1):
        text = text.replace(f"[{key}]", f"[{number}]")
    if result.test:  # after the citations, because a class name may look like one
        text += " " + _describe_test_cohort(result.test)
    return text, [REFERENCES[key] for key in cited_keys]


def _describe_preprocessing(result: Result) -> str:
    settings, data = result.settings, result.data
    return (
        f"Genes were selected from {data['genes']:,} measured in {data['samples']:,} samples of "
        f"{len(data['classes'])} classes, with gpusel {result.versions['gpusel']} (seed "
        f"{settings['seed']}). {TRANSFORM_SENTENCES[data['transform']]}Missing values, if any, "
        "were imputed with the gene's median, and each gene was scaled to "
        f"{SCALING_DESCRIPTIONS[settings['scaling']]}."
    )


def _describe_search(result: Result) -> str:
    settings, data = result.settings, result.data
    text = f"A panel of {format_count(len(result.genes), 'gene')} was selected"
    if result.pool:
        statistic = FILTER_DESCRIPTIONS[settings["filter"]]
        text += f" among the {data['genes_searched']:,} of highest {statistic}"
    metric = settings["metric"].replace("_", " ").replace("auc", "AUC")
    text += (
        f" by {METHOD_TEMPLATES[settings['method']].format_map(settings)}. Candidate panels were "
        f"compared by {metric} in stratified {data['folds_used']}-fold cross-validation of "
        f"{_describe_classifier(settings)}."
    )
    if len(result.runs) > 1:
        text += f" The best of {settings['runs']:,} runs by fitness was kept."
    if settings["include"]:
        required_genes = format_count(len(settings["include"]), "specified gene")
        text += f" Every panel had to contain {required_genes}."
    if settings["exclude"]:
        text += f" The search excluded {format_count(len(settings['exclude']), 'gene')}."
    return text


def _describe_classifier(settings: dict[str, Any]) -> str:
    class_weight = settings["class_weight"]
    if class_weight in (None, "none"):
        weights = ""
    elif class_weight == "balanced":
        weights = ", balanced class weights"
    else:
        weights = f", class weights {class_weight}"
    if settings["classifier"] == "svm":
        is_linear = settings["kernel"] == "linear"
        kernel = "linear kernel" if is_linear else f"RBF kernel, gamma = {settings['gamma']}"
        return f"a support vector machine ({kernel}, C = {settings['C']:g}{weights})"
    if settings["classifier"] == "elm":
        unit_count = settings["hidden"] or "up to 20"
        return f"an extreme learning machine ({unit_count} sigmoid units{weights})"
    return str(settings["classifier"])


def _describe_estimate(result: Result) -> str:
    if not (estimate := result.estimate):
        return "Accuracy on new samples was not estimated."
    low, high = estimate["interval"]
    grouping = ", keeping each group's samples together" if result.data["groups"] else ""
    text = (
        "Accuracy on new samples was estimated by nested cross-validation: all of these steps were "
        f"repeated on each training set of stratified {estimate['folds']}-fold cross-validation "
        f"with {format_count(estimate['repeats'], 'repeat')}{grouping}. The held-out balanced "
        f"accuracy was {estimate['balanced_accuracy']:.1%} (95% confidence interval {low:.1%} to "
        f"{high:.1%}, by the corrected resampled t method [nadeau] or Wilson's, whichever was "
        f"wider), and the stability of the selection [nogueira] was {estimate['stability']:.2f}."
    )
    if result.p_value is not None:
        count = format_count(len(result.permutation_scores), "permutation")
        text += f" Repeating the procedure on {count} of the labels gave p = {result.p_value:.2g}."
    return text


def _describe_test_cohort(test: dict[str, Any]) -> str:
    recalls = ", ".join(f"{recall:.1%} of class {name}" for name, recall in test["recall"].items())
    rescaling = ", with each gene scaled within that cohort" if test["rescaled"] else ""
    return (
        f"In an external cohort of {format_count(test['samples'], 'sample')}{rescaling}, the "
        f"panel classified {recalls} correctly."
    )
