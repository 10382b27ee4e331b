"""Turns stored results into HTML pages, a workbook, a PDF and mail."""
