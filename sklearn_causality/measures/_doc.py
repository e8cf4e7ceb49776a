"""Documentation that all measures share, written once."""

_SECTIONS = {
    "roles": """\
cause : column or list of columns, default=None
    The columns, by name or position, that are tested jointly. None takes every column that
    has no other role.
effect : column, default=None
    The column to explain. Leave it out to pass the series as ``y``.
time : column or list of columns, default=None
    What orders the rows, where it is not a date index or the one date column. In a list, such as
    ``["year", "month"]``, the slowest column comes first.
groups : column, default=None
    The column that marks separate recordings. Lags never cross them, and each has its own mean.
    Tests allow for what they share, and ask whether any of them has a link.
random_state : int, RandomState, Generator or None, default=0
    Seeds the folds and the resamples of ``score``, where the measure has any.""",
    "conditioning": """\
given : column or list of columns, default=None
    Side information, whose past enters both models.
controls : column or list of columns, default=None
    Columns whose present enters both models. Text, categories, and whole numbers that are a
    calendar (years, months, steps of a trial) or have few values are one-hot encoded.
lags : "auto", int, list of int or Lags, default="auto"
    An int p takes lags 1 to p of all series. A list takes exactly those lags of the cause, and
    all lags of the other series up to the largest. "auto" chooses from the data. A test
    conditions on more where the data call for it, unless this is a :class:`Lags`.
kind : {"lagged", "instantaneous"}, default="lagged"
    Test the cause's past, or its present given the past of all series.""",
    "max_rank": """\
max_rank : "auto", int or None, default="auto"
    The highest rank of a Gram matrix's factor. "auto" sets no cap up to 2,000 rows; above, the
    cap falls as 1 / rows to 600. None sets no cap, for up to 10,000 rows.""",
    "links": """\
estimator : measure, Pipeline, search or PermutationTest, default=None
    What to fit for each pair; None is ``Geweke()``. One with no p-value of its own gets a default
    test, and a pair whose p-value is at its floor gets more resamples if the correction needs them.
conditioning : {"auto", "all", "none"}, default="auto"
    The side information of each pair. "auto" takes all other series where the rows allow it, and
    otherwise those that help to predict the effect.
correction : {"fdr", "holm", None}, default="fdr"
    Control the false discovery rate (Benjamini and Hochberg), the chance of any false link
    (Holm), or nothing.
level : float, default=0.05
    The error rate to keep.
n_jobs : int, default=None
    The number of joblib workers. It never changes the result.
verbose : int, default=0
    Show a progress bar.""",
    "groups": """\
group_labels_ : list
    The groups, sorted; ``[None]`` without ``groups``.
group_measures_ : ndarray of shape (n_groups,)
    The log ratio of a separate regression in each group; NaN in one with too few rows for that.
dh_statistic_, dh_pvalue_ : float
    Dumitrescu and Hurlin's classical Z-tilde on those regressions, and its two-sided p-value. They
    assume independent groups, and are NaN without groups of more than 3 lags + 5 steps.""",
    "fitted": """\
lags_ : int or list of int
    The lags of the cause.
lag_plan_ : Lags
    All the lags of the measure and its test.
n_samples_ : int
    The number of complete lagged rows.
link_, question_ : str
    What was asked, as an arrow and in words.
n_features_in_ : int
    The number of columns of X.
feature_names_in_ : ndarray of str
    The names of the columns of X, where they are all strings.""",
}


def shared_doc[Documented: type](cls: Documented) -> Documented:
    """Fill the ``{roles}``-style slots of a class's docstring."""
    text = cls.__doc__ or ""
    for name, section in _SECTIONS.items():
        text = text.replace(f"{{{name}}}", section)
    cls.__doc__ = text
    return cls
