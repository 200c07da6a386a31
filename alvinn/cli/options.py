"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Option
from typer.core import TyperCommand

from sim.defaults import CARS, CIRCUIT, CLEAR, CONDITIONS, HARD, ROADS, SPEED, TAPE, TRACKS
from sim.errors import InputError

T = TypeVar("T")
ROAD_HELP = f"{', '.join(ROADS)}, {CIRCUIT}, {TAPE} or a TOML file. A comma list makes a route that changes type."
CONDITIONS_HELP = f"{CLEAR}, {HARD}, or a comma list of {', '.join(CONDITIONS)}."
NO_CONFIDENCE = "This model has no confidence, so it hands back only for a blank or frozen camera, and not when lost."
VIDEO_S = 10.0

Conditions = Annotated[str, Option(help=CONDITIONS_HELP)]
Seed = Annotated[int, Option(help="The seed for every random choice.")]
Speed = Annotated[
    float | None,
    Option(
        help=f"Hold this speed, in m/s [{SPEED:g}; a small car has its own default, and a car with pedals uses them]."
    ),
]
Car = Annotated[str | None, Option(help=f"{', '.join(CARS)} or a TOML file [{CARS[0]}, or the models' own].")]
Track = Annotated[
    str | None, Option(help=f"{', '.join(TRACKS)}, or a centre line as CSV, GPX, KML or GeoJSON. --road sets its look.")
]
TrackScale = Annotated[float | None, Option(metavar="FACTOR", help="Make the track this many times as large.")]
Reverse = Annotated[bool, Option("--reverse", help="Drive the track the other way.")]
Delay = Annotated[float, Option(help="Make the car steer this many seconds late, without telling the networks.")]
PilotDelay = Annotated[
    float, Option(help="Tell the networks that the car responds this many seconds later than in their lessons.")
]
Jobs = Annotated[int | None, Option(help="Processes to use; all cores by default. The results are the same.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and all else on stderr.")]
Gradient = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="Your own backpropagation: function(sizes, theta, x, y, l2).")
]
Name = Annotated[str | None, Option(help="What to call the network, such as your own name; by default, its road.")]
Force = Annotated[bool, Option("--force", help="Replace an output that already exists.")]
Headless = Annotated[bool, Option("--headless", help="Open no window.")]
OutputPath = Annotated[Path | None, Option("--output", "-o", help="Where to write; by default, a new numbered name.")]
Models = Annotated[list[Path], typer.Argument(metavar="MODEL...", help="With several, the arbiter chooses who drives.")]


class Command(TyperCommand):
    """A command that refuses a repeated option, if ignoring the earlier value would drop something to be tested.

    For all other options the last value wins, as usual.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if option.name in ("road", "car", "track", "on", "model", "policy", "gradient") and given.count(option) > 1:
                listed = "; a comma list makes a route" if option.name == "road" else ""
                raise InputError(f"--{option.name} can be given only once{listed}")
        return super().parse_args(ctx, args)


def make_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # plain help: it starts faster, and brackets stay text
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def comma_list(option: str, text: str, convert: Callable[[str], T], example: str) -> list[T]:
    try:
        return [convert(part) for part in text.split(",")]
    except ValueError as error:
        raise InputError(f"{option} must look like {example}, not '{text}'") from error
