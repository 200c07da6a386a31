"""The command line. Each command is a thin layer over the library, and has a module in `commands`.

The other modules hold what the commands share:

- `options` declares the common options, and `terminal` prints results and chooses output files.
- `reading` opens recordings and logs, and `describing` puts recordings, models and scores into words.
- `training` names trained networks and reports on them.
- `driving` runs test drives, and `ranking` compares models on them.
- `windows` opens the cockpit, and `footage` plays a recording to networks.
"""

import signal
import sys
from contextlib import redirect_stdout

from alvinn.cli.commands.drive import drive
from alvinn.cli.commands.evaluate import evaluate
from alvinn.cli.commands.explain import explain
from alvinn.cli.commands.export import export
from alvinn.cli.commands.gradcheck import gradcheck
from alvinn.cli.commands.import_ import import_
from alvinn.cli.commands.info import info
from alvinn.cli.commands.reproduce import reproduce
from alvinn.cli.commands.review import review
from alvinn.cli.commands.score import score
from alvinn.cli.commands.start import cockpit, demo
from alvinn.cli.commands.train import train
from alvinn.cli.commands.watch import watch
from alvinn.cli.options import Command, make_app
from alvinn.data.inputs import protecting_inputs
from sim.errors import InputError
from sim.text import printable

app = make_app()
app.callback(invoke_without_command=True)(cockpit)
for command in (
    demo,
    drive,
    train,
    watch,
    evaluate,
    info,
    review,
    import_,
    export,
    score,
    explain,
    gradcheck,
    reproduce,
):
    app.command(command.__name__.rstrip("_"), cls=Command)(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # an old Windows console lacks some characters
            stream.reconfigure(errors="replace")
    # Treat a request to terminate, or a closed terminal, like Ctrl-C, so that the command can clean up.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        with protecting_inputs(), redirect_stdout(sys.stdout):  # restores stdout after `--json` has redirected it
            app(prog_name="alvinn")
    except MemoryError:
        print("alvinn: there is not enough memory for this; use a smaller input or network", file=sys.stderr)
        sys.exit(2)
    except (InputError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"alvinn: {printable(cause)}", file=sys.stderr)
        sys.exit(2)
