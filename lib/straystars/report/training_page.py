"""The page of `train`: how good each classifier is."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.classify.metrics import purity
from straystars.config import Config
from straystars.report.cells import Heading, Table, number_cell, text_cell
from straystars.report.halo import halo_figures, importance_figure
from straystars.report.page import Chapter, Methods, Plot, Section
from straystars.report.style import BLUE, VERMILION, new_figure, plain_log_axis
from straystars.report.words import counted, figures

Metrics = Mapping[str, Any]

_LEADING_FEATURES = 10
_PAPERS = {
    "default": {
        "Marchetti+2017": "searching for hypervelocity stars with a classifier",
        "Veljanoski+2019": "classifying halo stars with boosted trees",
        "Chen & Guestrin 2016": "XGBoost",
    },
    "marchetti2017": {"Marchetti+2017": "the network and its funnel"},
    "veljanoski2019": {"Veljanoski+2019": "the samples, features and tuning", "Chen & Guestrin 2016": "XGBoost"},
}


def training_chapter(metrics: Metrics, outcomes: pa.Table | None, config: Config) -> Chapter:
    """`outcomes` is `halo_outcomes.parquet`, which there is if any model is for the halo."""
    models = metrics["models"]
    rows = [{"name": name, **found, **found["rows"]} for name, found in models.items()]
    sections = [Section("Every model", tables=[Table.of(_HEADINGS, rows, _NOTE)])]
    for name, found in models.items():
        if found["target"] == "halo":
            drawn = halo_figures(name, _with_leading_features(found), outcomes).items()
            plots = [Plot(f"{name}_{title.split()[-1].lower()}", title, figure) for title, figure in drawn]
            sections.append(Section(name, plots=sorted(plots, key=lambda plot: not plot.is_wide)))
        else:
            sections.append(_fast_section(name, found))
    first = {found["target"]: name for name, found in reversed(models.items())}
    results = [f"{name} {_result(models[name])}" for name in models if name in first.values()]
    details = ["These figures hold for stars like those in the training catalogue. Real stars differ from a mock."]
    headline = f"Trained {counted(len(models), 'classifier')}: {'; '.join(results)}."
    return Chapter("Training", headline, details, sections, _methods(metrics, config))


def _result(found: Metrics) -> str:
    if found["target"] == "halo":
        return f"finds {found['recall']:.0%} of halo stars at {found['precision']:.0%} precision"
    cost = f"{found['false_positives_per_million']:,.0f} false positives per million"
    if not found["false_positives"]:
        return f"finds {found['recall']:.0%} of ejected stars, and none of {found['true_negatives']:,.0f} others"
    return f"finds {found['recall']:.0%} of ejected stars at {cost}"


def _fast_section(name: str, found: Metrics) -> Section:
    plots = [_curve_plot(name, found)] if "curve" in found else []
    if "importance" in found:
        plots.append(Plot(f"{name}_importance", "Feature importance", importance_figure(_with_leading_features(found))))
    if "swarm_mcc" in found:
        figure = new_figure(5.3, 3.4)
        axes = figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "best validation MCC"})
        axes.plot(found["swarm_mcc"], "o-")
        plots.append(Plot(f"{name}_swarm", "The particle swarm", figure))
    return Section(
        name, [_purity(found)], tables=[_funnel_table(found["funnel"])] if "funnel" in found else [], plots=plots
    )


def _purity(found: Metrics) -> str:
    """No false positive is no proof of a rate of zero: fewer than 3 are then expected, at 95% confidence."""
    rarity, others = found["real_per_million"], found["false_positives"] + found["true_negatives"]
    supposing = f"If hypervelocity stars are {rarity:g} in a million, they are"
    basis = f"{counted(found['false_positives'], 'false positive')} among {others:,.0f} ordinary test stars"
    if found["false_positives"]:
        return f"{supposing} {figures(100 * found['purity'], 2)}% of this model's selection. That rests on {basis}."
    least = purity(found["recall"], 3e6 / others, rarity)
    return f"{supposing} at least {figures(100 * least, 2)}% of this model's selection. That rests on {basis}."


def _with_leading_features(found: Metrics) -> dict[str, Any]:
    """A long tail of features is shown as one bar."""
    ranked = sorted(found["importance"].items(), key=lambda item: -item[1])
    if len(ranked) <= 2 * _LEADING_FEATURES:
        return dict(found)
    tail = dict(ranked[_LEADING_FEATURES:])
    return {**found, "importance": dict(ranked[:_LEADING_FEATURES]) | {f"{len(tail)} others": sum(tail.values())}}


def _curve_plot(name: str, found: Metrics) -> Plot:
    figure = new_figure(5.3, 3.8)
    axes = figure.subplots()
    least = 1e6 / (found["false_positives"] + found["true_negatives"])  # one false positive
    points = [*found["curve"], found]
    rates, recalls = np.array([[point["false_positives_per_million"], point["recall"]] for point in points]).T
    is_limit, rates = rates == 0, np.maximum(rates, least)
    axes.plot(rates[:-1], recalls[:-1], color=BLUE)
    axes.plot(rates[is_limit], recalls[is_limit], "<", rates[~is_limit], recalls[~is_limit], "o", color=BLUE)
    axes.plot(rates[-1], recalls[-1], "s", color=VERMILION, markersize=7, label="the threshold in use")
    axes.set(xlabel="false positives per million", ylabel="recall", xlim=(least / 2, 3 * rates.max()), ylim=(0, 1.03))
    plain_log_axis(axes, "x")
    axes.legend(loc="lower right")
    caption = "On the test stars. An arrowhead had no false positive, and stands at the rate of one."
    return Plot(f"{name}_recall", "Recall and its cost", figure, caption)


def _funnel_table(shares: Metrics) -> Table:
    def share(kind: str) -> Heading:
        return Heading(f"{kind.capitalize()} left", lambda row: number_cell(100 * shares[kind][row["cut"]]), "%")

    cut = Heading("After the cut", lambda row: text_cell(row["cut"]), is_number=False)
    return Table.of([cut, *map(share, shares)], [{"cut": cut} for cut in shares["ejected"]])


def _methods(metrics: Metrics, config: Config) -> Methods:
    train, method = config.train, metrics["method"]
    how = {
        "default": "The models are boosted trees on physical features, fitted with XGBoost on Spark.",
        "marchetti2017": "The model is the neural network of Marchetti+2017, on the five astrometric parameters.",
        "veljanoski2019": f"The models are the boosted trees of Veljanoski+2019, labelled by {config.halo.labels} and "
        f"tuned in {counted(config.halo.trials, 'trial')} of {config.halo.folds}-fold cross-validation.",
    }
    split = (
        f"Of the stars, {train.validation_share:.0%} were kept for validation, and another {train.test_share:.0%} for "
        f"the figures on this page alone. The random seed was {config.seed}."
    )
    return Methods([f"{how[method]} {split}"], _PAPERS[method])


def _number(title: str, key: str, form: str) -> Heading:
    return Heading(title, lambda row: number_cell(row.get(key), form.format))


_HEADINGS = (
    Heading("Model", lambda row: text_cell(row["name"]), is_number=False),
    _number("Examples", "positives", "{:,.0f}"),
    _number("Other stars", "negatives", "{:,.0f}"),
    _number("Recall", "recall", "{:.3f}"),
    _number("Precision", "precision", "{:.3f}"),
    _number("False positives per million", "false_positives_per_million", "{:,.0f}"),
    _number("MCC", "mcc", "{:.3f}"),
    _number("Past the gate", "gate_pass_share", "{:.1%}"),
    _number("Lost at the gate", "gate_loss", "{:.2%}"),
)
_NOTE = (
    "Precision and MCC hold at the catalogue's own mix of stars, in which hypervelocity stars are far commoner than in "
    "the sky."
)
