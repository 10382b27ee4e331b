"""Which features matter: SHAP, permutation, and how far the methods agree."""

from collections.abc import Iterator

import numpy as np

from xaudit.report.chart import DIVERGING, GREY, INK, Axis, Chart, Dots, Guide, shades
from xaudit.report.document import Block, Figure, Fold, Key, Section, Table, Text, long_table
from xaudit.report.fact_sheets import fact_sheets
from xaudit.report.page import Page, sentence
from xaudit.report.plots import bars
from xaudit.results.explanations import Agreement, Permutation, Shap, ShapPoints
from xaudit.results.models import metric_phrase
from xaudit.results.run import RANKING_METHODS
from xaudit.wording import count, interval, listing, number, percent

_BARS = 12


def section(page: Page) -> Section:
    methods, blocks = page.methods, []
    if page.model.fast_path:
        blocks.append(
            Text(
                "Explanations describe the model, not what causes the outcome. "
                f"{page.model.fast_path.note}",
                "note",
            )
        )
    shap = list(_shap(page, methods.shap)) if methods.shap else page.absent("shap")
    shuffled = (
        list(_permutation(page, methods.permutation))
        if methods.permutation
        else page.absent("permutation")
    )
    agreed = page.model.agreement
    return Section(
        "importance",
        "Which features matter",
        [
            *blocks,
            Section("shap", "SHAP", shap),
            Section("permutation", "Permutation importance", shuffled),
            Section(
                "agreement",
                "Do the methods agree?",
                list(_agreement(page, agreed))
                if agreed
                else [Text("Fewer than two rankings were computed.", "note")],
            ),
        ],
    )


def _shap(page: Page, shap: Shap) -> Iterator[Block]:
    names = list(shap.points)[:_BARS]
    labels, keys = (
        [page.label(name) for name in names],
        [
            Key("low to high value", DIVERGING, "box"),
            Key("a level", GREY, "dot"),
            Key("missing", INK, "dot"),
        ],
    )
    for output in page.outputs:
        means = dict(zip(shap.features, shap.mean_absolute[:, output]))
        first, total = max(names, key=means.__getitem__), sum(means.values())
        swarms = [
            _swarm(page, name, shap.points[name], output, at) for at, name in enumerate(names)
        ]
        of_class = f" for {page.data.outputs[output]}" * (page.data.task == "multiclass")
        yield Figure(
            [
                bars(
                    "Mean absolute SHAP value by feature",
                    labels,
                    [means[name] for name in names],
                    f"Mean absolute SHAP value ({page.scale_name(shap.unit)})",
                    title=f"Average size{of_class}",
                ),
                Chart(
                    "SHAP values of sampled rows",
                    Axis(kind="levels", levels=labels),
                    Axis(f"SHAP value ({page.scale_name(shap.unit)})"),
                    [Guide(0), *swarms],
                    title=f"Row by row{of_class}",
                ),
            ],
            f"{page.label(first)} contributes most{of_class}: {number(means[first])} on average, "
            f"{percent(means[first] / total)} of the total. "
            f"Each dot is one of {count(len(shap.points[first].values), 'row')}; to the right, it "
            f"adds to the {page.quantity(output)}."
            if total > 0
            else "No feature contributes anything.",
            keys,
        )
    if shap.interactions:
        rows = [
            (page.labels(pair.features), number(pair.strength, 2)) for pair in shap.interactions[:5]
        ]
        how = (
            "estimated, so weak ones are overstated" if shap.path == "general" else "path-dependent"
        )
        caption = (
            "Strongest interactions among the leading features, on "
            f"{count(shap.interaction_rows, 'row')} ({how})"
        )
        yield Table(
            ("Pair", f"Mean absolute joint effect ({page.scale_name(shap.unit)})"), rows, 1, caption
        )
    elif shap.path == "closed form":
        yield Text(f"In {page.scale_name(shap.unit)}, a linear model has no interactions.")
    accuracy = (
        "They are exact"
        if shap.exact
        else f"They are estimates with a typical standard error of {number(shap.standard_error, 2)}"
    )
    derived = [name for name in shap.features if page.data.features[name].formula]
    yield Text(
        f"{sentence(shap.value_function.replace('_', '-'))} values; the base value is "
        f"{shap.base_meaning}. {accuracy}, and add up to "
        f"every row's prediction within {max(shap.additivity_error, 1e-16):.0e}. "
        f"{page.basis(shap, shap.rows)}"
        + " Derived features get shares of their own here; the other methods credit their inputs."
        * bool(derived),
        "note",
    )
    yield fact_sheets("shap")


