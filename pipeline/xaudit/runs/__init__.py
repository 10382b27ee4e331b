"""A run's whole config and results, with every explainer and check; reading and comparing runs."""
