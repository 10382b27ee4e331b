"""Turns a user's files into one matrix of floats, with its rows split into parts.

The data passes through the subpackages in this order:

1. `reading` opens a file of any format as a table of text cells.
2. `parsing` knows how numbers, dates, flags and levels can be written in a cell.
3. `columns` decides each column's kind, converts its cells to floats, and records how they were
   written. That record is the column's `Notation`.
4. `preparing` chooses the features and splits the rows. Its `dataset.load` drives all these steps,
   and returns a `DataSummary` (in `records`) and the `Rows` (in `rows`).

`later` reads any further file, such as a month to monitor, by the audit's notations. `summaries`
describes columns that are already typed, by distributions, bins, associations and periods.

In the matrix, a level of a categorical feature is its position in the feature's list of levels, a
date is days since 1970, and a missing value is NaN.
"""
