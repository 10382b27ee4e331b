"""Turns outcomes and predictions into metrics with confidence intervals.

`catalog` lists the metrics, and `scorer` computes them under many weightings of the rows at once.
Intervals come from resampling (`bootstrap`), or for means and ratios from the delta method
(`clusters`). `performance` measures an audit's test set, and `by_period` a monitored period.
"""
