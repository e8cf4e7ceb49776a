"""Every tuned constant of the default tests, with its reason.

``python benchmarks/ablation.py`` shows what each part of a test earns. Numbers that are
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
# A lag is looked at closely if this share of the needed chi-square shows beside the cause's echo.
LEAST_VISIBLE_SHARE = 0.4
# A spectrum takes further lags whose joint chi-square is this many standard deviations above its
# mean. That happens by chance in a tenth of fits, and then only adds a little noise.
FAINT_LAGS_SIGNIFICANCE = 2.0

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
# A shift needs about this many rows on each side, or it is an outlier.
ROWS_PER_SHIFT = 3.0
# Random walks fake trends, shifts and slow cycles, so a slow series pays up to this much more a
# column; without it they would absorb the level in which a slow cause acts.
SLOW_CHARGE = 8.0
# The n (1 - autocorrelation) at which a series, or a root of a model, counts as half slow.
HALF_SLOW_SPEED = 40.0
# A cycle with this many turns in the sample counts as half slow.
SLOW_CYCLES = 7.0
# Cycles within this many turns a sample of each other are a band, and within this many are one.
CROWDED_CYCLES, SAME_CYCLE = 6.0, 0.1
# A fixed pattern is sought up to the weeks of a year and the minutes of an hour; cycles fit longer
# ones. Each of its steps, and two more, must gain this chi-square, which noise all but never does.
LONGEST_FIXED_SEASON, FIXED_SEASON_CHARGE = 60, 3.0
# Terms stop at one column for this many rows, and at a day's worth of hourly harmonics and lags.
ROWS_PER_TERM, MOST_TERMS = 5, 24
# A cause is tested by its innovations if it has fewer independent frequencies than this, once
# those below this many cycles a sample are flattened. Random walks then have about 20. The
# bound doubles for a seasonal one, whose few seasons fake a link as a walk's few swings do.
FEWEST_FREQUENCIES, FLATTENED_CYCLES = 10.0, 15.0
FREQUENCY_SHARE = 0.15  # the most, as a share of the rows; white noise has a half
FEWEST_SEASONS = 9  # fewer turns of a far lag cannot show what else the season leaves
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
# It is halved again where the robust variance is larger by this share, as it is by chance in a
# tenth of samples of 40 rows. Else a short burst of volatility would count as many quiet rows.
REFUTING_EXCESS = 0.5
# The robust one is trusted down to this share of the classical one. Far below it, the likely
# reason is rare events that happened not to coincide, which would look like a certain link.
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
# And by this share more if the effect is a random walk, whose faint moving averages and terms of
# time the check sees worst. Rows are added to its speed, or every short series would count as one.
SLOW_EFFECT_EXCESS, SLOW_EFFECT_ROWS = 0.2, 200
# And by up to this share among persistent series; by half of it among this many others. A series
# counts half if its shocks' duration, times the number of series, is this share of the rows. Set
# on 6 to 40 independent walks, seasons, oscillations and moving sums.
CROWD_EXCESS, HALF_CROWD, HALF_CROWDED = 0.95, 2.7, 0.11
# Up to this share a series does not count at all, as the level holds without it there.
UNCROWDED = 0.03
# Near lags reach only part of a season that lies beyond them, so it crowds by this share.
UNFITTED_SEASON_SHARE = 1 / 3
CROWD_FREQUENCIES = 121  # they include those of every season that divides 240

# ---- Random walks, where a yes or no is needed ----

# A random walk's n (1 - autocorrelation) stays below this in more than 99% of samples. In a few
# dozen rows even noise would, so the bound is at most this share of the rows.
WALK_SPEED, WALK_SHARE = 25.0, 0.3
# Nonlinear links are sought in what is left of a walk at this speed, which is safely above.
FILTERED_SPEED = 75.0

# ---- Windows ----

# A linear null model is checked again once this share of a window's rows is new. A faint shift that
# recent has too few rows behind it to fake a link; at a fifth, it did.
RECHECKED_SHARE = 1 / 10
# And at once, if new shifts could move a z-score by this much, which would raise a level of 5% to
# 8%. Or if the new errors' squares exceed the expected by this share of the whole window's, as
# after a crash or the end of a peg.
STALE_SCORE, STALE_ENERGY = 0.5, 0.25

# ---- The nonlinear null model ----

# Terms are chosen on a sample of at most this many rows and cells, and then fitted on all rows.
# A term that so many rows do not show is too faint to matter.
SCREENED_ROWS, SCREENED_CELLS = 20_000, 400_000
# The chance of a needless term for the effect, and for each of the cause's first columns. A term
# that the effect needs is the one that matters.
EFFECT_TERM_LEVEL, CAUSE_TERM_LEVEL, SCREENED_CAUSES = 0.1, 0.01, 4
# A spline has one of these numbers of knots, each on this many rows at least.
CURVE_SIZES, ROWS_PER_KNOT = (4, 8, 16, 32), 12
# Products are tried between every column and this many, and the basis stops at this many columns:
# both keep the search linear in the series.
MOST_PRODUCT_PARTNERS, MOST_NONLINEAR_COLUMNS = 32, 400
# A flag has no curve, and few products; its prior is that of a lag of seven.
FLAG_PRIOR = 0.02
# Gaussian kernels are tried on the first pairs that interact and on the most relevant columns, at
# a wide and a narrow width (gamma times the columns), with a rank that grows with the rows.
KERNEL_PAIRS, KERNEL_COLUMNS, KERNEL_SHARPNESS = 2, 6, (0.3, 1.5)
FINE_SHARPNESS = 5.0  # for surfaces with several turns in each column
KERNEL_ROWS, KERNEL_RANKS = 4000, (20, 250)
# Twice the log Bayes factor that a kernel needs: positive evidence, on the usual scale.
KERNEL_CHARGE = 4.0
# Keeping directions down to a tenth of the tuned penalty makes the fit's bias negligible.
UNDERSMOOTHING = 10.0
# An effect counts as determined if its own past leaves less than this share of its variance.
DETERMINED_SHARE = 1e-10
# A fitted spread is trusted down to this share of the usual one.
LEAST_SPREAD = 0.3
# A lag that the linear check adds is as likely to enter a product or a curve as a lag this long is.
ADDED_LAG = 8
# Running averages of volatility over about 4 and 20 steps, as in daily returns.
VOLATILITY_DECAYS = (0.75, 0.95)

# ---- The score test ----

# The prior odds of each kind of link. They were set to give the best worst-case power, over
# named shapes and random smooth functions of one to three lags, for a given power on a line.
LINK_WEIGHTS = {
    "line": 0.42,
    "lines": 0.01,
    "smooth curve": 0.06,
    "wiggly curve": 0.13,
    "first product": 0.09,
    "products": 0.04,
    "quadratic": 0.09,
    "surface of two": 0.08,
    "surface of three": 0.1,
    "surface with a partner": 0.07,
    "surface with partners": 0.05,
    "size": 0.3,  # only for the distribution
    "own forecast": 0.5,  # only for a regressor, which the user chose for a reason
}
# The same for a link in the mean, the spread and the skew.
SHAPE_WEIGHTS = (0.7, 0.27, 0.03)
# The same for the expected gain in chi-square, from a barely visible link to an obvious one.
STRENGTHS = {5.0: 0.35, 20.0: 0.5, 100.0: 0.12, 1000.0: 0.03}
# The k-th lag is as likely as k to the minus this power, and the pairs of the first three as these.
LAG_DECAY, JOINT_CAUSES, PAIR_SHARES = 1.5, 3, (0.6, 0.25, 0.15)
# Gaussian bumps that span curves with about one turn, and with about six: their reach in standard
# deviations, their number, and their sharpness.
SMOOTH_BUMPS, WIGGLY_BUMPS = (4.0, 7, 0.3), (3.0, 15, 3.5)
# A surface is a Gaussian kernel whose gamma times the columns is this: about one turn in each. Its
# finer directions have no prior to speak of.
SURFACE_SHARPNESS, SURFACE_TOLERANCE, SURFACE_RANK = 0.75, 0.01, 30
# In a flow a cause acts together with several series, so one surface takes this many, more finely.
JOINT_PARTNERS, JOINT_SHARPNESS, JOINT_RANK = 4, 1.2, 90
# Where the other series act together, the cause likely does too. So that surface's odds rise by up
# to this much, and by half of it if the null model has this many kernel columns. Or if it leaves
# only this share of the effect: that is largely its own misfit, which any neighbour can trace.
JOINT_ODDS, HALF_JOINT, HALF_MISFIT = 14.0, 25.0, 0.2
LEAST_DIRECTION = 2e-3
# A nonlinear link has a sign if its slope passes this level; at 0.05, squares often would.
SIGN_LEVEL = 0.01
# Volatility that spills over fades by this much a step, as it does in daily returns.
SIZE_DECAY = 0.8
# Past these counts, restricted columns and the cause's columns get no links of their own, whose
# prior would be nil.
MOST_PARTNERS, MOST_SEPARATE_COLUMNS = 8, 48
# A null model was chosen on the same rows, which its leverages do not show. Past a plain one's
# columns, each adds this share of a row to the scores' variance.
FREE_COLUMNS, CHOSEN_COLUMN_EXCESS = 6, 0.25
# A link's covariance is half classical at this many runs for each feature past the first. The
# flips keep the level either way; a robust one of many features lost a fifth of the power in flows.
RUNS_PER_FEATURE = 20.0
# Signs flip in at most this many runs of rows, so a resample costs the same for any number of rows,
# and in no fewer than leave a million patterns.
MOST_RUNS, FEWEST_RUNS = 512, 20

# ---- The lags of nonlinear measures, and the side information of networks ----

# Nonlinear terms are sought this far back, on at least this many rows, up to this many columns.
MOST_SCREENED_LAGS, FEWEST_SCREENED_ROWS, MOST_SCREENED_COLUMNS = 12, 2000, 150
# The chance of a needless lag, which dilutes a measure; and of needless side information, which
# costs far less than a driver that is left out.
NONLINEAR_LAG_LEVEL, GIVEN_LEVEL = 0.02, 0.3
# With automatic lags a linear network conditions on all series down to this many rows a column. At
# three it found half the links that a choice of side information does, and here four fifths.
ROWS_PER_GIVEN_COLUMN = 8
# Side information is sought this far back, since its columns multiply with the series.
MOST_GIVEN_LAGS = 6
# The log Bayes factor for which a Gaussian process adds a series: strong, on the usual scale.
CLEAR_EVIDENCE = 3.0
# One lag will do if that process, out of sample, leaves less than the screen does in sample. Each
# width that it tuned flatters its log error by up to this much over the rows, in noisy systems.
WIDTH_OPTIMISM = 5.0

# ---- Graphs and delays ----
# A nonlinear measure's delay is given this many of the cause's other lags; more would dilute it.
MOST_OTHER_DELAYS = 4
# The share of a scan's level that goes to lags which only show together, as few links do.
DIRECT_DELAY_SHARE = 0.1
# Beyond 2 ln(candidates), the chi-square for which the search proposes a parent. About every
# second series then gets a needless one, which costs its tests less than a missed one would.
PARENT_CHARGE = -1.0
# A shock that two series share needs this much more than a direct link, so that it is only named
# where it fits clearly better.
SHOCK_CHARGE = 2.0
BEND_COLUMN_CHARGE = 2.0  # for each further column of a curve, as in AIC
# A lag sets the longest delay if it gains this much more than a parent must: by chance, in about
# one graph of ten.
CLEAR_PARENT_CHARGE = 4.0
# A lag that fits worse by this chi-square, odds of 20,000 to one, is no rival worth a test.
RIVAL_MARGIN = 20.0
# A link is oriented if its reverse fits worse by this much: odds of about three to two.
DIRECTION_MARGIN = 1.0
# The search weighs rows by their shared volatility, averaged with this decay both ways: over
# about twenty rows, whose noise costs 2% of the evidence in five series of even errors.
SHARED_VOLATILITY_DECAY = 0.8
# The weights stay under this many times the usual one, or a flat stretch would rule the search.
MOST_ROW_WEIGHT = 5.0
# A series with long gaps may cut the search's rows to this share. Filling it instead proposes false
# parents, which cost more than the rows do.
LEAST_SEARCHED_SHARE = 0.3
SHORTEST_SEASON = 4  # quarters; own lags from here on count as seasonal memory
# No parents that were chosen by chance take an adjusted p-value this far below the level.
SURE_LINK_SHARE = 1e-5
# These bound the search where a hidden driver links all series to all.
MOST_PARENTS, MOST_NEIGHBOURS = 40, 6

# ---- Panels ----

# Centring a group makes each of a series' own lags gain this many times (groups / rows)² of its
# errors, at a root of a half; the choice of lags is charged that much.
CENTRING_GAIN = 4.0
# The nonlinear screen, which has no such charge, reaches back one lag for this many steps.
ROWS_PER_SCREENED_LAG = 7
# The log of a mean of m squared innovations has about this variance over m, with mild tails.
LOG_SCALE_NOISE = 3.0
# The difference of a group's halves understates the doubt about its mean by up to this factor.
MEAN_NOISE_EXCESS = 1.5
# A series is the same in all groups if they have less than this share of its changes to themselves.
# The rest is rounding, or too little to test.
OWN_SHARE = 1e-3
# Beside such a cause, slopes that cancel in the groups' average get this weight against its 1.
CONTRAST_WEIGHT = 0.4
# The z-score for which a shared or a group's own term enters. It is low, as a needless term costs
# only power. Gains must pass a tenth more than chance, or many groups would prove any trifle.
SHARED_SCORE, GAIN_MARGIN = 2.5, 1.1
# The groups' trends need less: their chance gain is set high, and a missed one is a false link.
TREND_SCORE = 1.0
# Changes have a memory of their own, which widens their z-score. Loadings on the errors' mean need
# the second, over the groups' rows, more: with few dates a z-score has a long tail.
CHANGE_SCORE, LOADING_SCORE = 3.5, 18.0
# Errors may hide what the levels show in these numbers of stretches. Two groups can agree only in
# their signs, and need half of this z-score.
SWINGS, SWING_SCORE = (3, 8), 3.0
# What groups share is first sought beside this many own lags. More would absorb a smooth response.
SHARED_ORDER = 2
# A principal component must reach this share of the edge of noise, which chance does in a few
# panels in a hundred. There are at most this many.
FACTOR_MARGIN, MOST_FACTORS = 0.95, 4
# Centring leaves memory in the errors: a component that is this much over the groups' rows larger.
# Given loadings gain a fifth of that.
SHORT_MARGIN = 7.0
# The groups may differ in this many of the most recent slopes, by what exceeds chance by this
# z-score. Their variance is taken as this much larger, so that shrinking leaves little unfitted.
MOST_OWN_SLOPES, SLOPE_SCORE, SLOPE_EXCESS = 12, 1.0, 3.0
# A short group's noise is drawn toward that of all with the weight of this many rows.
NOISE_ROWS = 6.0
# The squared bias that unfitted slopes give, per row and squared variance, under full feedback.
SLOPE_DOUBT = 3.0
# Plain columns have a squared bias of about (the groups' terms) (endogeneity) in z-scores. With
# this charge it stays under a sixth of a z-score.
ENDOGENEITY_CHARGE = 10.0
# A series' own lags have taken about a third of what the effect's would explain of it.
ENDOGENEITY_EXCESS = 1.5
# Each term of a group lets the lag of a random walk overfit by this many rows.
OVERFIT_ROWS = 1.5
# A row that keeps less than this share of its noise says too little of its size.
LEAST_SLACK = 0.05
# This many further lags are checked at a time, at a level of 2.5% each, while they take under this
# share of a group's rows. Far lags stop at three seasons.
PANEL_CHECKED_LAGS, PANEL_ORDER_CHARGE, CHECKED_SHARE, MOST_PANEL_FAR_LAGS = 2, 5.0, 0.45, 6
# Groups are screened for far lags from this many steps on, and searched for their own terms from
# this many. Shorter ones cannot tell those from their near lags.
FEWEST_SCREENED_STEPS, FEWEST_OWN_STEPS = 16, 40
# A group is searched if a shift's chi-square, or a cycle's or a far lag's beyond 2 ln(rows), passes
# these by 2 ln(groups), which chance does in a tenth of panels.
SUSPECT_SHIFT, SUSPECT_CYCLE, SUSPECT_FAR_LAG = 9.0, 7.0, 4.0
# The squared bias of a pooled autocorrelation, in (groups / rows)².
FAR_DOUBT = 0.5
# Lags that pass less than this share of some frequency hide five sixths of a term's gain. Then this
# many ordinary groups are searched too, and twice as many while more than this share has terms,
# which is three times what chance gives.
HIDING_RESPONSE, FIRST_SEARCHED, FRUITFUL_SHARE = 0.4, 3, 0.4
# The level's shares for a common slope, slopes that differ, and a link in one group. The first
# needs nearly all, as the others are for strong links only.
PANEL_SHARES = (0.85, 0.12, 0.03)
# A group's squared score may be this much too large on average; more by this much over its rows,
# and by this much under full feedback.
GROUP_TOLERANCE, SHORT_TOLERANCE, FEEDBACK_TOLERANCE = 0.08, 1.0, 0.6
# Its robust variance is trusted down to this share of the classical one.
LEAST_GROUP_VARIANCE = 0.5
# Sums by date must exceed those by row by this z-score before a variance is raised.
DATE_SCORE = 0.5
# Each group's own curve in a column is sought among waves of these radians a standard deviation,
# on this many rows, in this many columns. It needs this z-score, as it is the best of many.
CURVE_WAVES, CURVE_ROWS, CURVE_COLUMNS, CURVE_SCORE = (0.5, 8.0, 31), 4000, 8, 3.5
MOST_OWN_CURVES = 4  # what is left after these is for the pooled terms
# The prior weight of slopes that differ in a nonlinear test, and the power of their p-value that
# is their Bayes factor: such links are strong where they show at all.
DIFFERING_WEIGHT, DIFFERING_POWER = 0.12, 0.15

# ---- Symbols and shifts ----

# Conditioning on the group biases a z-statistic by sqrt(groups / rows a group); this is too much.
SHORT_GROUP_BIAS = 0.02**0.5
# A network in groups conditions on all series only with this many rows a column, as instruments
# are weak.
ROWS_PER_INSTRUMENT = 20
# And only up to this many series, since each pair then has a whole model of its own to solve.
MOST_GIVEN_IN_GROUPS = 10
# A network tests the lags of a cause beyond this one only if their innovations show a sign of a
# link. Together they have under a tenth of the level, and would take most of the time.
ALWAYS_SCANNED = 6
# States multiply with every lag, so few series could fill more.
MOST_SYMBOL_LAGS = 8
# A lag of the cause that enters by luck would bring its luck to the test; one of the effect's own
# only costs a little power. Groups count as unlike only on strong evidence.
SYMBOL_CAUSE_LEVEL, SYMBOL_OWN_LEVEL, UNLIKE_GROUPS_LEVEL = 0.002, 0.1, 0.001
# HSIC's test takes at most this many shifts, and those leading directions of each kernel that
# carry this share of it; the rest cannot move a p-value.
MOST_SHIFTS, LEADING_SHARE, MOST_LEADING, SHIFT_TEST_RANK = 2048, 0.99, 24, 250
