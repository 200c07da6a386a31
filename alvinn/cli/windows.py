"""Opens the cockpit's window for a command."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from alvinn.cli.terminal import Terminal, shown
from alvinn.cockpit.app import Cockpit
from alvinn.cockpit.filming import watching
from alvinn.cockpit.garage import Preferences
from alvinn.cockpit.loop import run
from alvinn.cockpit.session import Session
from alvinn.driving.arbiter import Arbiter
from sim.window.display import open_window
from sim.world import World


def sit(session: Session, otherwise: str, ticks: int | None = None, roaming: bool = False) -> list[Path]:
    """Run a session in a window, and return the paths of the recordings that were made.

    `otherwise` tells the user what to do if there is no display. The window closes after `ticks` steps, if that is
    given. `roaming` lets the garage change the road.
    """
    preferences = session.garage.preferences if session.garage else Preferences.load()
    with open_window("alvinn", otherwise) as window, closing(Cockpit(session, preferences, ticks, roaming)) as app:
        run(app, window)
    if session.garage:
        Terminal().say(*(f"Recorded {shown(path)}" for path in app.recordings))
        Terminal().say(*(f"Saved {shown(path)} (test drive: {said})" for path, said in session.garage.written.items()))
    return app.recordings


def watch_in_window(arbiter: Arbiter, names: Sequence[str], world: World, ticks: int | None) -> None:
    sit(watching(arbiter, names, world, unattended=False), "add --headless", ticks)
