"""The world as a Gymnasium environment. Importing this module registers `Alvinn-v0`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim.arrays import Array
from sim.camera import FRAME_SHAPE, RATE_HZ
from sim.defaults import CLEAR, ROADS, SPEED
from sim.drivers import Command, Expert
from sim.errors import InputError, check_range
from sim.loop import Drive
from sim.road import Roads, load_roads
from sim.scene import Scene, Stream
from sim.world import World

EPISODE_STEPS = 2500  # 2 km at the default speed
ZOOM = 16
_METADATA = {"render_modes": ["rgb_array"], "render_fps": RATE_HZ}


def _spaces() -> tuple[gymnasium.spaces.Box, gymnasium.spaces.Box]:
    return gymnasium.spaces.Box(0, 255, FRAME_SHAPE, np.uint8), gymnasium.spaces.Box(-1, 1, (1,), np.float32)


def _check_options(options: dict[str, Any] | None, *known: str) -> None:
    if unknown := [name for name in options or () if name not in known]:
        gymnasium.logger.warn("reset() has no option %r; roads, conditions and speed go to make()", unknown[0])


class _Cars:
    """The part that both environments share. This class is the driver that passes actions to the driving loop."""

    def __init__(self, count: int, roads: Roads, conditions: str, speed: float, render_mode: str | None) -> None:
        check_range("num_envs", count, 1, 1024, whole=True)
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be rgb_array, not {render_mode!r}; to watch, use HumanRendering")
        self.count = count
        self.roads = load_roads(roads)
        self.conditions = conditions
        self.speed = speed

    def start(self, generators: Sequence[np.random.Generator]) -> None:
        seeds = [int(rng.integers(2**62)) for rng in generators]
        scene = Scene(self.roads, seeds, Stream.TEACHING, [0] * self.count, self.conditions)
        self.world = World(scene, self.speed)
        self._drive = Drive(self.world, self, reset_threshold_m=np.inf)

    def command(self, world: World) -> Command:
        return Command(self._steering)

    def step(self, actions: Array) -> tuple[Array, Array]:
        """Take a step. Returns each car's reward, which is 1 on the lane centre, and whether it is over 1 m away."""
        if np.size(actions) != self.count:
            raise InputError(f"expected {self.count} steering value(s), not shape {np.shape(actions)}")
        self._steering = np.asarray(actions, float).ravel()
        self._drive.tick()
        reward = 1 - np.abs(self.world.offset)
        return np.maximum(reward, 0), reward < 0

    def pictures(self) -> Array:
        """The camera's frames, enlarged for a person to watch."""
        return self.world.frames.repeat(ZOOM, axis=1).repeat(ZOOM, axis=2)

    def info(self) -> dict[str, Array]:
        """Facts about the true road, for teaching and measuring. A fair policy looks only at the observation."""
        return {"offset_m": self.world.offset.copy(), "expert_steering": Expert().command(self.world).steering}


class AlvinnEnv(gymnasium.Env[Array, Array]):
    metadata: dict[str, Any] = _METADATA

    def __init__(
        self, roads: Roads = ROADS[0], conditions: str = CLEAR, speed: float = SPEED, render_mode: str | None = None
    ) -> None:
        self.observation_space, self.action_space = _spaces()
        self.render_mode = render_mode
        self._cars = _Cars(1, roads, conditions, speed, render_mode)

    def _observe(self) -> tuple[Array, dict[str, Any]]:
        return self._cars.world.frames[0].copy(), {key: float(value[0]) for key, value in self._cars.info().items()}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        _check_options(options)
        super().reset(seed=seed)
        self._cars.start([self.np_random])
        return self._observe()

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        reward, terminated = self._cars.step(action)
        frame, info = self._observe()
        return frame, float(reward[0]), bool(terminated[0]), False, info

    def render(self) -> Any:
        return self._cars.pictures()[0] if self.render_mode else None


class AlvinnVectorEnv(VectorEnv[Array, Array, Array]):
    """All cars step in one NumPy call. A car whose episode ends starts again elsewhere on its own track."""

    metadata: dict[str, Any] = {**_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        roads: Roads = ROADS[0],
        conditions: str = CLEAR,
        speed: float = SPEED,
        render_mode: str | None = None,
        max_episode_steps: int | None = EPISODE_STEPS,
    ) -> None:
        self._cars = _Cars(num_envs, roads, conditions, speed, render_mode)
        self._generators = [np_random()[0] for _ in range(num_envs)]
        self._steps: Array = np.zeros(0, int)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self._max_steps = max_episode_steps
        self.single_observation_space, self.single_action_space = _spaces()
        self.observation_space, self.action_space = (batch_space(space, num_envs) for space in _spaces())

    def _observe(self, which: Array | bool = True) -> tuple[Array, dict[str, Any]]:
        info = self._cars.info()
        return self._cars.world.frames.copy(), info | {f"_{key}": np.full(self.num_envs, which) for key in info}

    def _start_again(self, which: Array) -> None:
        world = self._cars.world
        shares = [rng.random() if chosen else 0 for rng, chosen in zip(self._generators, which, strict=True)]
        world.put_back(which, world.roadmap.length * shares)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """As in Gymnasium's own vector environments, one `seed` gives car i the seed + i."""
        _check_options(options, "reset_mask")
        cars = range(self.num_envs)
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = [int(seed) + car for car in cars]
        seeds = [None] * self.num_envs if seed is None else list(seed)
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if len(seeds) != self.num_envs or mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"a list of seeds, and a reset_mask of bools, must each have {self.num_envs} values")
        for car in cars:
            if mask[car] and seeds[car] is not None:
                self._generators[car] = np_random(seeds[car])[0]
        if mask.all() or not self._steps.size:
            self._cars.start(self._generators)
            self._steps, self._ended = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)
        else:
            self._start_again(mask)
            self._steps[mask], self._ended[mask] = 0, False
        return self._observe(mask)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        reward, terminated = self._cars.step(actions)
        going = ~self._ended
        if self._ended.any():
            self._start_again(self._ended)
        self._steps = (self._steps + 1) * going
        terminated = terminated & going
        truncated = self._steps >= (self._max_steps or np.inf)
        self._ended = terminated | truncated
        frames, info = self._observe()
        return frames, reward * going, terminated, truncated, info

    def render(self) -> Any:
        return tuple(self._cars.pictures()) if self.render_mode else None


gymnasium.register(
    "Alvinn-v0", "sim.gym:AlvinnEnv", max_episode_steps=EPISODE_STEPS, vector_entry_point="sim.gym:AlvinnVectorEnv"
)
