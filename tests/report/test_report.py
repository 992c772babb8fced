import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gpusel
from gpusel.cli import app
from gpusel.report.figures import render_figure
from gpusel.report.page import render_html
from tests.helpers.synthetic import make_classification

pytestmark = pytest.mark.filterwarnings("ignore::gpusel.Notice")
FAST_OPTIONS = {"resamples": 10, "generations": 4, "outer_repeats": 2}
ESTIMATE_FIGURES = ["estimate", "heatmap", "gene_frequency", "by_size", "roc", "confusion"]


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.urls, self.text = [], [], ""
        self.feed(html)
        images = [url.split(",")[1] for url in self.urls if url.startswith("data:image/svg")]
        self.figure_texts = [
            set(ElementTree.fromstring(b64decode(image)).itertext()) for image in images
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_page_is_self_contained_and_starts_with_the_verdict(tmp_path):
    X, y = make_classification((30, 25), signal=0.5)
    X[0] = X[y != y[0]].mean(axis=0) * 2
    test = gpusel.Dataset(X[45:], y[45:])
    result = gpusel.run(X[:45], y[:45], test=test, permutations=2, out=tmp_path, **FAST_OPTIONS)
    page = ParsedPage((tmp_path / "report.html").read_text("utf-8"))
    assert all(url.startswith("data:") for url in page.urls)
    assert len(page.figure_texts) == 8
    expected_order = [
        result.verdict,
        "The panel:",
        "Accuracy on held-out",
        "test cohort",
        "Methods",
        "Nadeau",
    ]
    assert sorted(expected_order, key=page.text.index) == expected_order
    assert f"1{y[0]}{1 - y[0]}2 of 2" in page.text


def test_names_are_escaped_in_the_page_and_its_figures():
    genes, classes = ["<script>x</script>", "$x$", r"$\frac$", "a&b\x1b", "遺伝子"], ["_<b>", "$y$"]
    X, y = make_classification(gene_count=5)
    table = pd.DataFrame(X, columns=genes, index=[f"<i>{index}" for index in range(40)])
    result = gpusel.run(table, np.array(classes)[1 - y], n_genes=5, **FAST_OPTIONS)
    page = ParsedPage(render_html(result))
    assert (page.tags.count("script"), page.tags.count("i")) == (1, 0)
    assert all(name in page.text for name in genes + classes)
    assert {*genes[:3], genes[4], *classes} <= set().union(*page.figure_texts)


@pytest.mark.parametrize(
    ("sizes", "options", "names"),
    [
        ((12, 10, 9, 8), {}, [*ESTIMATE_FIGURES, "convergence"]),
        (
            (20, 20),
            {"method": "exhaustive", "max_genes": 2, "pool": 6},
            [*ESTIMATE_FIGURES, "curve"],
        ),
        (
            (20, 20),
            {"method": "bpso", "outer_folds": 0, "runs": 2},
            [*ESTIMATE_FIGURES[1:3], "convergence"],
        ),
        (
            (20, 20),
            {"method": "sc-ipso", "theta": (0.6, 0.7), "outer_folds": 0},
            ["heatmap", "convergence", "curve"],
        ),
    ],
)
def test_figures_depend_on_the_run_options(sizes, options, names):
    result = gpusel.run(*make_classification(sizes), **FAST_OPTIONS | options)
    assert list(gpusel.figures(result)) == names
    page = ParsedPage(render_html(result))
    assert len(page.figure_texts) == len(names)
    assert not re.search(r"\b(None|nan)\b|\[[a-z]+\]", page.text.split("Settings:")[0])


def test_roc_curve_area_matches_the_reported_auc():
    result = gpusel.run(*make_classification((50, 50), signal=0.2), **FAST_OPTIONS)
    x, y = gpusel.figures(result)["roc"].axes[0].lines[0].get_data()
    assert np.trapezoid(y, x) / 1e4 == pytest.approx(result.estimate["auc"], abs=0.01)


def test_report_command_reproduces_the_page_and_saves_figures(tmp_path):
    result = gpusel.run(*make_classification(), out=tmp_path, outer_folds=0)
    original_html = (tmp_path / "report.html").read_bytes()
    (tmp_path / "report.html").unlink()
    assert CliRunner().invoke(app, ["report", str(tmp_path), "--figures", "png"]).exit_code == 0
    assert (tmp_path / "report.html").read_bytes() == original_html
    assert (tmp_path / "heatmap.png").read_bytes() == render_figure(
        gpusel.figures(result)["heatmap"], "png"
    )
    gpusel.run(*make_classification(), out=tmp_path, outer_folds=0, overwrite=True)
    assert not list(tmp_path.glob("*.png"))


def test_single_class_cohort_has_no_balanced_accuracy():
    X, y = make_classification((30, 30), gene_count=8)
    result = gpusel.run(
        X[:40], y[:40], test=gpusel.Dataset(X[40:][y[40:] == 1], [1] * y[40:].sum()), outer_folds=0
    )
    assert result.test["balanced_accuracy"] is None
    html = render_html(result)
    assert "no balanced accuracy" in html
    assert "% of class 1 correctly" in html
    with pytest.raises(gpusel.InputError, match="contains samples of the training data"):
        gpusel.run(X, y, test=gpusel.Dataset(X, y))
