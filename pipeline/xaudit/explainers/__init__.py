"""One home per method: its settings, record, computation, fact sheet and section."""
