"""`xaudit monitor portfolio.yaml`: monitors several models for one period, as one job.

`settings` reads the file, `steps` monitors each model and writes the overview, and `digest` tells
the readers about all of them at once.
"""
