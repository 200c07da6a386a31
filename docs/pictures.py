"""Makes the pictures in the docs. python docs/pictures.py"""

import io
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pygame
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import alvinn
from alvinn.cockpit.app import Cockpit
from alvinn.cockpit.canvas import Canvas
from alvinn.cockpit.dashboard import Dashboard
from alvinn.cockpit.garage import Garage, Preferences, Saved
from alvinn.cockpit.playback import Playback
from alvinn.cockpit.player import Footage
from alvinn.cockpit.session import Session
from alvinn.cockpit.video import Film
from alvinn.data.files import Output
from alvinn.driving.open_loop import play
from alvinn.model.retina import first_channel, side_by_side
from alvinn.reports.figures import BLUE, ORANGE, as_png, new_figure
from alvinn.reports.unrolled import draw_road
from alvinn.simulation.record import teaching_world
from alvinn.training.augmentation.clutter import add_clutter
from alvinn.training.augmentation.decoys import decoys
from alvinn.training.augmentation.views import warp
from alvinn.training.lesson import make_lesson
from sim.camera import RATE_HZ, Camera
from sim.defaults import CLEAR, CONDITIONS, ROADS
from sim.drivers import scripted
from sim.loop import LOST_M, Drive
from sim.render import Renderer
from sim.scene import Scene
from sim.world import World

DOCS = Path(__file__).parent


def contact_sheet() -> None:
    columns = (CLEAR, *CONDITIONS)
    figure, axes = new_figure(len(ROADS), len(columns), (10, 5.4))
    for road, row in zip(ROADS, axes.reshape(len(ROADS), -1), strict=True):
        for name, each in zip(columns, row, strict=True):
            world = World(Scene(road, 5, conditions=name))
            world.put_back(np.array([True]), np.array([135.0]))
            each.imshow(world.frames[0])
            each.set(xticks=[], yticks=[], frame_on=False, title=name if road == ROADS[0] else None)
        row[0].set_ylabel(road)
    (DOCS / "conditions.png").write_bytes(as_png(figure))


@cache
def taught(road: str) -> alvinn.Pilot:
    return alvinn.train(alvinn.record(road, seed=1))


def show(axes, picture: np.ndarray, title: str = "") -> None:
    axes.imshow(picture, cmap="gray")
    axes.set(title=title, xticks=[], yticks=[], frame_on=False)


def labels() -> None:
    lesson, rows = make_lesson([alvinn.record("two-lane", "novice", 60, 1)]), np.arange(150, 450)
    figure, [axes] = new_figure(size=(9, 2.6))
    axes.plot(rows / RATE_HZ, lesson.wheel[rows], color=ORANGE, linewidth=1, label="recorded steering")
    axes.plot(rows / RATE_HZ, lesson.steering[rows], color=BLUE, label="label, toward the usual line")
    axes.set(xlabel="time (s)", ylabel="steering")
    axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    (DOCS / "labels.png").write_bytes(as_png(figure))


def augmentation() -> None:
    lesson, rng = make_lesson([alvinn.record("two-lane", seconds=30, seed=1)]), np.random.default_rng(4)
    labeller, ground = lesson.context.labeller, lesson.context.geometry.roi_ground
    row = np.abs(sliding_window_view(lesson.steering, 30)).max(axis=1).argmin()  # where a straight begins
    moves = {
        "as recorded": (0, 0, 0),
        "1 m to the left": (-1, 0, 0),
        "turned 6° right": (0, 0.1, 0),
        "bent": (0, 0, 0.02),
    }
    planes = np.array([(warp(ground, *move) @ lesson.frames[row].reshape(-1, 3)).T for move in moves.values()], "f4")
    steering = labeller.steering(
        labeller.in_view(lesson.labels[[row] * 4], *np.array([*moves.values()]).T)["lookahead"]
    )
    add_clutter(cluttered := planes.copy(), ground, rng)
    titles = [f"{name}\nlabel {each:+.2f}" for name, each in zip(moves, steering, strict=True)] + [""] * 8
    figure, axes = new_figure(3, 4, (7, 5.4))
    for each, picture, title in zip(
        axes, [*planes, *cluttered, *decoys(ground)[[300, 301, 302, 5]]], titles, strict=True
    ):
        show(each, picture.T.reshape(30, 32, 3).astype(np.uint8), title)
    for each, name in zip(axes[::4], ("views", "with clutter", "decoys"), strict=True):
        each.set_ylabel(name)
    (DOCS / "augmentation.png").write_bytes(as_png(figure))


