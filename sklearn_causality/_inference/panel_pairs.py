"""The linear test of a panel for many causes of one effect, from one null model."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.cause_blocks import known_in
from sklearn_causality._inference.linear_causes import Shared, SharedNulls
from sklearn_causality._inference.linear_extension import own_blocks
from sklearn_causality._inference.panel_average import common_series
from sklearn_causality._inference.panel_null import Panel, PanelNull, endogeneities, grown_null
from sklearn_causality._inference.panel_test import panel_logs
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags

# The cells of the causes that are scored at once, so that they stay in the cache.
_CELLS_AT_ONCE = 2**16


class SharedPanelNulls(SharedNulls):
    """The series of a network in groups, with all that does not depend on the effect."""

    @cached_property
    def panel(self) -> Panel:
        """All series, ready for a test."""
        return Panel.of(self.series)

    @cached_property
    def _innovations(self) -> Array:
        errors = self.panel.innovations
        scaled = errors / (np.sqrt(np.mean(errors**2, axis=1, keepdims=True)) + 1e-300)
        return scaled.astype(np.float32).clip(-tuned.CLIP, tuned.CLIP)

    @cached_property
    def _in_common(self) -> Array:
        """Mark the series that are one recording, whose pairs are tested on the groups' average."""
        return np.isin(np.arange(len(self.series.names)), [*common_series(self.series)])

    @cached_property
    def _bridged(self) -> Array | None:
        return None if self.checked.observed is None else ~np.isnan(self.checked.near)

    def _test(self, planned: list[tuple[Shared, Lags]], found: Array) -> None:
        for shared, lags in planned:
            with suppress(TooFewRowsError, UntestableError):
                found[0, shared.slots] = self.logs(shared, lags)

    def logs(self, shared: Shared, lags: Lags) -> Array:
        """Return the log p-values of the causes that share one model."""
        logs, wanted = np.full(len(shared.causes), np.nan), self.testable(shared, lags)
        if not wanted.any():
            return logs
        null = grown_null(self.panel.part(shared.places), lags)
        if (inner := shared.inner & wanted).any():
            logs[inner] = inner_logs(null, shared.owners[inner])
        outer, values = np.flatnonzero(wanted & ~inner), self.panel.checked.near.T
        for alike, tested, shares in self.outer_tests(null, shared.causes[outer]):
            for part in row_slices(len(alike), _causes_at_once(null, len(tested))):
                at = outer[alike[part]]
                columns = values[shared.causes[at]].take(
                    null.design.steps - tested[:, None], axis=1
                )
                logs[at] = panel_logs(null.fit, columns, tested, shares[part], lags.scan)
        return logs

    def testable(self, shared: Shared, lags: Lags) -> Array:
        """Mark the causes that a shared model can test."""
        wanted = ~self._in_common[shared.causes] & (shared.inner | (not lags.same_time))
        return wanted & ~self._in_common[shared.places[0]]

    def outer_tests(self, null: PanelNull, causes: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield the positions of some outer causes, their tested lags, and their endogeneity."""
        if not len(causes):
            return
        lags, design = null.lags, null.design
        wanted = known_in(design, self._bridged if lags.check else self.checked.observed, causes)
        tested = np.array(lags.for_test().cause)
        counts = np.full(len(causes), len(tested))
        if lags.scan:
            errors = null.fit.errors / (null.fit.errors.std() + 1e-300)
            late = self._late_evidence(null.panel.checked.series, design.steps, errors, causes)
            wanted &= ~self._acts_later(late, lags.null)
            signs = late[:, tuned.ALWAYS_SCANNED : lags.null] > tuned.CLEAR_LAG_CHARGE * 2
            counts[~signs.any(axis=1)] = min(len(tested), tuned.ALWAYS_SCANNED)
        shares = endogeneities(design, null.fit.terms, self.panel.innovations[causes])
        for count in np.unique(counts[wanted]):
            alike = np.flatnonzero(wanted & (counts == count))
            yield alike, tested[:count], np.maximum(shares[alike], null.endogeneity)


def inner_logs(null: PanelNull, owners: Array) -> Array:
    """Return the log p-values of some of a model's own series, each given all the others."""
    design, lags, shares = null.design, null.lags, np.array([null.endogeneity])
    blocks, count = own_blocks(design, owners, lags.for_test())
    tested, logs = np.array(lags.for_test().cause), np.full(len(owners), np.nan)
    if not null.lags_are_distinct:
        return logs
    for part in row_slices(len(owners), _causes_at_once(null, count)):
        fit, columns = null.fit.without_each(blocks[part]), design.matrix.T[blocks[part, :count]]
        logs[part] = panel_logs(fit, columns, tested, shares, lags.scan)
    return logs


def _causes_at_once(null: PanelNull, count: int) -> int:
    # Fewer columns than the model's own would spend their time on reading those.
    return max(max(_CELLS_AT_ONCE // len(null.design.steps), null.design.width) // count, 1)
