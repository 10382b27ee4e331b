"""The backtest of a binary model's grades, period by period, in audits and monitoring alike.

It describes, and raises no finding: the checks of calibration and decay judge the same periods,
and allow for the number of tests. `measure` makes the figures, and `section` shows them.
"""