def reconstruction() -> None:
    pilot, (figure, axes) = taught("two-lane"), new_figure(2, 3, (7, 4.2))
    for road, row in zip(("two-lane", "dirt"), axes.reshape(2, 3), strict=True):
        frame = alvinn.record(road, seconds=10, seed=2).frames[-1:]
        inputs, readings = pilot.retina(frame), pilot.read(frame)
        redrawn = pilot.network.predict(inputs)[0, pilot.heads.picture].reshape(15, 16)
        show(row[0], frame[0], "its own road" if road == pilot.road else "another road")
        show(row[1], first_channel(inputs).reshape(30, 32), "first channel")
        show(row[2], redrawn, f"reconstruction\nconfidence {readings.confidence[0]:.2f}")
    (DOCS / "reconstruction.png").write_bytes(as_png(figure))


def arbiter() -> None:
    """Two networks watch the expert drive three roads, of which they know two."""
    roads = ("dirt", "two-lane", "snow")
    drive = alvinn.Recording.joined([alvinn.record(road, seconds=6, seed=2) for road in roads])
    judge = alvinn.Arbiter(list(map(taught, roads[:2])), closed_loop=False)
    handed_back, confidences = zip(
        *((judge.steer(frame).hand_back, judge.confidences[0]) for frame in drive.frames), strict=True
    )
    (figure, [axes]), time = new_figure(size=(9, 2.8)), np.arange(len(drive)) / RATE_HZ
    axes.plot(time, confidences, label=[f"the {name} network" for name in judge.names])
    axes.fill_between(time, 0, 1, handed_back, color="0.88", label="handed back")
    axes.set(xticks=[3, 9, 15], xticklabels=[f"6 s of {road}" for road in roads], ylabel="confidence")
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    (DOCS / "arbiter.png").write_bytes(as_png(figure))


def network() -> None:
    """One frame's way through a trained network."""
    pilot, drive = taught("two-lane"), alvinn.record("two-lane", seconds=60, seed=2)
    frame = drive.frames[int(np.abs(drive.steering - 0.35).argmin())]
    (inputs, hidden, outputs), _ = pilot.network.forward(pilot.retina(pilot.roi.of_frames(frame[None])))
    figure, axes = new_figure(1, 5, (13, 2.3), width_ratios=(1, 3, 1, 1.6, 1))
    pictures = {
        "frame  →": frame,
        "retina: three channels of 960 inputs  →": side_by_side(inputs),
        "64 hidden units  →": hidden.reshape(8, 8),
        "and reconstruction": outputs[0, pilot.heads.picture].reshape(15, 16),
    }
    for each, (title, picture) in zip(np.delete(axes, 3), pictures.items(), strict=True):
        show(each, picture, title)
    axes[1].vlines([31.5, 63.5], -0.5, 29.5, "white", linewidth=4)
    axes[3].bar(range(30), outputs[0, pilot.heads.steering])
    axes[3].set(title="hill: 30 steering outputs", xticks=[0, 14.5, 29], xticklabels=["left", "straight", "right"])
    (DOCS / "network.png").write_bytes(as_png(figure))


