"""Systems drawn at random from the ingredients of real series, since a fixed list gets tuned to."""

from collections.abc import Collection

import numpy as np
from numpy.random import Generator
from sklearn.utils import Bunch
lazy from scipy.signal import lfilter

from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality.datasets._bunch import autoregress, bundle, past

# The chance that each ingredient is drawn; a system has three on average.
_CHANCES = {
    "moving_average": 0.3,
    "season": 0.2,
    "cycle": 0.2,
    "trend": 0.25,
    "shift": 0.2,
    "unit_root": 0.25,
    "volatility": 0.3,
    "tails": 0.25,
    "ties": 0.15,
    "gaps": 0.2,
    "feedback": 0.3,
    "correlated_shocks": 0.3,
    "driver": 0.2,
    "nonlinear_driver": 0.2,
}
INGREDIENTS = tuple(_CHANCES)
# Rounding is measurement error, through which these would make x truly help to predict y.
_NOT_WITH_TIES = {"correlated_shocks", "driver", "nonlinear_driver"}
# A spread shows less in a row than a mean does, and one tail far less, so these links are stronger.
_SCALING_GAINS = {"volatility": 2.0, "lower_tail": 12.0}
# Long enough for a season of 52 steps to settle.
WARM_UP = 600
_ROLES = {"x": "cause", "y": "effect", "z": "given", "group": "groups", "date": "time"}


def make_random_system(
    link: str | None = None,
    n_samples: int | None = None,
    *,
    ingredients: Collection[str] = INGREDIENTS,
    random_state: RandomState = 0,
    as_frame: bool = False,
) -> Bunch:
    """Draw a system in which the question is whether x drives y, given z if there is one.

    Both series have a random autoregressive memory. Each ingredient is then added by chance, with
    a random strength, to one series or both.

    Parameters
    ----------
    link : {None, "linear", "nonlinear", "volatility", "lower_tail"}, default=None
        None leaves the mean of y free of x. Otherwise y gets a random linear or smooth function of
        one to three recent lags of x, of a strength that a good test finds more often than not.
        The last two scale the shocks of y, or only their lower third, by the size of such lags.
    n_samples : int, default=None
        The number of rows; None draws it between 40 and 2,000, evenly on a log scale.
    ingredients : collection of str, default=INGREDIENTS
        Those that may be drawn. Leave out "nonlinear_driver" for a linear measure.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the system and its noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        As from :func:`make_system`, with the ``ingredients`` that were drawn.
    """
    check_choice("link", link, (None, "linear", "nonlinear", *_SCALING_GAINS))
    for name in ingredients:
        check_choice("each of ingredients", name, INGREDIENTS)
    rng = np.random.default_rng(draw_seed(random_state))
    n = int(log_uniform(rng, 40, 2000))
    n = n if n_samples is None else check_count("n_samples", n_samples)
    drawn = draw_ingredients(rng, ingredients)
    return with_roles(Recipe(rng, rng, n, drawn).series(link, n), link, drawn, as_frame)


def draw_ingredients(rng: Generator, allowed: Collection[str]) -> set[str]:
    """Draw the ingredients of one system."""
    drawn = {name for name, chance in _CHANCES.items() if rng.random() < chance} & {*allowed}
    return drawn - {"ties"} if drawn & _NOT_WITH_TIES else drawn


