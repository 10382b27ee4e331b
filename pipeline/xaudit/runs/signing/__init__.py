"""Signs a finished run, verifies it, and decides whether its model may be deployed."""
