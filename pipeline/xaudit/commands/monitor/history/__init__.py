"""Sets a monitoring run beside the earlier runs in the same parent folder.

`timeline` joins their periods, and `findings` follows each finding through those periods.
"""