def with_roles(
    columns: dict[str, Array], link: str | None, drawn: set[str], as_frame: bool
) -> Bunch:
    """Pack a system with its links, and the roles that ask whether x drives y."""
    roles = {_ROLES[name]: name if as_frame else place for place, name in enumerate(columns)}
    links = [("x", "y")] * bool(link) + [("y", "x")] * ("feedback" in drawn)
    links += [("z", "x"), ("z", "y")] * ("z" in columns)
    return bundle(columns, links, as_frame, roles=roles, ingredients=sorted(drawn))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number evenly on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Recipe:
    """The ingredients of one system, and what its series share: a calendar and a break.

    ``rng`` draws the system, and ``noise`` its shocks and gaps. ``own_memory`` is how far ``noise``
    may move the first root of each series, so that recordings of one system differ.
    """

    def __init__(
        self, rng: Generator, noise: Generator, n: int, drawn: set[str], own_memory: float = 0.0
    ) -> None:
        self.rng, self.noise, self.n, self.drawn, self.own_memory = rng, noise, n, drawn, own_memory
        self.clock = (np.arange(WARM_UP + n) - WARM_UP) / n
        self.period = int(rng.choice([each for each in (4, 7, 12, 24, 52) if 6 * each <= n] or [4]))
        self.wavelength = self.period if rng.random() < 0.5 else log_uniform(rng, 5, max(n / 2, 6))
        self.date = rng.uniform(0.1, 0.9)
        # Each ingredient goes into both series, or into one of them.
        self.holders = {name: rng.choice(["xy", "xy", "xy", "x", "y"]) for name in sorted(drawn)}

    def series(
        self, link: str | None, n_tested: int, shared: dict[str, Array] | None = None
    ) -> dict[str, Array]:
        """Simulate, with a link that shows in ``n_tested`` rows and further ``shared`` shocks."""
        rng, shocks, columns = self.rng, self._shocks(), {}
        for name, values in (shared or {}).items():
            shocks[name] = shocks[name] + values
        if self.drawn & {"driver", "nonlinear_driver"}:
            z = columns["z"] = autoregress(
                self.noise.standard_normal(len(self.clock)), rng.uniform(0, 0.9)
            )
            drive = z / z.std()
            drive = (
                _smooth_function(rng, drive[:, None]) if "nonlinear_driver" in self.drawn else drive
            )
            delay = int(rng.integers(1, 4))
            shocks["x"] += rng.uniform(0.3, 1) * past(drive, int(rng.integers(delay)))
            shocks["y"] += rng.uniform(0.3, 1) * past(drive, delay)
        memory = {name: self._memory(name) for name in "xy"}
        if link:
            # The link acts through the moves of x, so that its strength is free of their memory.
            moves = lfilter(*memory["x"][0], shocks["x"])
            values, unit = self._link(link, moves / moves.std(), n_tested), shocks["y"].std()
            scaled = {
                "volatility": shocks["y"],
                "lower_tail": np.minimum(shocks["y"] + unit / 2, 0),
            }
            shocks["y"] += values * scaled.get(link, unit)
        y = self._observed("y", shocks["y"], memory["y"])
        x = self._observed("x", shocks["x"], memory["x"])
        if "feedback" in self.drawn:
            echo = past(y, int(rng.integers(3))) * np.diff(x).std() / max(np.diff(y).std(), 1e-9)
            x = x + rng.uniform(-1.5, 1.5) * echo
        columns = {name: values[WARM_UP:] for name, values in ({"x": x, "y": y} | columns).items()}
        if "gaps" in self.drawn:
            missing = self.noise.random((2, self.n)) < rng.uniform(0.01, 0.12)
            for name, gaps in zip("xy", missing[[0, int(rng.integers(2))]], strict=True):
                columns[name] = np.where(gaps & self._has("gaps", name), np.nan, columns[name])
        return columns

    def _has(self, ingredient: str, name: str) -> bool:
        return name in self.holders.get(ingredient, "")

    def _shocks(self) -> dict[str, Array]:
        rng, noise, length = self.rng, self.noise, len(self.clock)
        freedom = rng.uniform(3, 6)
        x, y = (
            noise.standard_t(freedom, length) * np.sqrt(1 - 2 / freedom)
            if self._has("tails", name)
            else noise.standard_normal(length)
            for name in "xy"
        )
        if "correlated_shocks" in self.drawn:
            correlation = rng.uniform(-0.9, 0.9)
            x = correlation * y + np.sqrt(1 - correlation**2) * x
        if rng.random() < 0.5:
            slow = autoregress(noise.standard_normal(length), rng.uniform(0.9, 0.99))
            spread = np.exp(rng.uniform(0.3, 0.7) * slow / slow.std())
        else:
            spread = np.where(self.clock * rng.integers(2, 7) % 2 < 1, 1, rng.uniform(2, 4))
        return {
            name: values * (spread / spread.std(mean=0) if self._has("volatility", name) else 1)
            for name, values in (("x", x), ("y", y))
        }

    def _memory(self, name: str) -> list[tuple[Array, Array]]:
        """Return a series' filters, as numerator and denominator; the first is its short memory."""
        rng, one = self.rng, np.ones(1)
        roots: Array = rng.uniform(-0.4, 0.9, rng.integers(1, 3))
        if self.own_memory:
            roots[0] = min(roots[0] + self.own_memory * self.noise.uniform(-1, 1), 0.95)
        if rng.random() < 0.15:
            roots = rng.uniform(0.6, 0.95) * np.exp(np.array([1j, -1j]) * rng.uniform(0.2, 2))
        average = np.poly(rng.uniform(-0.9, 0.9, rng.integers(1, 3)))
        filters = [(average if self._has("moving_average", name) else one, np.poly(roots).real)]
        if self._has("season", name):
            seasonal = np.append(np.eye(1, self.period)[0], -rng.uniform(0.3, 0.9))
            filters.append((seasonal, one) if rng.random() < 0.2 else (one, seasonal))
        if self._has("unit_root", name):
            filters.append((one, np.array([1, -rng.choice([1, 1, 1 - 5 / (self.n + 5)])])))
        return filters

    def _observed(self, name: str, shocks: Array, filters: list[tuple[Array, Array]]) -> Array:
        rng, values = self.rng, shocks
        for numerator, denominator in filters:
            values = lfilter(numerator, denominator, values)
        spread = values[WARM_UP:].std()

        def size(high: float) -> float:
            return spread * rng.choice([-1, 1]) * log_uniform(rng, high / 10, high)

        if self._has("trend", name):
            values = values + size(10) * (self.clock + rng.choice([0, 0, 1]) * self.clock**2)
        if self._has("shift", name):
            date = self.date if rng.random() < 0.6 else rng.uniform(0.1, 0.9)
            values = values + size(5) * (self.clock > date)
        if self._has("cycle", name):
            angle = 2 * np.pi * (self.clock * self.n / self.wavelength + rng.random())
            values = values + size(4) * (np.sin(angle) + rng.choice([0, 0.5]) * np.sin(2 * angle))
        return np.round(values / rng.uniform(0.3, 1.5)) if self._has("ties", name) else values

    def _link(self, kind: str, cause: Array, n_tested: int) -> Array:
        rng = self.rng
        lags = rng.choice([1, 2, 3], rng.integers(1, 4), replace=False, p=[0.6, 0.25, 0.15])
        inputs = np.column_stack([past(cause, lag) for lag in lags])
        if kind in _SCALING_GAINS:
            size = np.abs(inputs).clip(0, 3) @ rng.uniform(0.2, 1, len(lags))
            strength = np.sqrt(_SCALING_GAINS[kind] * rng.uniform(8, 20) / n_tested)
            # The scale is 1 plus this, and stays within a factor of 10 in short series.
            return np.expm1(np.clip(strength * (size - size.mean()) / size.std(), -2.3, 2.3))
        linear = inputs @ rng.standard_normal(len(lags))
        values = linear / linear.std() if kind == "linear" else _smooth_function(rng, inputs)
        # The gain in chi-square that a test would see if it knew the function.
        gain = rng.uniform(8, 20) * (1 if kind == "linear" else 1.5)
        return values * np.sqrt(gain / n_tested)


def _smooth_function(rng: Generator, inputs: Array) -> Array:
    """Evaluate a random draw from a Gaussian process, scaled to unit variance."""
    width = inputs.shape[1]
    frequencies = rng.standard_normal((width, 20)) * rng.uniform(0.7, 1.6) / np.sqrt(width)
    values = np.cos(inputs @ frequencies + rng.uniform(0, 2 * np.pi, 20)) @ rng.standard_normal(20)
    return (values - values.mean()) / values.std()
