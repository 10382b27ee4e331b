"""Compares the explainers' results with each other, to show where they agree and where they differ.

The comparison reads only their stored records and is quick, so it has no cached stage.
"""
