"""How numbers, dates, durations, flags and levels can be written in a cell."""
