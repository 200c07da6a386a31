"""Everything about a world that does not move, made from a seed."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sim.arrays import Array
from sim.conditions import RAIN, WET_GRIP, parse_conditions, strengths
from sim.defaults import CIRCUIT, CLEAR, ENLARGED, MAX_SEED
from sim.errors import check_range
from sim.road import Roads, load_roads
from sim.roadmap import RoadMap
from sim.room_track import room_track
from sim.track import SAMPLE_M, SECTION_M, Track, random_track


class Stream(IntEnum):
    """Teaching and testing draw from separate streams, so equal seeds never share a track or a texture."""

    TEACHING = 0
    TESTING = 1
    VERDICT = 2  # the short drive at the end of training


class Use(IntEnum):
    """What a random generator is for. Each use has its own generator, so that adding fog does not move a bend."""

    TRACK = 0
    CONDITIONS = 1
    BUMPS = 2
    SCENERY = 3
    SENSOR = 4
    KICKS = 5
    DRIVER = 6
    TEXTURE = 7


class Pose(NamedTuple):
    """Where each car's camera is, and when."""

    position: Array
    heading: Array
    along: Array
    time: float
    turning: Array | None = None  # radians a second


class Scene:
    """The tracks, road types and conditions of a world. There is one track, and one car, for each episode number.

    Every episode uses `track` if it is given. Otherwise the tracks are generated, from one seed for all or from one
    seed each. All the episodes share the textures of the first.
    """

    def __init__(
        self,
        roads: Roads,
        seed: int | Sequence[int] = 0,
        stream: Stream = Stream.TESTING,
        episodes: Sequence[int] = (0,),
        conditions: str | Sequence[str] = CLEAR,
        track: Track | None = None,
    ) -> None:
        self._seeds = list(seed) if isinstance(seed, Sequence) else [seed] * len(episodes)
        for each in self._seeds:
            check_range("seed", each, 0, MAX_SEED, whole=True)
        self.roads = load_roads(roads, int(self._seeds[0]))
        self.scale = ENLARGED if self.roads[0].room else 1  # the number of simulator metres in one true metre
        self.seed = int(self._seeds[0])
        self.stream, self.episodes = stream, episodes
        self.conditions = parse_conditions(conditions)
        self.texture_seed = (self.seed, int(stream), int(episodes[0]))
        radii = [road.min_radius_m for road in self.roads]
        tracks = []
        if track and track.circuit_only and [road.name for road in self.roads] != [CIRCUIT]:
            track = replace(track, half_width=None)
        if track:
            sections = np.arange(len(track.kind)) * SAMPLE_M // SECTION_M
            track = replace(track, kind=sections.astype(int) % len(radii))
        for episode, rng in zip(episodes, self.generators(Use.TRACK), strict=True):
            # Episode 0 keeps the given order of road types. Others shuffle it, to meet every change of type.
            order = rng.permutation(len(radii)) if episode else np.arange(len(radii))
            tracks.append(
                self._taped(track, rng) if self.roads[0].room else track or random_track(radii, order.tolist(), rng)
            )
        track = track and tracks[0]
        self.track, self.roadmap = track, RoadMap(tracks)
        counts = zip(self.roadmap.count, self.generators(Use.CONDITIONS), strict=True)
        self.strengths = np.concatenate([strengths(self.conditions, n, rng) for n, rng in counts])
        self.present = np.asarray(self.strengths.any(axis=0))
        self.bump_phases = np.array([rng.uniform(0, 2 * np.pi, (3, 3)) for rng in self.generators(Use.BUMPS)])

    def _taped(self, track: Track | None, rng: np.random.Generator) -> Track:
        """The track for a room, generated if none is given. A track with no widths gets the tapes as its edges."""
        road = self.roads[0]
        half_width = (road.right_m - road.left_m) / 2
        track = track or room_track(road.min_radius_m, half_width, rng)
        return (
            track
            if track.half_width is not None
            else replace(track, half_width=np.full(len(track.kind), half_width), circuit_only=False)
        )

    def __len__(self) -> int:
        return len(self.episodes)

    @cached_property
    def road_edges(self) -> Array:
        """The offsets of the left and right edges that the road type gives, in metres, as (2, samples)."""
        return np.array([(road.left_m, road.right_m) for road in self.roads]).T[:, self.roadmap.kind]

    @cached_property
    def edges(self) -> Array:
        """The actual offsets of the edges, as (2, samples). A track with widths stretches its road type to fit."""
        half_width = self.roadmap.half_width
        return self.road_edges if half_width is None else np.array([-half_width, half_width])

    @cached_property
    def grip(self) -> Array:
        """The grip at each sample, relative to dry tarmac."""
        dry = np.array([road.grip for road in self.roads])[self.roadmap.kind]
        return dry * (1 + (WET_GRIP - 1) * self.strengths[:, RAIN])

    def generators(self, use: Use) -> list[np.random.Generator]:
        """A fresh generator for each car."""
        keys = [(int(self.stream), int(episode), int(use)) for episode in self.episodes]
        sequences = (np.random.SeedSequence(int(s), spawn_key=key) for s, key in zip(self._seeds, keys, strict=True))
        return list(map(np.random.default_rng, sequences))
