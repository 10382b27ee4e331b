"""Runs stages from the cache or on workers. It knows nothing of what they compute."""
