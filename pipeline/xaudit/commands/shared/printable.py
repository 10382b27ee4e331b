"""Keeps the control characters in a user's names out of terminals and of YAML comments."""


def printable_line(text: str) -> str:
    """Return the text with a space in the place of each line break or other control character."""
    return "".join(character if character.isprintable() else " " for character in text)
