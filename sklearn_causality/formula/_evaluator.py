"""The scoring of candidates that every search shares."""

import numpy as np

from sklearn_causality.formula._compound import AnyTerm
from sklearn_causality.formula._criteria import Criterion
from sklearn_causality.formula._products import Correlations
from sklearn_causality.formula._terms import DROP, Forms

TOLERANCE = 1e-7  # Smaller gains in the criterion are rounding error.
BATCH_ELEMENTS = 2**18  # Working arrays of this size stay in the cache.


class Evaluator:
    """Score candidates, count them and remember the best.

    A candidate is one integer for each variable: its form, or ``DROP``.
    """

    def __init__(self, forms: Forms, correlations: Correlations, criterion: Criterion) -> None:
        self.forms, self.correlations, self.criterion = forms, correlations, criterion
        self.n_forms = len(forms.pairs)
        self.n_variables = correlations.padding // self.n_forms
        # Indexed by form; the last entry answers for DROP.
        self.charges = np.array([criterion.form_charge(*pair) for pair in forms.pairs] + [0.0])
        self.n_evaluations = 0
        self.best = np.full(self.n_variables, DROP)
        self.best_score = np.inf

    def indices(self, candidates: np.ndarray, width: int) -> np.ndarray:
        """Return each candidate's terms, padded to ``width``, and then the target."""
        padding = self.correlations.padding
        terms = np.where(
            candidates == DROP, padding, candidates + np.arange(0, padding, self.n_forms)
        )
        terms.sort(axis=1)
        indices = np.full((len(candidates), width + 1), padding)
        indices[:, : min(width, self.n_variables)] = terms[:, :width]
        indices[:, -1] = self.correlations.target
        return indices

    def score(self, candidates: np.ndarray) -> np.ndarray:
        """Return the criterion of each candidate; infinite if it has too many terms."""
        n_terms = (candidates != DROP).sum(axis=1)
        width = min(int(n_terms.max()), self.criterion.max_terms)
        indices = self.indices(candidates, width)
        step = max(1, BATCH_ELEMENTS // self.correlations.block_cost(width + 1))
        unexplained = np.empty(len(candidates))
        for start in range(0, len(candidates), step):
            # With the target last, the last pivot of the factor is the norm of the residuals.
            factors = np.linalg.cholesky(self.correlations.blocks(indices[start : start + step]))
            unexplained[start : start + step] = factors[:, -1, -1] ** 2
        scores = self.criterion(unexplained, n_terms, self.charges[candidates].sum(axis=1))
        self.offer(candidates[scores.argmin()], scores.min(), len(candidates))
        return scores

    def best_terms(self, X: np.ndarray) -> dict[AnyTerm, float]:
        """Return the terms of the best candidate, and their charges."""
        terms = self.forms.terms(self.best, X)
        return {term: self.criterion.form_charge(term.transform, term.exponent) for term in terms}

    def offer(self, candidate: np.ndarray, score: float, n_scored: int) -> None:
        """Take note of the best of ``n_scored`` candidates."""
        self.n_evaluations += n_scored
        if score < self.best_score - TOLERANCE:
            self.best, self.best_score = candidate.copy(), float(score)
