from xaudit.commands.cli import main

main()
