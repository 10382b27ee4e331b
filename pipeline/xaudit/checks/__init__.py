"""One home per check: its limits, measurement, judgement and section."""
