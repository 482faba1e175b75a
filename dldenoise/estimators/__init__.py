"""The scikit-learn estimators: a dictionary learner and a classifier."""
