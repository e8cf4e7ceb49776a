"""
Finding a formula
=================

Which measurements predict the progression of diabetes, and in what form?
:class:`~sklearn_causality.FormulaSearch` returns an equation in the columns' own names and units.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from sklearn_causality import FormulaSearch

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y.rename("progression"), random_state=0)

model = FormulaSearch().fit(X_train, y_train)
print(model.summary())

# %%
# The default criterion transforms a column, gives it a second term or multiplies two columns only
# on strong evidence. AIC asks for much less, and gives a longer formula even with one term a
# column. Held-out rows tell whether that pays.

by_aic = FormulaSearch(criterion="aic").fit(X_train, y_train)
print(by_aic.terms_)

all_columns = LinearRegression().fit(X_train, y_train)
for name, fitted in {"default": model, "AIC": by_aic, "all columns": all_columns}.items():
    print(f"{name}: held-out R² {fitted.score(X_test, y_test):.3f}")

# %%
# How the searches converge
# -------------------------
# Ten columns in 36 forms give more than :math:`10^{15}` formulas. A dot marks where each search
# first reached its best. A round of the default search does more work than a generation.

_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for search in ("ieda", "ga", "good_point_ga", "auto"):
    FormulaSearch(criterion="aic", search=search).fit(X_train, y_train).plot(ax, label=search)
ax.set(xscale="log", title="Four searches for the formula of least AIC")
plt.show()
