"""The closing search, which adds second terms, products and groups of flags to a formula."""

from collections.abc import Iterable, Sequence

import numpy as np

from sklearn_causality.formula._compound import AnyTerm, Flag, columns_of
from sklearn_causality.formula._criteria import Criterion
from sklearn_causality.formula._descent import Descent
from sklearn_causality.formula._evaluator import TOLERANCE, Evaluator
from sklearn_causality.formula._jackknife import jackknife_gains
from sklearn_causality.formula._pairs import Pair, Pairs
from sklearn_causality.formula._pool import NO_COLUMN, Formula, Pool, Scored
from sklearn_causality.formula._refit import residuals
from sklearn_causality.formula._search import Search
from sklearn_causality.formula._space import ONE_FORM, Space
from sklearn_causality.formula._terms import PLAIN, SQUARE

# Pairs shortlisted at a time: all of them up to 7 columns. Correlating this many with the forms
# costs no more than the first pass over the rows did.
_SHORTLIST = 28


def widen(
    search: Search,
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
    added: dict[AnyTerm, float] = dict.fromkeys(flags, 0.0)
    if space == ONE_FORM:
        pool = Pool(evaluator, criterion, added, X, y)
        end = search._add_groups(pool)
        return end.score, pool.terms(end.formula)

    pairs = Pairs(evaluator.forms, flags, X, space)
    listed: dict[Pair, dict[AnyTerm, float]] = {}
    score, best, terms = np.inf, None, evaluator.best_terms(X)
    while True:
        shares = pairs.screen(residuals(list(terms), X, y), _SHORTLIST)
        fresh = [pair for pair in shares if pair not in listed]
        promise = len(X) * shares[fresh[0]] if fresh else -np.inf
        if best is not None and promise < criterion.product_charge(pairs.n_products):
            return score, terms
        for pair in fresh:
            listed[pair] = pairs.charged_terms(pair, criterion)
            added |= listed[pair]
        # Terms are only ever appended, so a formula keeps its meaning in the next pool.
        pool = Pool(evaluator, criterion, added, X, y)
        start = pool.found() if best is None else best
        centred = [next(iter(each)) for each in listed.values() if each]
        end = _prune(pool, _descend(pool, start, centred, space.max_terms), X, y)
        if best is not None and end.score > score - TOLERANCE:
            return score, terms
        score, best = end
        terms = pool.terms(best)
        if len(shares) < _SHORTLIST:  # Every pair is in the pool.
            return score, terms


def _descend(pool: Pool, start: Formula, second_order: Iterable[AnyTerm], max_terms: int) -> Scored:
    """Descend from ``start``, and if need be from the best polynomial of degree two."""
    # Two odd forms can mimic a parabola so well that no change of one term leads to it.
    bundles = [
        frozenset([pool.positions[term]]).union(*map(pool.plain, columns_of(term)))
        for term in second_order
    ]
    descent = Descent(pool, pool.is_single, max_terms, bundles)
    end = descent.run(start)
    forms = pool.evaluator.forms.pairs
    quadratic = pool.simple([at for at, form in enumerate(forms) if form in (PLAIN, SQUARE)])
    # Of two columns, the bundles have tried the polynomials. But the start was blind to flags.
    is_settled = pool.evaluator.n_variables <= 2 or quadratic[list(end.formula)].all()
    if is_settled and not pool.groups:
        return end
    return _better(end, descent.run(Descent(pool, quadratic, max_terms).run(frozenset()).formula))


def _prune(pool: Pool, end: Scored, X: np.ndarray, y: np.ndarray) -> Scored:
    """Drop the products and second terms that rest on a few rows, the weakest first.

    Such terms reach far on outlying rows, so they fit an outlier and then mispredict the next.
    """
    fragile = _most_fragile(pool, end.formula, X, y)
    if fragile is None:
        return end
    # The rest may settle, but no new product or second term may take up the same rows.
    offered = pool.is_single & (pool.owners != NO_COLUMN)
    while fragile is not None:
        formula = end.formula - {fragile}
        end = Descent(pool, offered, np.maximum(pool.counts(formula), 1)).run(formula)
        fragile = _most_fragile(pool, end.formula, X, y)
    return _better(Descent(pool, offered).run(pool.found()), end)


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


def _better(first: Scored, second: Scored) -> Scored:
    return second if second.score < first.score - TOLERANCE else first
