"""The steps that several commands have in common. Nothing here imports a command."""
