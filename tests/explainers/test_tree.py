import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from tests.helpers import ROOT, compute, fitted, mixed, rows_of, schema_of, trained
from xaudit.commands.run import opening, steps
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.data.records import Feature
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.explainers.surrogate.fitting import fit_tree
from xaudit.explainers.tree import clauses, describe
from xaudit.explainers.tree.records import TreeSettings
from xaudit.explainers.tree_cases import compute as local

NAMES = {"income": 'net "income" (€)', "age": "it's\nage", "region": "class", "owner": "1 own\\er"}


def awkward(task):
    frame = mixed(task, 800)
    frame["region"] = frame.region.replace({"north": "n'\"); x", "south": "東京"})
    frame.loc[::17, "owner"] = frame.loc[::13, "joined"] = None
    return frame.rename(columns=NAMES)


def views(task):
    subject = trained(awkward(task), "tree", {"min_samples_leaf": 4})
    yield subject, describe.view_of_model(subject), subject.model.predict
    for kind in ("crisp", "probabilistic"):
        view = fit_tree(subject, max_leaves=20, kind=kind)
        yield subject, view, view.predict


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_the_code_and_the_rules_reproduce_the_tree_on_every_row(task):
    for subject, view, predict in views(task):
        found, data = describe.describe(view, subject.test, TreeSettings(refits=2), 0), subject.data
        X = np.r_[subject.fitted.X, subject.test.X]
        X[::29, 1] = np.nan  # where training had no gap
        expected, namespace = predict(X), {}
        exec(found.code, namespace)
        coded = [namespace["predict"](subject.values(x)) for x in X]
        coded = [[p[name] for name in data.outputs] if data.classes else [p] for p in coded]
        assert_allclose(coded, expected, atol=1e-12)
        matches = np.array(
            [
                np.all(
                    [
                        clauses.holds(
                            c, data.features[c.feature], X[:, data.names.index(c.feature)]
                        )
                        for c in rule.clauses
                    ],
                    axis=0,
                )
                for rule in found.rules
            ]
        )
        assert (matches.sum(axis=0) == 1).all()
        assert_allclose(
            [found.rules[at].value for at in matches.argmax(axis=0)], expected, atol=1e-12
        )
        assert all(
            len({c.feature for c in rule.clauses}) == len(rule.clauses) for rule in found.rules
        )
        assert sum(rule.rows for rule in found.rules) == len(view.rows)


def test_the_rules_as_printed_divide_the_rows_as_the_tree_does():
    X = np.random.default_rng(0).normal(size=(500, 2)) * [1e-4, 1e6]
    rows = rows_of(X, np.sin(X[:, 0] * 3e4) + X[:, 1] / 1e6)
    subject = fitted(schema_of(2), rows, rows, "tree", {"max_leaf_nodes": 60})
    leaves = subject.model.estimator.apply(X)
    rules = describe.explain(subject, TreeSettings(refits=2)).tree.rules
    assert len(rules) > 1
    for rule in rules:
        test = " and ".join(c.text for c in rule.clauses).replace("≤", "<=").replace("≥", ">=")
        met = [eval(test.replace(",", ""), {"x0": a, "x1": b}) for a, b in X]
        assert (met == (leaves == rule.leaf)).all()


def test_importance_and_the_cost_of_pruning_equal_scikit_learns():
    X = np.random.default_rng(0).normal(size=(1200, 3))
    y = X[:, 0] + X[:, 1] ** 2 + np.random.default_rng(1).normal(size=1200) > 1
    subject = fitted(
        schema_of(3, "ab"), rows_of(X[:900], y[:900]), rows_of(X[900:], y[900:]), "tree"
    )
    found = describe.explain(subject, TreeSettings(leaves=4)).tree
    assert_allclose(list(found.importance.values()), subject.model.estimator.feature_importances_)
    pruned = DecisionTreeClassifier(max_leaf_nodes=4).fit(X[:900], y[:900]).predict_proba(X[900:])
    assert found.pruning.shown_score == pytest.approx(roc_auc_score(y[900:], pruned[:, 1]))
    assert found.pruning.score == pytest.approx(roc_auc_score(y[900:], subject.predictions))


def test_ways_into_other_leaves_are_confirmed_by_the_model():
    subject = trained(mixed(), "tree", {"max_leaf_nodes": 10})
    cases = local.explain(subject, CounterfactualSettings(immutable=["age"])).cases
    assert len(cases) == len(subject.cases) > 0
    for case in cases:
        assert case.counterfactuals
        for leaf, item in case.counterfactuals.items():
            x = [
                [
                    subject.data.features[n].code(v)
                    for n, v in (item.original | item.changes).items()
                ]
            ]
            assert subject.model.estimator.apply(subject.model.encoder(np.array(x))) == [leaf]
            assert (item.prediction >= 0.5) != (item.original_prediction >= 0.5)
            assert "age" not in item.changes


