"""Code that also runs in a model's own interpreter: Python 3.8, numpy and pandas, and no xaudit."""
