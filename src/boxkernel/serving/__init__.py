"""The Models of the automatic estimators, built without scikit-learn, which is slow to load."""
