"""Makes names safe to show. Names come from users and from other people's files, so they must stay plain text."""


def printable(text: object) -> str:
    """Replace control characters with visible escapes, because they could control a terminal or break a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def spreadsheet_safe(text: str) -> str:
    """Make text safe for a CSV cell. A spreadsheet would run text that starts like a formula, so that gets a quote."""
    return f"'{printable(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else printable(text)
