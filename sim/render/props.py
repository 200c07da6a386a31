"""The trees, posts, guardrails and traffic that the `scenery` condition adds. All are flat upright boards."""

import numpy as np

from sim.arrays import Array
from sim.conditions import SCENERY
from sim.scene import Scene, Use

SIGHT_M = 130.0  # how far ahead the boards are drawn
RECTANGLE, ELLIPSE, TRIANGLE = range(3)
BOARD = np.dtype(
    [
        ("car", np.intp),  # the car whose track the board is on
        ("start", complex),  # the two ends are road positions at first, and world positions once placed
        ("end", complex),
        ("radius", np.float32),  # half the width, for a board that always faces the camera
        ("bottom", np.float32),
        ("top", np.float32),
        ("shape", np.int8),
        ("colour", np.float32, 3),
    ]
)
_TRAFFIC_GAP_M = 110.0
_CAR_COLOURS = np.array([(176, 44, 40), (40, 76, 150), (226, 226, 228), (48, 50, 56), (206, 168, 52)])
# The boards of a car seen from one end, as (left, right, bottom, top, colour). None stands for the body's colour.
_CAR = (
    (-0.85, -0.55, 0.0, 0.4, (22, 22, 24)),
    (0.55, 0.85, 0.0, 0.4, (22, 22, 24)),
    (-0.9, 0.9, 0.25, 0.95, None),
    (-0.72, 0.72, 0.9, 1.48, None),
    (-0.62, 0.62, 1.0, 1.38, (52, 66, 82)),
    (-0.82, -0.5, 0.66, 0.82, (250, 214, 160)),
    (0.5, 0.82, 0.66, 0.82, (250, 214, 160)),
)


def spread(start: Array, count: Array) -> tuple[Array, Array]:
    """Concatenate the ranges that begin at `start` and have `count` elements.

    Returns two arrays: the index of the range that each element came from, and the element's value.
    """
    owner = np.repeat(np.arange(len(count)), count)
    return owner, np.arange(len(owner)) + np.repeat(start - (np.cumsum(count) - count), count)


def _boards(start: Array, **values: object) -> Array:
    boards = np.zeros(len(start), BOARD)
    boards["start"] = boards["end"] = start
    for name, value in values.items():
        boards[name] = value
    return boards


def _off_the_road(scene: Scene, world: Array) -> Array:
    sample = scene.roadmap.nearest(world.astype(np.complex64)[None])[0]
    across = scene.roadmap.to_road(world, sample).imag
    left, right = scene.edges[:, sample]
    return (across < left) | (across > right)


def _roadside(scene: Scene, car: int, rail_m: float, rng: np.random.Generator) -> Array:
    """The trees, marker posts and guardrails of one track, sorted by their distance along the track."""
    length = scene.roadmap.length[car]
    railed = np.array([road.guardrail for road in scene.roads])

    def beside(along: Array, side: int, clear_m: Array | float) -> tuple[Array, Array]:
        sample = scene.roadmap.sample(along, np.array(car))
        return along + 1j * (scene.edges[side, sample] + (2 * side - 1) * clear_m), railed[scene.roadmap.kind[sample]]

    parts = []
    for side in (0, 1):
        count = round(length / 14)
        at, _ = beside(rng.uniform(0, length, count), side, 2.2 + rng.uniform(0, 3.5, count) ** 2)
        size = rng.uniform(0.8, 1.4, count)
        fir = rng.random(count) < 0.45
        leaves = np.where(fir[:, None], (38, 82, 54), (66, 112, 48)) * rng.uniform(0.8, 1.25, (count, 1))
        shape = np.where(fir, TRIANGLE, ELLIPSE)
        parts.append(_boards(at, radius=0.17 * size, top=2.2 * size, colour=(80, 60, 44)))
        crown = {"bottom": np.where(fir, 1.0, 1.8) * size, "top": 5.6 * size, "shape": shape}
        parts.append(_boards(at, radius=1.6 * size, colour=leaves, **crown))

        at, rail = beside(np.arange(0, length, 25.0), side, 0.7)
        parts.append(_boards(at[~rail], radius=0.06, top=1.05, colour=(236, 236, 232)))
        parts.append(_boards(at[~rail], radius=0.06, bottom=0.7, top=0.9, colour=(214, 84, 30)))
        at, rail = beside(np.arange(0, length, rail_m), side, 0.3)
        parts.append(_boards(at[rail][:: round(4 / rail_m)], radius=0.05, top=0.6, colour=(96, 98, 102)))
        parts.append(_boards(at[rail], end=at[rail] + rail_m, bottom=0.45, top=0.78, colour=(186, 190, 196)))
    boards = np.concatenate(parts)
    boards["car"] = car
    if scene.track:  # the verge of one part of the track may be the road of another part
        boards = boards[_off_the_road(scene, scene.roadmap.to_world(boards["start"], np.array(0)))]
    return boards[np.argsort(boards["start"].real, kind="stable")]


