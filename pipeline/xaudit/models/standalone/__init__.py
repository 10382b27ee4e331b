"""Opens a supplied model in any of its file formats, and asks it for predictions.

This code also runs in a model's own interpreter. So it keeps to Python 3.8, needs only numpy and
pandas, and imports nothing from the rest of xaudit. In place of xaudit's records it uses dicts:
`serving` has the fields of `models.records.Served`, and `facts` those of `production.facts.Facts`.
"""
