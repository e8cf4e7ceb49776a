"""The linear test of a panel in all windows.

The null model is grown in a window, and its kinds of term, the groups' scales and their loadings on
shared shocks then serve until a small share of the dates is new. Everything else is fitted in each
window. A group that is new since the last check waits for the next.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_fit import build_design
from sklearn_causality._inference.linear_null import Roles
from sklearn_causality._inference.panel_average import common_series
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.panel_null import (
    Panel,
    PanelNull,
    first_terms,
    null_of_question,
    with_own_terms,
)
from sklearn_causality._inference.panel_search import Regression
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._inference.panel_test import panel_logs
from sklearn_causality._inference.rechecks import served_windows
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.windows import rows_inside
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet

# The cells of the windows' columns that are worked on at once; fewer would mostly pay fixed costs.
_CELLS_AT_ONCE = 2**18


def panel_windows(
    series: SeriesSet, lags: Lags, roles: Roles, starts: Array, stops: Array
) -> Array:
    """Return each window's log p-value; NaN where it needs a separate fit's care."""
    logs = np.full(len(starts), np.nan)
    for windows in served_windows(series, starts, stops):
        first, ends, logs[windows] = starts[windows[0]], stops[windows], np.nan
        window, span = (series.between(first, stop) for stop in ends[[0, -1]])
        if not continues(window, span) or window.constant[0] or Roles.of(window, lags) != roles:
            continue
        if {0, *window.causes} & {*common_series(window)}:
            continue
        with suppress(TooFewRowsError, UntestableError):
            null = null_of_question(window, lags)
            later = LaterWindows(null, in_units_of(null.panel, span))
            cause = later.design.matrix.T[len(null.fit.pooled.used) :][: len(null.cause)]
            for part, fit in later.fits(starts[windows] - first, ends - first):
                logs[windows[part]] = logs_within(
                    fit, cause, null.cause_lags, null.endogeneity, lags
                )
    return logs


def continues(window: SeriesSet, span: SeriesSet) -> bool:
    """Tell whether a window is a panel whose moments a longer span continues."""
    timelines = window.timeline, span.timeline
    side_by_side = window.timeline.times is None or all(each.shares_dates for each in timelines)
    return window.timeline.grouped and side_by_side


def in_units_of(panel: Panel, span: SeriesSet) -> CheckedSeries:
    """Centre and scale each group as in a window; one that was not there is NaN."""
    window = panel.checked.series
    runs, group = Runs(window.timeline.group), _codes_in(window, span)
    counts = runs.sums(1.0 * ~np.isnan(window.values.T))
    means = (runs.sums(np.nan_to_num(window.values.T)) / np.where(counts > 0, counts, np.nan)).T
    units = np.where(window.standard[1] > 0, window.standard[1], np.inf)
    values = (span.values - means[group]) * (panel.scales[runs.starts] / units)[group]
    return CheckedSeries(span, np.where(group[:, None] < 0, np.nan, values))


def _codes_in(window: SeriesSet, span: SeriesSet) -> Array:
    """Return the code that each row's group has in a window, or -1."""
    codes = {label: code for code, label in enumerate(window.timeline.labels)}
    return np.array([codes.get(label, -1) for label in span.timeline.labels])[span.timeline.group]


def logs_within(
    fit: PanelFit, cause: Array, tested: Array, endogeneity: float, lags: Lags
) -> Array:
    """Return the log p-value of one cause's columns in each of a fit's windows."""
    return panel_logs(fit, cause * fit.terms.inside, tested, np.array([endogeneity]), lags.scan)


class LaterWindows:
    """A window's null model, laid out on a span of rows that starts with it."""

    def __init__(self, null: PanelNull, span: CheckedSeries) -> None:
        self.null, self.span, old = null, span, null.design
        linear, self._laid = with_own_terms(span, old.null, null.own)
        self.design = build_design(span, linear, 0, old.sources)
        # A group may have had too few rows in the window for a loading.
        window = null.panel.checked.series
        group = _codes_in(window, span.series)[self.design.steps]
        loaded = window.timeline.group[old.steps[null.fit.terms.runs.starts]]
        self._factors = []
        for factor in null.fit.terms.factors:
            by_group = np.bincount(loaded, factor.loadings, len(window.timeline.labels))
            self._factors.append(factor._replace(loadings=by_group[group[Runs(group).starts]]))

    def fits(self, starts: Array, stops: Array) -> Iterator[tuple[slice, PanelFit]]:
        """Fit some windows at a time."""
        design, fit = self.design, self.null.fit
        columns = design.matrix.T[[*fit.pooled.used, design.width]]
        for part in row_slices(len(starts), max(_CELLS_AT_ONCE // design.matrix.size, 1)):
            inside = rows_inside(design, self.span.series.timeline, starts[part], stops[part])
            yield (
                part,
                PanelFit(Regression(self._terms(inside), columns), design.n_fixed, fit.varying),
            )

    def _terms(self, inside: Array) -> PanelTerms:
        """Add what the search found. Each window reads the shared shocks off its own errors."""
        design, found = self.design, self.null.fit.terms
        terms = first_terms(self.span, design, self._laid, inside)
        terms = terms.with_trends() if found.trends else terms
        terms = terms.with_date_effects() if found.date_effects else terms
        for factor in self._factors:
            errors = terms.net((factor.contrast @ design.matrix.T[: design.width + 1])[None])
            loadings = terms.runs.spread(factor.loadings) * terms.inside
            by_date = terms.by_date(loadings * errors) / (terms.by_date(loadings**2) + 1e-300)
            terms = terms.with_factor(by_date, factor)
        return terms
