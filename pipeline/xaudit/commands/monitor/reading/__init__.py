"""Reads and scores the new rows in batches, so that they need not all fit in memory.

`job` holds what every batch needs. On a worker, `batch` types one batch, has `predicting` score it,
and divides it into `period_rows`. `gathering` hands out the batches, and joins what comes back,
in which `identity` counts each row once.
"""
