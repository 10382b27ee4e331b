"""Runs the checks on the measured periods.

`periods` judges each period, with `whole_rows` for the checks that measure the rows themselves.
`run_findings` has the findings on a run as a whole, and `untested` says what could not be tested.
"""
