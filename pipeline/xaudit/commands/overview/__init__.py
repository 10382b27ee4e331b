"""`xaudit overview`: one page on every model in a folder of runs. Start reading at `steps.py`."""
