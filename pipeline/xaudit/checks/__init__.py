"""Checks, which judge a model and its data, and whose findings make up the verdict.

Each check has one file or folder, with its limits, its measurements, its judge and its section of
the report. `base.py` describes these parts, and `catalog.py` lists the checks. The same check
judges an audit's test set and each monitored period. docs/checks.md describes them for users.
"""
