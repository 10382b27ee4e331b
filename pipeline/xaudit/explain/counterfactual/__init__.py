"""The cheapest change to a row that reaches a goal."""