class Props:
    def __init__(self, scene: Scene, rail_m: float) -> None:
        """A guardrail is a row of boards, each `rail_m` long. Long boards would make the rail look like stairs."""
        self.scene = scene
        fixed, keys, traffic = [], [], []
        self._lap = 2 * scene.roadmap.length.max()  # keeps the cars' keys apart in one sorted array
        for car, rng in enumerate(scene.generators(Use.SCENERY)):
            length = scene.roadmap.length[car]
            boards = _roadside(scene, car, rail_m, rng)
            boards = boards[self._shown(boards["start"].real, boards["car"])[0]]
            along = boards["start"].real.copy()
            again = along < SIGHT_M  # the start of the lap is seen from its end
            keys.append(car * self._lap + np.concatenate([along, along[again] + length]))
            fixed.append(self._placed(np.concatenate([boards, boards[again]])))
            for kind, road in enumerate(scene.roads):
                for lane in road.traffic:
                    for slot in np.arange(0, length, _TRAFFIC_GAP_M):
                        start = slot + rng.uniform(0, 0.8 * _TRAFFIC_GAP_M)
                        traffic.append((car, kind, rng.integers(len(_CAR_COLOURS)), start, lane.at_m, lane.speed))
        self._fixed, self._keys = np.concatenate(fixed), np.concatenate(keys)
        table = np.array(traffic).reshape(-1, 6).T
        self._owner, self._kind, self._paint = table[:3].astype(int)
        self._start, self._lane, self._speed = table[3:]
        left, right, bottom, top, colours = zip(*_CAR, strict=True)
        self._body = np.array([colour is None for colour in colours])
        self._car = _boards(
            1j * np.array(left),
            end=1j * np.array(right),
            bottom=bottom,
            top=top,
            colour=[c or (0, 0, 0) for c in colours],
        )

    def _shown(self, along: Array, car: Array) -> tuple[Array, Array]:
        """Whether scenery is shown at each distance along a car's track, and the road type there."""
        sample = self.scene.roadmap.sample(along, car)
        return self.scene.strengths[sample, SCENERY] > 0.5, self.scene.roadmap.kind[sample]

    def _placed(self, boards: Array) -> Array:
        for end in ("start", "end"):
            boards[end] = self.scene.roadmap.to_world(boards[end], boards["car"])
        return boards

    def ahead(self, along: Array, time: float) -> Array:
        """The boards up to SIGHT_M ahead of each car, with their ends as world positions."""
        length = self.scene.roadmap.length
        here = np.arange(len(along)) * self._lap + along % length
        first, last = np.searchsorted(self._keys, (here, here + SIGHT_M))
        fixed = self._fixed.take(spread(first, last - first)[1])

        at = self._start + self._speed * time
        near = np.flatnonzero((at - along[self._owner]) % length[self._owner] < SIGHT_M)
        shown, kind = self._shown(at[near], self._owner[near])
        near = near[shown & (kind == self._kind[near])]
        cars = np.repeat(self._car[None], len(near), axis=0)
        cars["car"] = self._owner[near, None]
        cars["colour"][:, self._body] = _CAR_COLOURS[self._paint[near], None]
        for end in ("start", "end"):
            cars[end] += (at[near] + 1j * self._lane[near])[:, None]
        return np.concatenate([fixed, self._placed(cars.ravel())])
