"""The searches, and the parts of the evolutionary ones."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.datasets import load_diabetes

from sklearn_causality.formula import IEDA, FormulaSearch, GeneticAlgorithm, LocalSearch, _ieda
from sklearn_causality.formula._genes import rank_fitness, roulette
from sklearn_causality.formula._genetic import cross_at_good_points, cross_at_one_point

COUNTS = np.array([[4], [12]])


def random_genes(size, n_variables=5, seed=0):
    return np.random.default_rng(seed).integers(COUNTS, size=(size, 2, n_variables))


@pytest.mark.parametrize("criterion", ["auto", "aic"])
def test_default_and_ieda_reach_the_optimum(criterion):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = X[:, [2, 3, 6, 8]]
    optimum = FormulaSearch(criterion=criterion, search="exhaustive").fit(X, y)
    assert optimum.n_evaluations_ == 37**4
    for search, n_seeds in (("auto", 10), ("ieda", 2)):
        for seed in range(n_seeds):
            model = FormulaSearch(criterion=criterion, search=search, random_state=seed)
            model.set_params(max_terms=1, interactions=False).fit(X, y)
            assert model.terms_ == optimum.terms_


def test_default_is_as_good_as_every_rival():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    found = {
        search: FormulaSearch(criterion="aic", search=search).fit(X, y).criterion_
        for search in ("auto", "ieda", "ga", "good_point_ga", "stepwise", "full")
    }
    assert found["auto"] <= min(found.values()) + 1e-8
    assert max(found["ieda"], found["ga"], found["good_point_ga"]) < found["stepwise"]
    assert found["stepwise"] < found["full"]


def test_default_finds_variables_that_help_only_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.01 * rng.normal(size=200)
    y = 100 * (X[:, 2] - X[:, 0] - X[:, 1]) + 0.1 * rng.normal(size=200)
    assert FormulaSearch(search="stepwise").fit(X, y).terms_ == []
    assert FormulaSearch().fit(X, y).terms_ == ["x0", "x1", "x2"]


def test_stepwise_follows_the_textbook():
    X, y = load_diabetes(return_X_y=True, scaled=False)

    def aic(columns):
        return sm.OLS(y, np.column_stack([np.ones(len(y)), X[:, sorted(columns)]])).fit().aic

    chosen = set()
    while aic(move := min((chosen ^ {column} for column in range(10)), key=aic)) < aic(chosen):
        chosen = move
    model = FormulaSearch(criterion="aic", search="stepwise").fit(X, y)
    assert model.terms_ == [f"x{column}" for column in sorted(chosen)]


@pytest.mark.parametrize(
    "search",
    [IEDA(20, 15), GeneticAlgorithm(20, 15), GeneticAlgorithm(20, 15, crossover="good_point")],
    ids=repr,
)
def test_population_searches_keep_their_budget_and_seed(curved, search):
    first, again, other = (
        FormulaSearch(search=search, random_state=seed).fit(*curved) for seed in (0, 0, 1)
    )
    assert (len(first.history_), first.n_evaluations_) == (15, 300)
    assert (np.diff(first.history_) <= 0).all()
    assert first.history_[-1] < first.history_[0]
    np.testing.assert_array_equal(first.history_, again.history_)
    assert not np.array_equal(first.history_, other.history_)


def test_local_search_stops_as_told(curved):
    history = FormulaSearch(search=LocalSearch(patience=7)).fit(*curved).history_
    assert len(history) == history.argmin() + 8
    assert len(FormulaSearch(search=LocalSearch(50, max_rounds=3)).fit(*curved).history_) == 3


def test_population_searches_shrink_formulas_that_are_too_long():
    X = np.random.default_rng(0).normal(size=(20, 40))
    search = IEDA(50, 80)
    model = FormulaSearch(search=search, transforms=["power", "log"]).fit(X, X[:, 0])
    assert np.isinf(model.history_[0])
    assert np.isfinite(model.history_[-1])
    with pytest.raises(ValueError, match="no formula of at most 9 terms"):
        FormulaSearch(search=IEDA(50, 1)).fit(X, X[:, 0])


def test_concentration_counts_similar_individuals():
    genes = random_genes(60, 2) % 3
    scores = np.random.default_rng(1).integers(8, size=60).astype(float)
    pairs = list(zip(genes, scores, strict=True))
    expected = [sum((a != b).sum() <= 2 and abs(s - t) <= 2 for b, t in pairs) for a, s in pairs]
    np.testing.assert_array_equal(_ieda.concentration(genes, scores, 2.5, 2.0), expected)


def test_survival_follows_rank_fitness():
    fitness = rank_fitness(np.array([5.0, -3.0, 5.0, 0.0]))
    np.testing.assert_allclose(fitness, [1 / 3, 1, 1 / 3, 1 / 2])
    drawn = roulette(fitness, 40_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(drawn) / 40_000, fitness / fitness.sum(), atol=0.01)


def test_mutation_rate_rises_with_crowding():
    rates = [_ieda.mutation_rate(np.full(9, size), 0.1, 0.9) for size in (1, 3, 9)]
    np.testing.assert_allclose(rates, [0.1, 0.7, 0.9])


def test_mutation_changes_one_gene_of_each_kind():
    genes = random_genes(500)
    mutants = _ieda.mutate(genes, (4, 12), np.random.default_rng(1))
    assert ((mutants != genes).sum(axis=2) == 1).all()
    assert set(((mutants - genes) % COUNTS)[:, 1].ravel()) == set(range(12))
    assert ((mutants >= 0) & (mutants < COUNTS)).all()


def test_matrices_learn_from_survivors_and_are_sampled():
    survivors = random_genes(7)
    matrices = _ieda.learn([np.full((5, 4), 1 / 4), np.full((5, 12), 1 / 12)], survivors, 0.4)
    drawn = _ieda.sample(matrices, 40_000, np.random.default_rng(1))
    for part, count in enumerate((4, 12)):
        frequencies = np.eye(count)[survivors[:, part]].mean(axis=0)
        np.testing.assert_allclose(matrices[part], 0.6 / count + 0.4 * frequencies)
        sampled = np.eye(count)[drawn[:, part]].mean(axis=0)
        np.testing.assert_allclose(sampled, matrices[part], atol=0.01)


def test_one_point_crossover_has_one_cut():
    mothers = np.zeros((100, 2, 5), dtype=int)
    children = cross_at_one_point(mothers, mothers + 1, np.random.default_rng(0))
    assert (np.diff(children, axis=2) >= 0).all()
    assert set(children.sum(axis=(1, 2))) == {2, 4, 6, 8}


def test_good_point_crossover_follows_its_formula():
    mothers, fathers, numbers = random_genes(30), random_genes(30, seed=1), np.arange(1, 31)
    children = cross_at_good_points(mothers, fathers, COUNTS, numbers)
    for k, mother, father, child in zip(numbers, mothers, fathers, children, strict=True):
        places, expected = np.argwhere(mother != father), mother.copy()
        p = min(p for p in (3, 5, 7, 11, 13, 17, 19, 23) if p >= 2 * len(places) + 3)
        for i, (part, variable) in enumerate(places, start=1):
            expected[part, variable] = (k * 2 * np.cos(2 * np.pi * i / p)) % 1 * COUNTS[part, 0]
        np.testing.assert_array_equal(child, expected)


def test_pure_noise_seldom_enters():
    rng = np.random.default_rng(0)
    draws = (rng.normal(size=(200, 21)) for _ in range(100))
    assert sum(not FormulaSearch().fit(data[:, 1:], data[:, 0]).terms_ for data in draws) >= 85


@pytest.mark.parametrize("n_rows", [250, 1000])
def test_recovers_the_square_in_a_nonlinear_chain(n_rows):
    rng = np.random.default_rng(0)
    for _ in range(10):
        series = rng.normal(size=(n_rows, 2))
        for now, (x, y) in zip(series[1:], series, strict=False):
            now += 0.2 * x, 0.5 * y + 0.8 * x**2
        series = (series - series.mean(axis=0)) / series.std(axis=0)
        model = FormulaSearch().fit(np.hstack([series[1:-1], series[:-2]]), series[2:, 1])
        assert "*x[t-1]**2 " in model.formula(["x[t-1]", "y[t-1]", "x[t-2]", "y[t-2]"], "y[t]")
