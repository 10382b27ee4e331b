"""The benchmark of months: how often monitoring is right on real dated tables."""
