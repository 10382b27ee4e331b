"""Times xaudit beside its peers, checks that the answers agree, and prints Markdown tables."""
