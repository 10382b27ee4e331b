"""`xaudit monitor`: holds new rows against a finished audit. Start at `steps`."""
