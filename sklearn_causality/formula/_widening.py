"""The closing search, which adds second terms, products and groups of flags to a formula."""

from collections.abc import Iterable, Sequence

import numpy as np

from sklearn_causality.formula._compound import AnyTerm, Flag, Product, columns_of
from sklearn_causality.formula._criteria import Criterion
from sklearn_causality.formula._descent import Descent
from sklearn_causality.formula._evaluator import TOLERANCE, Evaluator
from sklearn_causality.formula._jackknife import jackknife_gains
from sklearn_causality.formula._pairs import Pair, Pairs
from sklearn_causality.formula._pool import NO_COLUMN, Formula, Pool
from sklearn_causality.formula._refit import residuals
from sklearn_causality.formula._space import Space

# Pairs shortlisted at a time: all of them up to 7 columns. Correlating this many with the forms
# costs no more than the first pass over the rows did.
_SHORTLIST = 28


def widen(
    evaluator: Evaluator,
    criterion: Criterion,
    flags: Sequence[Flag],
    X: np.ndarray,
    y: np.ndarray,
    space: Space,
) -> tuple[float, dict[AnyTerm, float]]:
    """Return the score, and the terms with their charges, of the best formula found in ``space``.

    Each round shortlists the pairs that best explain the residuals so far, and descends. The
    rounds end when no pair outside the pool promises to pay its charge.
    """
    pairs = Pairs(evaluator.forms, flags, X, space)
    added: dict[AnyTerm, float] = dict.fromkeys(flags, 0.0)
    listed: dict[Pair, AnyTerm] = {}
    terms: dict[AnyTerm, float] = dict.fromkeys(evaluator.forms.terms(evaluator.best, X), 0.0)
    score, best = np.inf, None
    while True:
        shares = pairs.screen(residuals(list(terms), X, y), _SHORTLIST)
        fresh = [pair for pair in shares if pair not in listed]
        promise = len(X) * shares[fresh[0]] if fresh else -np.inf
        if best is not None and promise < criterion.product_charge(pairs.n_products, False):
            return score, terms
        for pair in fresh:
            listed[pair] = pairs.term(pair, centred=True)
            added |= _charged(pairs, pair, criterion)
        # Terms are only ever appended, so a formula keeps its meaning in the next pool.
        pool = Pool(evaluator, criterion, added, X, y)
        end = _prune(pool, *_descend(pool, best, listed.values(), space.max_terms), X, y)
        if best is not None and end[0] > score - TOLERANCE:
            return score, terms
        score, best = end
        terms = pool.terms(best)
        if len(shares) < _SHORTLIST:  # Every pair is in the pool.
            return score, terms


def _charged(pairs: Pairs, pair: Pair, criterion: Criterion) -> dict[AnyTerm, float]:
    """Return a pair's terms, as they are and centred, with their charges.

    The first alone gives a law such as ``x*z``. The second is nearly uncorrelated with its
    columns, so it shows its worth before they enter, and it loses no digits to an offset.
    """
    raw, centred = pairs.term(pair, centred=False), pairs.term(pair, centred=True)
    if not isinstance(raw, Product):  # The raw square is among the forms.
        return {} if centred == raw else {centred: criterion.centred_square_charge()}
    return {
        centred: criterion.product_charge(pairs.n_products, True),
        raw: criterion.product_charge(pairs.n_products, False),
    }


def _descend(
    pool: Pool, best: Formula | None, second_order: Iterable[AnyTerm], max_terms: int
) -> tuple[float, Formula]:
    """Descend from the best formula so far, and from the best one of degree two."""
    # Two odd forms can mimic a parabola so well that no change of one term leads to it.
    bundles = [
        frozenset([pool.positions[term]]).union(*map(pool.plain, columns_of(term)))
        for term in second_order
        if term in pool.positions
    ]
    quadratic = Descent(pool, pool.is_simple, max_terms).run(frozenset())[1]
    descent = Descent(pool, pool.is_single, max_terms, bundles)
    return _better(descent.run(best or pool.found()), descent.run(quadratic))


def _prune(
    pool: Pool, score: float, formula: Formula, X: np.ndarray, y: np.ndarray
) -> tuple[float, Formula]:
    """Drop the products and second terms that rest on a few rows, the weakest first.

    Such terms reach far on outlying rows, so they fit an outlier and then mispredict the next.
    """
    # The rest may settle, but no new product or second term may take up the same rows.
    offered = pool.is_single & (pool.owners != NO_COLUMN)
    fragile = _most_fragile(pool, formula, X, y)
    if fragile is None:
        return score, formula
    while fragile is not None:
        formula -= {fragile}
        score, formula = Descent(pool, offered, np.maximum(pool.counts(formula), 1)).run(formula)
        fragile = _most_fragile(pool, formula, X, y)
    return _better(Descent(pool, offered).run(pool.found()), (score, formula))


def _most_fragile(pool: Pool, formula: Formula, X: np.ndarray, y: np.ndarray) -> int | None:
    """Return the product or second term that falls furthest short by the jackknife, if any does."""
    positions = np.array(sorted(formula), dtype=int)
    owners = pool.owners[positions]
    is_extra = (owners == NO_COLUMN) | (pool.counts(formula)[owners] > 1)
    is_extra &= pool.is_single[positions]
    if not (is_extra.any() and pool.criterion.pays_for_search):
        return None
    gains = jackknife_gains([pool.term(at) for at in positions.tolist()], X, y)
    gains[~is_extra] = np.inf
    # The search is already paid for, so the bar is only that of a plain term.
    return int(positions[gains.argmin()]) if gains.min() < pool.criterion.term_charge else None


def _better(first: tuple[float, Formula], second: tuple[float, Formula]) -> tuple[float, Formula]:
    return second if second[0] < first[0] - TOLERANCE else first
