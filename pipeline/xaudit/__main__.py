"""Makes `python -m xaudit` the same as the `xaudit` command."""

from xaudit.commands.cli import main

main()
