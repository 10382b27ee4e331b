"""Plug-ins: the user's own functions, made into checks and metrics like the built-in ones.

A plug-in is a Python file that the config lists under `plugins`, or an installed package. It marks
its functions with the decorators of `xaudit.extend`. See docs/plugins.md.
"""
