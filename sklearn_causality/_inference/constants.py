"""Every tuned constant of the default tests, with its reason.

``python benchmarks/validity.py ablation`` shows what each part of a test earns. Numbers that are
only guards against rounding, or sizes of batches, stay with their code.
"""

# ---- How far back the near lags reach ----

# Schwert's rule, 12 (n / 100)^(1/4), up to two years of months or a day of hours.
SCHWERT_FACTOR, MOST_AUTOMATIC_LAGS = 12, 24
# Fewer rows a column than this make a model nearly saturated.
ROWS_PER_COLUMN = 3
# The least share of the rows that long lags must leave: of short groups, whose tests are weak
# already; between gaps; and for a measure, which is only a size and may rest on fewer.
KEPT_OF_GROUPS, KEPT_BETWEEN_GAPS, KEPT_FOR_MEASURE = 2 / 3, 1 / 3, 1 / 8
# Lags beyond those that the data clearly ask for. Memory that is too faint to be chosen can
# still lend a cause false credit.
LAG_MARGIN = 2
# Explicit lags get that margin while the order stays under a tenth of the rows.
ROWS_PER_MARGIN_LAG = 10
# Beyond 2 ln(columns), the squared t-statistic that makes a lag clear: a chance of about 1%.
CLEAR_LAG_CHARGE = 6.0
# The errors are checked against this many further lags of all series, at this level in all.
CHECKED_LAGS, ORDER_LEVEL = 12, 0.01

# ---- Each series' own model ----

# Searches read values no farther out than this many standard deviations, so that one outlier
# cannot pick a term.
CLIP = 4.0
# Enough lags for two roots and a pair of complex ones, so that trends and cycles are judged
# against realistic noise; in short series, one for this many rows.
OWN_ORDER, ROWS_PER_OWN_LAG = 4, 12
# A series whose n (1 - root) is above this at every frequency is checked by a first look alone.
# Its lags can then hide no more than a fifth of a term's gain.
LEAST_PLAIN_SPEED = 70.0
# A far lag costs as many rows as it is long, so it may reach back over a quarter of them.
FAR_SHARE = 1 / 4
# The chance that any far lag is taken for nothing.
FAR_LEVEL = 0.02
# A moving average of the errors is an exponential sum of the series' past. These decays
# approximate any root between 0.6 and 0.98 in size; near lags cover smaller ones.
DECAYS = (0.7, 0.85, 0.92, 0.97, -0.7, -0.85, -0.95)
MOST_DECAYS = 2  # as in ARMA(p, 2); further ones are nearly collinear
# The chi-square that a term must gain. A trend is the likeliest and harms most when it is
# missed. The others are the best of many candidates, and enter by chance in 2 to 5% of series.
TREND_CHARGE, DECAY_CHARGE, SHIFT_CHARGE = 4.5, 6.0, 12.0
BEND_CHARGE = 4.0  # beyond the trend's
CYCLE_CHARGE = 5.0  # beyond 2 ln(rows)
# Random walks fake trends, shifts and slow cycles, so a slow series pays up to this much more a
# column; without it they would absorb the level in which a slow cause acts.
SLOW_CHARGE = 8.0
# The n (1 - autocorrelation) at which a series, or a root of a model, counts as half slow.
HALF_SLOW_SPEED = 40.0
# A cycle with this many turns in the sample counts as half slow.
SLOW_CYCLES = 7.0
# Cycles within this many turns a sample of each other are a band, and within this many are one.
CROWDED_CYCLES, SAME_CYCLE = 6.0, 0.1
# Terms stop at one column for this many rows, and at a day's worth of hourly harmonics and lags.
ROWS_PER_TERM, MOST_TERMS = 5, 24
# The gain in AIC for which explicit lags give way to the effect's own order: a chance of 2%.
OWN_ORDER_GAIN = 5.0
# A cause is tested by its innovations if it has fewer independent frequencies than this, once
# those below this many cycles a sample are flattened. Random walks then have about 20. The
# bound doubles if it has cycles, which may be the peaks of a band that they only seem to remove.
FEWEST_FREQUENCIES, FLATTENED_CYCLES = 10.0, 15.0
FREQUENCY_SHARE = 0.15  # the most, as a share of the rows; white noise has a half
# An effect is too smooth to test if lags 3 to 12 leave less than this share of the error of two
# lags. Twice-integrated series leave all of it; the level was lost below a tenth of this.
SMOOTHNESS_LAGS, LEAST_ERROR_SHARE = 12, 1e-3
SMOOTHNESS_HINT = 0.2  # what lags 3 and 4 leave of any such series, at most

# ---- Gaps ----

# Incomplete rows are simply dropped while that costs less than this share of them.
AFFORDABLE_LOSS = 0.1
# A longer gap is an absence: its last value would act as a level shift.
LONGEST_FILL = 5
# A lag with this squared t-statistic must be observed, or a cause could reveal its true value.
# The effect's own lags, which a cause echoes most often, need less.
REQUIRED_GAIN, OWN_REQUIRED_GAIN = 5.0, 2.0

# ---- The linear test ----

# The robust variance is shrunk toward the classical one with the weight of this many rows, since
# a few rows cannot show changing volatility, and estimating it would cost most of the power. The
# weight is halved at this many degrees of freedom, and so fades where the rows can tell.
PRIOR_ROWS, FADING_ROWS = 18.0, 40.0
# It is trusted down to this share of the classical one. Far below it, the likely reason is rare
# events that happened not to coincide, which would look like a certain link.
LEAST_VARIANCE_SHARE = 0.75
# The long-run response is read at this many radians a sample, where it has no pole.
RESPONSE_FREQUENCY = 2.0
# A term that was chosen for its fit to a series biases that series' scores as if it were this
# many more: it fits because the series happened to revert to it.
CHOSEN_TERM_EXCESS = 2.0
# The share of the squared bias that is added to the variance, because the bias is estimated. It
# is the least that holds the level for a random walk whose shocks are the effect's own.
BIAS_DOUBT = 0.3
# A score's variance grows by this many times the sum of its column's squared autocorrelations
# over the rows: slow and narrow-band columns have few independent values. Set on pairs of
# independent walks, oscillations and real series.
SLOW_EXCESS = 4.0

# ---- Random walks, where a yes or no is needed ----

# A random walk's n (1 - autocorrelation) stays below this in more than 99% of samples. In a few
# dozen rows even noise would, so the bound is at most this share of the rows.
WALK_SPEED, WALK_SHARE = 25.0, 0.3

# ---- Windows ----

# A linear null model is checked again once this share of a window's rows is new. A shift that
# recent has too few rows behind it to fake a link.
RECHECKED_SHARE = 1 / 8

# ---- The nonlinear null model ----

# Terms of time are as likely to enter a product or a curve as a lag this long is.
TERM_LAG = 8
# Short groups are suspect if centring them together leaves this much less error.
POOLED_GAIN = 1.25
# Running averages of volatility over about 4 and 20 steps, as in daily returns.
VOLATILITY_DECAYS = (0.75, 0.95)
