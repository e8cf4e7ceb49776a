"""All statistical judgement: the choice of lags and side information, null models and tests."""
