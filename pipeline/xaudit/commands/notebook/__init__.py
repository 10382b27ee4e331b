"""The explainers for a notebook: `xaudit.Explainer`, which runs the audit's own code without files.

An explainer gets its model and rows from a *source*. `from_frame.py` makes one of a fitted object
and a DataFrame, and `from_run.py` of a finished audit. `tables.py` turns the explainers' records
into DataFrames, and `plots.py` draws those.
"""
