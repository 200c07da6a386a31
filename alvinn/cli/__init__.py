"""Thin commands over the library. Each imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys

from alvinn.cli import driving, files, lab, testing, training, viewing
from alvinn.cli.options import Command, make_app
from sim.errors import InputError
from sim.text import printable

app = make_app()
app.callback(invoke_without_command=True)(driving.cockpit)
for command in (
    *(training.demo, driving.drive, training.train, driving.watch, testing.evaluate, files.info, viewing.review),
    *(files.import_, files.export, testing.score, lab.explain, lab.gradcheck, lab.reproduce),
):
    app.command(command.__name__.rstrip("_"), cls=Command)(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # an old Windows console lacks some characters
            stream.reconfigure(errors="replace")
    # A request to end, or a closed terminal, winds things up as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        app(prog_name="alvinn")
    except (InputError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"alvinn: {printable(cause)}", file=sys.stderr)
        sys.exit(2)
