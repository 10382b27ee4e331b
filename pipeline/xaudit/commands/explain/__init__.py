"""`xaudit explain`: explains new rows with the model of a run. Start reading at `steps.py`."""