def test_ways_into_other_leaves_spare_protected_columns_and_leave_only_the_adverse_class():
    frame = mixed()
    frame["y"] = np.where((frame.owner == "no") & (frame.age > 40), "bad", "good")
    config = {"adverse": "bad", "checks": {"protected": ["owner"]}}
    results = compute(frame, ["tree"], models={"m": {"type": "tree"}}, **config)
    cases = results.models["m"].explanations.tree_cases.cases
    ways = [way for case in cases for way in case.counterfactuals.values()]
    assert {case.outcome.split()[0] for case in cases} == {"bad", "good"}
    assert {(*way.changes, way.original_prediction) for way in ways} == {("age", 1)}


@pytest.fixture(scope="module")
def iris():
    inputs = opening.open_inputs(Source.open(ROOT / "configs/iris.yaml"), Engine())
    return steps.compute(inputs, Engine()).results("tree").explanations


def test_iris_has_the_three_splits_and_four_rules_of_its_source(iris):
    tree = iris.tree.tree
    splits = [re.split(" [<≤] ", node.text) for node in tree.diagram if node.yes is not None]
    assert [(name[:11].replace("_", " "), cut) for name, cut in splits] == [
        ("petal lengt", "2.45"), ("petal width", "1.75"), ("petal lengt", "4.95"),
    ]  # fmt: skip
    assert [(rule.outcome.split()[0], rule.rows) for rule in tree.rules] == [
        ("setosa", 50), ("versicolor", 48), ("virginica", 6), ("virginica", 46),
    ]  # fmt: skip
    assert len(tree.partition.cells) == 4 and not tree.partition.others_used
    # The first split ties with one on petal width, so the refits disagree.
    assert len(tree.root_features) == 2 and 0.2 < tree.recurrences[0].share < 0.8


@pytest.mark.parametrize("least", [20, 0.02])
def test_refits_find_a_clear_split_behind_levels_too_rare_for_a_leaf(least):
    generator = np.random.default_rng(0)
    level = generator.choice(5, 1000, p=[0.005, 0.005, 0.005, 0.485, 0.5])
    X = np.column_stack([level, generator.normal(size=(1000, 2))])
    features = [Feature(name="kind", kind="categorical", levels=list("abcde"))]
    features += [Feature(name=name, kind="numeric", decimals=3) for name in ("noise", "signal")]
    rows = rows_of(X, X[:, 2] > 0)
    subject = fitted(schema_of(features), rows, rows, "tree", {"min_samples_leaf": least})
    tree = describe.explain(subject, TreeSettings(refits=5)).tree
    assert tree.root_features == {"signal": 1} and tree.recurrences[0].share == 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("levels", [2, 3])
def test_a_split_recurs_whichever_of_its_two_levels_a_refit_names(levels, seed):
    generator = np.random.default_rng(seed)
    level, numbers = generator.integers(levels, size=900), generator.normal(size=(900, 2))
    features = [Feature(name="kind", kind="categorical", levels=list("abc"[:levels]))]
    features += [Feature(name=name, kind="numeric", decimals=3) for name in ("one", "other")]
    # Each side has a split of its own. With three levels, that of b against c is on one side.
    y = np.choose(level, [100 + (numbers[:, 0] > 0), numbers[:, 1] > 0, 10])
    rows = rows_of(np.column_stack([level, numbers]), y)
    params = {"max_depth": 2, "random_state": seed}
    subject = fitted(schema_of(features), rows, rows, "tree", params)
    tree = describe.explain(subject, TreeSettings(refits=12)).tree
    assert [one.share for one in tree.recurrences] == [1, 1, 1]


def test_iris_row_42_is_setosa_until_its_petals_are_longer(iris):
    assert list(iris.cases.cases[0].values.values()) == [4.4, 3.2, 1.3, 0.2]
    case, namespace = iris.tree_cases.cases[0], {}
    assert case.row == 42 and case.outcome.startswith("setosa") and len(case.steps) == 1
    assert [one.actual for one in case.exemplars] == ["setosa"] * 3
    assert case.what_ifs[0].value == 2.5 and case.what_ifs[0].outcome.startswith("versicolor")
    exec(iris.tree.tree.code, namespace)
    longer = namespace["predict"](iris.cases.cases[0].values | {case.what_ifs[0].feature: 2.7})
    assert max(longer, key=longer.get) == "versicolor"
