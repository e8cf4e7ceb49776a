"""The formula search estimator."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_causality._parameters import check_choice
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality.formula._catalogue import choose_search, is_local, run_search
from sklearn_causality.formula._categories import make_flags
from sklearn_causality.formula._compound import (
    AnyTerm,
    columns_of,
    count_further_flags,
    from_form,
    to_form,
)
from sklearn_causality.formula._criteria import CRITERIA, Criterion, max_terms_widened
from sklearn_causality.formula._evaluator import TOLERANCE, Evaluator
from sklearn_causality.formula._inputs import (
    check_magnitudes,
    column_names,
    read_new_rows,
    read_training_rows,
)
from sklearn_causality.formula._products import Correlations
from sklearn_causality.formula._refit import combine, extended_values, least_squares, term_values
from sklearn_causality.formula._search import Search
from sklearn_causality.formula._space import ONE_FORM, choose_space
from sklearn_causality.formula._terms import Forms
from sklearn_causality.formula._text import write_any_term, write_formula
from sklearn_causality.formula._widening import widen
from sklearn_causality.plotting._axes import Axes
from sklearn_causality.plotting._convergence import plot_convergence

_ROUNDING = 1e-5  # How far the written formula may be from predict, in standard deviations of y.


class FormulaSearch(RegressorMixin, TransformerMixin, BaseEstimator):
    """Choose a regression's variables and their transformations by an information criterion.

    The model is an intercept plus terms. A term is a power of a column, of its logarithm or of
    its exponential, or a product of two columns. A text or categorical column enters as a group
    of flags.

    Parameters
    ----------
    criterion : {"auto", "aic", "aicc", "bic"}, default="auto"
        What to minimise. ``"auto"`` is BIC with charges for the number of columns and forms
        searched, so that noise seldom enters. The others treat all forms alike, and overfit.
    search : str, IEDA, GeneticAlgorithm or LocalSearch, default="auto"
        ``"auto"`` is ``"exhaustive"`` where that takes milliseconds, and else ``"local"``
        (:class:`LocalSearch`). ``"ieda"`` is :class:`IEDA`; ``"ga"`` and ``"good_point_ga"`` are
        :class:`GeneticAlgorithm`. ``"stepwise"`` adds and drops untransformed columns, and
        ``"full"`` takes them all.
    transforms : list of {"power", "log", "exp", "drop"}, default=None
        The transforms on offer; ``None`` is all. A column can always be dropped.
    exponents : list of float, default=None
        The exponents on offer, non-zero and from -5 to 5. ``None`` is ±1/3, ±1/2, ±1, ±2, ±3
        and ±4. ``transforms=["power"], exponents=[1]`` is plain subset selection.
    max_terms : int or "auto", default="auto"
        The most terms that a column may have, products aside. ``"auto"`` is 2, enough for a valley
        or a peak. It is 1 with another criterion than ``"auto"``, with a single form on offer, and
        with any search but ``"auto"`` and ``"local"``, which alone can go beyond 1.
    interactions : bool or "auto", default="auto"
        Whether two columns may have a product. ``"auto"`` allows it in the same cases as a second
        term, if the untransformed column is on offer.
    extrapolation : {"level", "line"}, default="level"
        What a term does outside the range that its column had in ``fit``. ``"level"`` keeps its
        value at the edge, so that an outlier cannot give a wild prediction. ``"line"`` follows
        the straight line through its two ends, which suits trends.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the search.
    verbose : int, default=0
        Show a progress bar if not 0.

    Attributes
    ----------
    formula_ : str
        The fitted equation in Python's notation, in the columns' names and units.
    support_ : ndarray of bool of shape (n_columns,)
        The columns that have a term.
    terms_ : list of str
        The terms, in the order of their columns, and the products last.
    forms_ : list of dict
        Each term's ``column``, ``transform``, ``exponent``, ``origin`` and ``scale``. Its value
        is ``transform((x - origin) / scale) ** exponent``. A flag has the transform ``"flag"``, a
        ``column`` and a ``category``. A product has ``"product"``, and two such dicts as
        ``factors``.
    coef_ : ndarray of shape (n_terms,)
        The least-squares coefficient of each term.
    intercept_ : float
        The constant of the formula.
    criterion_ : float
        The criterion of the formula.
    history_ : ndarray of shape (n_steps,)
        The best criterion after each generation or round. The last includes the closing descent,
        which brings in second terms, products and flags.
    n_evaluations_ : int
        Candidates scored, repeats included.
    n_features_in_ : int
        Columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if they all had one.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_causality import FormulaSearch
    >>> X = np.random.default_rng(0).uniform(1, 5, size=(100, 4))
    >>> FormulaSearch().fit(X, 2 + 3 / X[:, 0] - X[:, 2] ** 2).formula_
    'y = 2 + 3/x0 - x2**2'
    """

    def __init__(
        self,
        *,
        criterion: str = "auto",
        search: str | Search = "auto",
        transforms: Sequence[str] | None = None,
        exponents: Sequence[float] | None = None,
        max_terms: int | str = "auto",
        interactions: bool | str = "auto",
        extrapolation: str = "level",
        random_state: RandomState = 0,
        verbose: int = 0,
    ) -> None:
        self.criterion = criterion
        self.search = search
        self.transforms = transforms
        self.exponents = exponents
        self.max_terms = max_terms
        self.interactions = interactions
        self.extrapolation = extrapolation
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Search for the best formula, and fit it by least squares.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The candidate variables: numbers, text or categories. Rows that lack a number are left
            out, with a warning; at least 4 must remain.
        y : array-like of shape (n_samples,)
            The target.

        Returns
        -------
        FormulaSearch
            The fitted estimator.
        """
        check_choice("criterion", self.criterion, CRITERIA)
        check_choice("extrapolation", self.extrapolation, ("level", "line"))
        table, target, self._categories = read_training_rows(self, X, y)
        self._target_name = name if isinstance(name := getattr(y, "name", ""), str) else ""
        self._low, self._high = table.min(axis=0), table.max(axis=0)
        labels = [f"Column {name!r}" for name in column_names(self)]
        check_magnitudes(np.maximum(-self._low, self._high), labels, 1e290)
        check_magnitudes(np.abs(target).max(keepdims=True), ["The target y"], 1e140)
        self._means = table.sum(axis=0) / len(table)

        # Subtracting a value of y first makes a constant target exactly zero.
        shifted = target - target[0]
        mean, spread = float(target[0] + shifted.mean()), float(shifted.std())
        standard = (shifted - shifted.mean()) / (spread or 1.0)
        charges, criterion = self._search(table, standard, 2 * math.log(spread or math.ulp(0.0)))

        # Cross-products square the condition number, so the winner is fitted again on the rows.
        terms = list(charges)
        values = term_values(terms, table)
        kept, coef, squares = least_squares(values, standard)
        terms, values = [terms[index] for index in kept], values[:, kept]
        self.coef_ = coef * spread
        self.intercept_ = float(mean - values.mean(axis=0) @ self.coef_)
        self._unexplained = float(squares) / len(table)
        charged = sum(charges[term] for term in terms)
        self.criterion_ = float(
            criterion(self._unexplained, len(terms), charged, count_further_flags(terms))
        )
        self.forms_ = [to_form(term) for term in terms]
        self.support_ = np.zeros(table.shape[1], dtype=bool)
        self.support_[[column for term in terms for column in columns_of(term)]] = True

        self._n_rows, self._criterion_label = len(table), CRITERIA[self.criterion]
        sizes = np.append(1.0, np.abs(values).max(axis=0))
        self._tolerances = _ROUNDING * spread / len(sizes) / sizes
        self.terms_ = self._write_terms(None)
        self.formula_ = self._write_formula(self.terms_, None)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Evaluate the terms of the formula.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The columns seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_samples, n_terms)
            One column for each of ``terms_``; none if the formula is a constant.
        """
        return self._values(X)

    def predict(self, X: Any) -> np.ndarray:
        """Evaluate the formula.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The columns seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions, which are always finite. A missing number or a new category gets its
            column's average in ``fit``, with a warning.
        """
        return combine(self._values(X), self.coef_, self.intercept_)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Name the columns that ``transform`` returns.

        Parameters
        ----------
        input_features : list of str, default=None
            Names of the input columns. If ``fit`` saw names, these must be the same.

        Returns
        -------
        ndarray of str
            The terms, written in those names.
        """
        check_is_fitted(self)
        seen = getattr(self, "feature_names_in_", None)
        if seen is not None and input_features is not None and list(seen) != list(input_features):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(self._write_terms(input_features, "input_features"), dtype=object)

    def formula(
        self, feature_names: Sequence[str] | None = None, target_name: str | None = None
    ) -> str:
        """Write the fitted equation.

        Coefficients have just enough digits that, inside the training range, the text agrees
        with ``predict`` to 1e-5 standard deviations of the target.

        Parameters
        ----------
        feature_names : list of str, default=None
            A name for each input column; by default those seen in ``fit``, or x0, x1 and so on.
            A name that is not one symbol, with or without a subscript, is put in backticks.
        target_name : str, default=None
            The left-hand side; by default the name of the series ``y``, or y.

        Returns
        -------
        str
            An equation such as ``y = 0.1 + 0.8*x[t-1]**2``.
        """
        check_is_fitted(self)
        return self._write_formula(self._write_terms(feature_names), target_name)

    def summary(self) -> str:
        """Describe the formula, its fit and the range in which each term holds.

        Returns
        -------
        str
            A few lines of text.
        """
        check_is_fitted(self)
        lines = [
            self.formula_,
            f"{self.support_.sum()} of {self.n_features_in_} columns kept; {self._n_rows} rows; "
            f"R² {1 - self._unexplained:.4f} on those rows.",
            f"{self._criterion_label} {self.criterion_:.3f}, "
            f"the best of {self.n_evaluations_:,} candidates scored.",
        ]
        names = column_names(self)
        texts: dict[str, list[str]] = {}
        for text, term in zip(self.terms_, self._terms(), strict=True):
            domain = " and ".join(self._domain(at, names[at]) for at in columns_of(term))
            texts.setdefault(domain, []).append(text)
        lines += [f"  {', '.join(each)}: fitted for {domain}" for domain, each in texts.items()]
        if self.terms_:
            rule = "stays level" if self.extrapolation == "level" else "follows a straight line"
            lines.append(f"Outside its range a term {rule}.")
        if self._max_terms == 1:
            lines.append("A column had one term at most, which seldom fits a valley or a peak.")
        return "\n".join(lines)

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Plot the best criterion after each step of the search.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure. Searches can share one.
        label : str, default=None
            This search's entry in the legend.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.
        """
        check_is_fitted(self)
        return plot_convergence(self.history_, self._criterion_label, label=label, ax=ax)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "max_terms" not in state:
            # Release 0.1 searched one form a column, and a refit should give the same formula.
            state = state | ONE_FORM._asdict()
            if "forms_" in state:
                # It kept no means, so the middle of each range stands in for a missing value.
                middle = (state["_low"] + state["_high"]) / 2
                state |= {"_categories": {}, "_means": middle, "_max_terms": 1}
        super().__setstate__(state)

    def _search(
        self, X: np.ndarray, y: np.ndarray, log_variance: float
    ) -> tuple[dict[AnyTerm, float], Criterion]:
        """Return the best terms for a standardised ``y``, their charges, and the criterion."""
        # The search of one form a column sees the categorical columns as constants.
        high = self._high.copy()
        high[list(self._categories)] = 0
        forms = Forms(self.transforms, self.exponents, self._low, high)
        shape = len(X), X.shape[1], len(forms.pairs)
        search = choose_search(self.search, *shape[1:])
        space = choose_space(
            self.max_terms, self.interactions, self.criterion, forms, is_local(self.search)
        )
        self._max_terms, n_steps = space.max_terms, search._max_steps(*shape)
        criterion = Criterion(self.criterion, *shape, log_variance)
        evaluator = Evaluator(forms, Correlations(forms, X, y, self.verbose), criterion)
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.history_ = run_search(search, evaluator, rng, n_steps, self.verbose)

        flags = [flag for item in self._categories.items() for flag in make_flags(*item, X)]
        if space == ONE_FORM and not flags:
            terms = evaluator.best_terms(X)
        else:
            most = max_terms_widened(*shape[:2], len(flags) - len(self._categories))
            criterion = Criterion(self.criterion, *shape, log_variance, most)
            score, terms = widen(search, evaluator, criterion, flags, X, y, space)
            # A formula that stays the same keeps its score, whatever the rounding.
            if abs(score - self.history_[-1]) > TOLERANCE:
                self.history_[-1] = score
        self.n_evaluations_ = evaluator.n_evaluations
        return terms, criterion

    def _terms(self) -> list[AnyTerm]:
        return [from_form(form) for form in self.forms_]

    def _domain(self, column: int, name: str) -> str:
        if column in self._categories:
            categories = self._categories[column]
            return f"{len(categories)} categories of {name}, against {categories[0]!r}"
        return f"{name} from {self._low[column]:.6g} to {self._high[column]:.6g}"

    def _values(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        used = np.flatnonzero(self.support_).tolist()
        table = read_new_rows(self, X, used, self._categories, self._means)
        level = self.extrapolation == "level"
        return extended_values(self._terms(), table, self._low, self._high, level)

    def _write_formula(self, terms: list[str], target_name: str | None) -> str:
        target = (self._target_name or "y") if target_name is None else str(target_name)
        weights = [self.intercept_, *self.coef_.tolist()]
        return write_formula(target, terms, weights, self._tolerances.tolist())

    def _write_terms(self, names: Sequence[str] | None, label: str = "feature_names") -> list[str]:
        terms = self._terms()
        names = column_names(self) if names is None else [str(name) for name in names]
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"{label} should have length equal to the number of features "
                f"({self.n_features_in_}); got {len(names)}."
            )
        return [write_any_term(term, names) for term in terms]
