"""Sets a monitoring run beside the earlier runs in the same parent folder.

`earlier_runs` finds them. `ledger` joins their rows to the run's own, period by period. `timeline`
joins their periods, and `findings` follows each finding through those periods.
"""
