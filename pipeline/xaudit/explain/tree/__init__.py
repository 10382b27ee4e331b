"""A single decision tree as diagram, rules, text and code: the model itself, or a surrogate."""