def route() -> None:
    """The first two commands of researchers.md."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "alvinn"]
        subprocess.check_call([*command, "demo", "--headless", "-o", folder])
        models = [Path(folder, f"{road}.npz") for road in ROADS]
        subprocess.check_call(
            [*command, "evaluate", *models, "--conditions", "hard", "--plot", DOCS / "route.png", "--force"]
        )


def film() -> None:
    """The cockpit itself, with the scripted novice for a teacher. It skips ahead between its three scenes."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ALVINN_HOME"], garage = folder, Garage(Preferences())
        session = Session(
            teaching_world("two-lane", 4, conditions="scenery"), Path(folder, "a.drive"), garage, teacher="novice"
        )
        app, unseen = Cockpit(session, garage.preferences), Canvas(pygame.Surface((320, 180), 0, 32))
        cuts = {0: (4, None), 25: (20, pygame.K_SPACE), 50: (0, pygame.K_l)}  # at a picture: seconds skipped, and a key

        def draw(canvas: Canvas, picture: int) -> None:
            skipped, key = cuts.get(picture, (0, None))
            for _ in range(60 * skipped + 3):
                app.advance(1 / 60, unseen)
            if key:
                app.handle(pygame.event.Event(pygame.KEYDOWN, key=key), canvas)
            app.advance(1 / 60, canvas)

        Film(Output(DOCS / "drive.gif", force=True), 640).write(draw, range(85), RATE_HZ, lambda share: None)
        for _ in range(60):
            app.advance(1 / 60, canvas := Canvas(pygame.Surface((1024, 576), 0, 32)))
        as_image(canvas).quantize(128).save(DOCS / "playground.png")
        session.close()


def playback() -> None:
    """The simulator's road through a larger camera, as if it were someone's own footage."""
    world, images, steering = World(Scene("two-lane", 2, conditions="scenery")), [], []
    renderer, drive = Renderer(world.scene, Camera(120, 160)), Drive(world, scripted("novice", world), LOST_M)
    for _ in range(900):
        images.append(renderer.draw(world.pose)[0])
        steering.append(drive.tick().steering[0])
    recording = alvinn.Recording.from_arrays(images, steering)
    footage = Footage("two-lane", recording, play({alvinn.train(recording): recording}))
    answers, ahead = footage.played.steering[150:750], sliding_window_view(steering, 8)[150:750]
    Playback(footage, int(np.argmin(np.abs(answers - np.mean(ahead, axis=1)) - np.abs(answers) / 4)) + 150).draw(
        canvas := Canvas(pygame.Surface((880, 495), 0, 32))
    )
    as_image(canvas).save(DOCS / "playback.jpg", quality=85)


def race() -> None:
    """The scripted novice, just behind the ghost of the scripted expert's lap, on the way into a bend."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ALVINN_HOME"], laps, place = folder, [], {"car": "racer", "track": "meadow"}
        alvinn.evaluate("expert", "circuit", laps=2, trace=lambda episode: laps.extend(episode.laps), **place)
        garage = Garage(Preferences(), [Saved("", alvinn.train(alvinn.record("circuit", seconds=90, **place)))])
        session = Session(
            world := teaching_world("circuit", 2, **place), Path(folder, "a.drive"), garage, teacher="novice"
        )
        session.race.ghost = laps[-1]
        while not (session.pressed < 0 and (session.race.gap or 0) > 0.3 and world.cars.speed[0] > 24):
            session.tick()
        Dashboard(session).film(canvas := Canvas(pygame.Surface((880, 495), 0, 32)), 0)
        session.close()
    as_image(canvas).save(DOCS / "racing.jpg", quality=85)


def rooms() -> None:
    sheet = np.array([teaching_world("tape", seed).frames[0] for seed in range(8)]).reshape(2, 4, 120, 160, 3)
    Image.fromarray(np.vstack([np.hstack(row) for row in sheet])).save(DOCS / "rooms.jpg", quality=90)
    line = make_lesson([alvinn.record("tape", "novice", 40, 6)]).line
    figure, (weaving, straightened) = new_figure(2, 1, (8, 2.8))
    draw_road(weaving, straightened, line.road, line.wander)
    Image.open(io.BytesIO(as_png(figure))).convert("RGB").save(DOCS / "unrolled.jpg", quality=88)


def as_image(canvas: Canvas) -> Image.Image:
    return Image.fromarray(pygame.surfarray.array3d(canvas.surface).swapaxes(0, 1))


if __name__ == "__main__":
    contact_sheet()
    rooms()
    network()
    labels()
    augmentation()
    reconstruction()
    arbiter()
    route()
    playback()
    race()
    film()
