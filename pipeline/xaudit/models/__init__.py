"""Fitting, selection, and the Predictor that explainers talk to."""
