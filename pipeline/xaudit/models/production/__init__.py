"""Loads a model that the user trained elsewhere, and fits it to the audit's data.

`supplied` opens the model's file before the data is read. `loading` then settles the model's
`inputs`, `classes` and `thresholds`, and `doubts` tests against the labels whatever had to be
assumed. The result is a `served.ServedModel`, which is given the data file's own values.
"""
