"""Computes each period's figures from its gathered rows.

`periods` assembles them. `shifts` compares the inputs and scores with the audit's, `moves` explains
what moved the score, and `parity` compares the scores that production logged.
"""
