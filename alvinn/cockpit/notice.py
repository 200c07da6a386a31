"""A message from the cockpit, shown for a few seconds in place of its advice."""

from collections.abc import Callable

from sim.errors import InputError

NOTICE_S = 4.0
CHARACTERS_PER_S = 20  # reading speed, so that a long notice stays up longer


class Notice:
    def __init__(self) -> None:
        self.text, self._left_s = "", 0.0

    def say(self, text: str) -> None:
        self.text = text
        self._left_s = max(NOTICE_S, len(text) / CHARACTERS_PER_S)

    def clear(self) -> None:
        self.text = ""

    def attempt(self, action: Callable[[], object]) -> None:
        """Run `action`, and show any InputError as a notice. A full disk or a bad road file must not end the drive."""
        try:
            action()
        except InputError as error:
            self.say(str(error))

    def advance(self, seconds: float) -> None:
        self._left_s -= seconds
        if self._left_s <= 0:
            self.clear()
