import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.helpers import load, mixed, saved
from xaudit.data.preparing import split
from xaudit.data.records import Feature
from xaudit.data.rows import TEST, TRAIN, VALIDATION
from xaudit.data.summaries import association

FRAME = mixed(rows=1000).assign(
    key=lambda f: [f"k{n}" for n in f.index], shop=lambda f: f.index % 97
)


def test_a_random_split_is_stratified_and_fixed_by_the_seed():
    _, rows = load(FRAME)
    assert np.bincount(rows.part).tolist() == [600, 200, 200]
    assert abs(rows.of("test").y.mean() - rows.y.mean()) <= 1 / 200
    assert (split.at_random(rows.y, 0.2, 0.2, 1) != rows.part).any()
    assert (load(FRAME)[1].part == rows.part).all()


@pytest.mark.parametrize("how", [None, {"method": "group", "column": "shop"}])
def test_a_row_keeps_its_part_when_the_file_grows_and_is_reordered(how):
    small, large = (
        load(f, how, id="key")[1] for f in (FRAME[:500], FRAME.sample(frac=1, random_state=0))
    )
    assert dict(zip(small.ids, small.part)).items() <= dict(zip(large.ids, large.part)).items()


def test_no_group_or_timestamp_straddles_two_parts():
    summary, rows = load(FRAME, {"method": "group", "column": "shop"})
    assert FRAME.assign(part=rows.part).groupby("shop").part.nunique().max() == 1
    assert "shop" not in summary.features
    _, rows = load(FRAME, {"method": "time", "column": "joined"})
    spans = FRAME.joined.groupby(rows.part).agg(["min", "max"])
    assert (
        spans["max"][TRAIN]
        < spans["min"][VALIDATION]
        <= spans["max"][VALIDATION]
        < spans["min"][TEST]
    )


def test_given_files_may_order_and_spell_their_columns_differently(tmp_path):
    test = saved(FRAME[800:].iloc[:, ::-1].rename(columns=str.upper), tmp_path, "test.csv")
    _, rows = load(FRAME[:800], {"method": "given"}, test=test)
    assert rows.of("test").X[:, 1].tolist() == FRAME.age[800:].tolist()
    assert len(rows.of("validation")) == 160


def test_folds_keep_groups_whole_and_time_in_order():
    _, rows = load(FRAME, {"method": "group", "column": "shop"})
    folds = split.folds(rows, 4, False, True, 0)
    assert (sum(scored for _, scored in folds) == 1).all()
    assert not any(set(rows.clusters[fit]) & set(rows.clusters[scored]) for fit, scored in folds)
    _, rows = load(FRAME, {"method": "time", "column": "joined"})
    for fit, scored in split.folds(rows, 4, True, True, 0):
        assert FRAME.joined[fit].max() < FRAME.joined[scored].min()


def test_associations_equal_scipys():
    generator = np.random.default_rng(0)
    a = generator.normal(size=20_000)
    b = np.exp(a + generator.normal(size=len(a)))
    c, d = np.digitize(a, [-1, 0, 1]), np.digitize(b, [1, 2])
    kinds = ["numeric", "numeric", "categorical", "categorical"]
    found = association.matrix(
        np.column_stack([a, b, c, d]), [Feature(name="", kind=k) for k in kinds]
    )
    assert found[0, 1] == pytest.approx(stats.spearmanr(a, b).statistic)
    ranks = pd.Series(b).rank()
    assert found[1, 2] == pytest.approx(
        ranks.groupby(c).transform("mean").std() / ranks.std(), abs=1e-3
    )
    assert found[2, 3] == pytest.approx(
        stats.contingency.association(pd.crosstab(c, d).to_numpy()), abs=1e-3
    )
