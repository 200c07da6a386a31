"""What the cockpit has to tell, shown for a few seconds in place of its advice."""

from collections.abc import Callable

from sim.errors import InputError

NOTICE_S = 4.0
READ_A_SECOND = 20  # characters


class Notice:
    def __init__(self) -> None:
        self.text, self._left_s = "", 0.0

    def say(self, text: str) -> None:
        self.text, self._left_s = text, max(NOTICE_S, len(text) / READ_A_SECOND)

    def clear(self) -> None:
        self.text = ""

    def attempt(self, action: Callable[[], object]) -> None:
        """Tell of a failure: a full disk or a broken road file must not end the drive."""
        try:
            action()
        except InputError as error:
            self.say(str(error))

    def advance(self, seconds: float) -> None:
        self._left_s -= seconds
        if self._left_s <= 0:
            self.clear()
