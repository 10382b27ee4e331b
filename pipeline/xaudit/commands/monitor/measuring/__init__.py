"""Computes each period's figures from its gathered rows.

`periods` assembles them, and `standard` has what they are held against. `shifts` compares the
inputs and scores with the audit's, `moves` explains what moved the score, `segments` looks at parts
of the rows, and `parity` compares the scores that production logged.
"""