def _swarm(page: Page, name: str, points: ShapPoints, output: int, at: int) -> Dots:
    feature, values = page.data.features[name], points.shap[:, output]
    codes = np.array([feature.code(value) for value in points.values])
    known = np.sort(codes[~np.isnan(codes)])
    ranks = (np.searchsorted(known, codes) + np.searchsorted(known, codes, "right")) / (
        2 * max(len(known), 1)
    )
    if len(known) and (reach := np.ptp(ranks[~np.isnan(codes)])):
        ranks = (ranks - ranks[~np.isnan(codes)].min()) / reach
    colours = shades(
        np.where(np.isnan(codes), np.nan, ranks),
        (GREY, GREY) if feature.kind == "categorical" else DIVERGING,
    )
    # Dots fan out where they crowd.
    slot = np.digitize(values, np.linspace(values.min(), values.max(), 30))
    crowding = np.sqrt(np.bincount(slot)[slot] / np.bincount(slot).max())
    fan = (np.arange(len(values)) * 0.618034) % 1 - 0.5
    order = np.argsort(fan * 7 % 1, kind="stable")  # so that no colour is always on top
    return Dots(
        (at + 0.76 * fan * crowding)[order], values[order], [colours[n] for n in order], 2.8, 0.8
    )


def _permutation(page: Page, found: Permutation) -> Iterator[Block]:
    names, loss = [name for name in page.order if name in found.single], metric_phrase(found.loss)
    rises = found.importances()
    first, *others = sorted(names, key=lambda name: -rises[name])[:_BARS]
    plotted = [name for name in names if name in (first, *others)]
    shown = [found.single[name].difference for name in plotted]
    clear = sum(r.difference.low > 1e-9 * abs(rises[first]) for r in found.single.values())
    yield Figure(
        [
            bars(
                "Rise in loss when a feature is shuffled",
                [page.label(name) for name in plotted],
                [d.value for d in shown],
                f"Rise in {loss}, with 95% interval",
                [(d.low, d.high) for d in shown],
            )
        ],
        f"Shuffling {page.label(first)} matters most: it takes the {loss} from "
        f"{number(found.original)} to "
        f"{number(found.original + found.single[first].difference.value)}. The rise is clearly "
        f"above zero for {clear} of {count(len(names), 'feature')}.",
    )
    head = ("Shuffled", "Rise in loss", "Permuted ÷ original")
    rows = [
        (page.labels(r.features), interval(r.difference, 2), interval(r.ratio))
        for r in (*found.groups, *(found.single[n] for n in names))
    ]
    if found.groups:
        yield Table(
            head, rows[: len(found.groups)], 1, "Features that go together, shuffled as one"
        )
    yield Fold("Every feature's rise and ratio", [Table(head, rows[len(found.groups) :], 1)])
    yield Text(
        f"The mean of {len(found.single[first].repeats)} shuffles. {page.basis(found, found.rows)}",
        "note",
    )
    yield fact_sheets("permutation")


def _agreement(page: Page, found: Agreement) -> Iterator[Block]:
    def method(key: str) -> str:
        return RANKING_METHODS.get(key, key)

    if defined := [pair for pair in found.pairs if not np.isnan(pair.rank_correlation)]:
        weakest = min(defined, key=lambda pair: pair.rank_correlation)
        yield Text(
            f"The rankings agree least between {listing(map(method, weakest.methods))}: rank "
            f"correlation {number(weakest.rank_correlation, 2)}, "
            f"with {round(weakest.top_overlap * found.top)} of the top {found.top} in common."
        )
    if len(page.data.free) < len(page.data.names):
        yield Text("A derived feature's importance is shared equally among its inputs.", "note")
    ranked = next(iter(found.ranks.values()))
    rows = [
        [page.label(name), *(f"{ranks[name]:g}" for ranks in found.ranks.values())]
        for name in page.order
        if name in ranked
    ]
    yield from long_table(
        Table(["Rank by", *(sentence(method(key)) for key in found.ranks)], rows, 1), 10, "features"
    )
    for dispute in found.disputes:
        best, worst = (pick(dispute.ranks, key=dispute.ranks.__getitem__) for pick in (min, max))
        yield Text(
            f"{page.label(dispute.feature)} has rank {dispute.ranks[best]:g} by {method(best)}, "
            f"but {dispute.ranks[worst]:g} by {method(worst)}. "
            f"Likely cause: {dispute.cause[0].lower()}{dispute.cause[1:]}",
            "caution",
        )
    pairs = [
        (
            sentence(listing(map(method, p.methods))),
            number(p.rank_correlation, 2),
            percent(p.top_overlap),
        )
        for p in found.pairs
    ]
    yield Fold(
        "Every pair of methods",
        [Table(("Methods", "Rank correlation", f"Top {found.top} in common"), pairs, 1)],
    )
    yield fact_sheets("agreement")
