"""Measurements that the checks judge: leakage, overlap, drift, segments, fairness, direction."""
