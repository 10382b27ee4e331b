"""`xaudit run`. Start reading at `steps.py`."""
