"""Builds the HTML pages and the workbook from stored results.

Nothing here needs the data or the model, so `xaudit render` works wherever a run's folder is.
`html.Site` is the way in. Most other modules each make one section or page, as a list of blocks
(see `xaudit.analysis.display.blocks`), which `templating` then turns into HTML.
"""
