"""The linear test of a panel in all windows.

The null model is grown in a window, and its kinds of term, the groups' scales and their loadings on
shared shocks then serve until a small share of the dates is new. Everything else is fitted in each
window. A group that is new since the last check waits for the next.
"""

from contextlib import suppress

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_fit import Design, build_design
from sklearn_causality._inference.linear_null import Roles
from sklearn_causality._inference.panel_average import common_series
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.panel_null import (
    PanelNull,
    first_terms,
    null_of_question,
    with_own_terms,
)
from sklearn_causality._inference.panel_search import Regression
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._inference.panel_test import panel_logs
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.windows import rows_inside, served_windows
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.columns import control_columns
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet

# The cells of the windows' columns that are worked on at once, so that they stay in the cache.
_CELLS_AT_ONCE = 2**16


def panel_windows(
    series: SeriesSet, lags: Lags, roles: Roles, starts: Array, stops: Array
) -> Array:
    """Return each window's log p-value; NaN where it needs a separate fit's care."""
    logs = np.full(len(starts), np.nan)
    for windows in served_windows(starts, stops):
        first, ends = starts[windows[0]], stops[windows]
        window, span = (series.between(first, stop) for stop in ends[[0, -1]])
        if _is_plain(window, span) and Roles.of(window, lags) == roles:
            with suppress(TooFewRowsError, UntestableError):
                null = null_of_question(window, lags)
                logs[windows] = _served(null, span, starts[windows] - first, ends - first)
    return logs


def _is_plain(window: SeriesSet, span: SeriesSet) -> bool:
    """Tell whether a window is a panel whose moments and controls the next ones continue."""
    side_by_side = window.timeline.times is None or (
        window.timeline.shares_dates and span.timeline.shares_dates
    )
    names = [control_columns(each, each.control_levels)[1] for each in (window, span)]
    same_controls = names[0] == names[1]
    if not (window.timeline.grouped and side_by_side and same_controls) or window.constant[0]:
        return False
    return not {0, *window.causes} & {*common_series(window)}


def _served(null: PanelNull, span: SeriesSet, starts: Array, stops: Array) -> Array:
    """Test the windows of a span, the first of which grew the ``null`` model."""
    window, old, logs = null.panel.checked.series, null.design, np.empty(len(starts))
    labels = {label: code for code, label in enumerate(window.timeline.labels)}
    group = np.array([labels.get(label, -1) for label in span.timeline.labels])[span.timeline.group]
    checked = CheckedSeries(span, _in_units_of(null, span.values, group))
    linear, laid = with_own_terms(checked, old.null, null.own)
    design = build_design(checked, linear, 0, old.sources)
    held = len(null.fit.pooled.used)
    columns, cause = (
        design.matrix.T[[*range(held), design.width]],
        design.matrix.T[held:][: len(null.cause)],
    )
    # The runs are the groups that have rows, which a later window may have more of.
    loaded = window.timeline.group[old.steps[null.fit.terms.runs.starts]]
    runs = group[design.steps[Runs(group[design.steps]).starts]]
    matching = 1.0 * (np.isin(runs, loaded))
    position = np.minimum(np.searchsorted(loaded, runs), len(loaded) - 1)
    for part in row_slices(len(starts), max(_CELLS_AT_ONCE // design.matrix.size, 1)):
        inside = rows_inside(design, span.timeline, starts[part], stops[part])
        terms = first_terms(checked, design, laid, inside)
        terms = _with_shared(terms, null.fit.terms, design, position, matching)
        fit = PanelFit(Regression(terms, columns), design.n_fixed, null.fit.varying)
        endogeneity = np.array([null.endogeneity])
        logs[part] = panel_logs(
            fit, cause * inside[:, None], null.cause_lags, endogeneity, null.lags.scan
        )
    return logs


def _in_units_of(null: PanelNull, values: Array, group: Array) -> Array:
    """Centre and scale each row as its ``group`` was in a window; -1 was not there, and is NaN."""
    window = null.panel.checked.series
    runs, known = Runs(window.timeline.group), ~np.isnan(window.values.T)
    means = (
        runs.sums(np.nan_to_num(window.values.T))
        / np.where((counts := runs.sums(1.0 * known)) > 0, counts, np.nan)
    ).T
    scales = null.panel.scales[runs.starts] / np.where(
        window.standard[1] > 0, window.standard[1], np.inf
    )
    return np.where(group[:, None] < 0, np.nan, (values - means[group]) * scales[group])


def _with_shared(
    terms: PanelTerms, found: PanelTerms, design: Design, position: Array, matching: Array
) -> PanelTerms:
    """Add what a search ``found``. Each window reads the shared shocks off its own errors."""
    terms = terms.with_trends() if found.trends else terms
    terms = terms.with_date_effects() if found.date_effects else terms
    for factor in found.factors:
        factor = factor._replace(loadings=factor.loadings[position] * matching)
        errors = terms.net((factor.contrast @ design.matrix.T[: design.width + 1])[None])
        loadings = terms.runs.spread(factor.loadings) * terms.inside
        by_date = terms.by_date(loadings * errors) / (terms.by_date(loadings**2) + 1e-300)
        terms = terms.with_factor(by_date, factor)
    return terms
