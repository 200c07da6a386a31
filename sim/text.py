"""Names come from users and from other people's files. They must stay text wherever they are shown."""


def printable(text: object) -> str:
    """Control characters, which could steer a terminal or break a line, as visible escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def spreadsheet_safe(text: str) -> str:
    """For a CSV cell: a spreadsheet would run text that starts like a formula."""
    return f"'{printable(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else printable(text)
