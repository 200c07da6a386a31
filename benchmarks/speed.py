"""Speed beside the peers, on one core each. The sides take turns, and each one's best round counts.

python benchmarks/run.py speed [--profile]
"""

import cProfile
import pstats
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import envpool
import gymnasium
import highway_env
import numpy as np
import torch
from pilotnet import SIZE, pilotnet
from sklearn.neural_network import MLPClassifier

import alvinn
from alvinn.evaluation.closed_loop import MAX_CARS, Course
from alvinn.net import Adam, Network
from alvinn.training.descent import BATCH
from sim.defaults import CLEAR, HARD, ROADS
from sim.road import load_roads
from sim.scene import Scene
from sim.world import World

Work = Callable[[], int]  # does some, and returns how much
PARTS = {
    "making the world": "scene.__init__ world._renderer",
    "rendering": "renderer.draw",
    "retinas": "retina.log_images_of retina.inputs",
    "networks": "network.forward",
    "confidence": "confidence.measure confidence.features",
    "the wiring check": "wiring.backwards",
}


def race(unit: str, ours: dict[str, Work], peers: dict[str, Work], rounds: int = 12) -> dict[str, float]:
    rates = dict.fromkeys(ours | peers, 0.0)
    for _ in range(rounds):
        for name, work in (ours | peers).items():
            start = time.perf_counter()
            rates[name] = max(rates[name], work() / (time.perf_counter() - start))
    fastest = max(rates[name] for name in peers)
    for name, rate in rates.items():
        print(f"{name:48}{rate:10,.0f} {unit}/s{rate / fastest:8.2f}× the faster peer", flush=True)
    print()
    return rates


def repeat(times: int, step: Callable[[], object], each: int = 1) -> Work:
    def work() -> int:
        for _ in range(times):
            step()
        return times * each

    return work


def stepping(env: gymnasium.Env, action: list[float]) -> Work:
    env.reset(seed=0)
    return repeat(100, lambda: any(env.step(np.array(action, np.float32))[2:4]) and env.reset())


def one_car() -> None:
    world = World(Scene("two-lane"))

    def step() -> object:
        world.step(world.roadmap.curvature[world.sample] * 20 - 0.3 * world.offset - 4 * world.heading_error)
        return world.frames

    gymnasium.register_envs(highway_env)
    grey = {"type": "GrayscaleObservation", "observation_shape": (32, 30), "stack_size": 1, "weights": [0.3, 0.6, 0.1]}
    racetrack = gymnasium.make("racetrack-v0", config={"observation": grey})
    peers = {
        "highway-env racetrack, 30×32 grey": stepping(racetrack, [0]),
        "Gymnasium CarRacing-v3": stepping(gymnasium.make("CarRacing-v3"), [0, 0.1, 0]),
    }
    bare = gymnasium.make("racetrack-v0", config={"observation": grey, "policy_frequency": 15, "other_vehicles": 0})
    others = {"(racetrack, alone, one physics step a frame)": stepping(bare, [0])}
    race("steps", {"One car: physics and frame": repeat(2000, step)} | others, peers)


def taught(conditions: str) -> alvinn.Arbiter:
    return alvinn.Arbiter([alvinn.train(alvinn.record(road, "novice", conditions=conditions)) for road in ROADS])


def whole_loop(arbiter: alvinn.Arbiter, conditions: str) -> Work:
    """Making the tracks and textures is timed too."""
    course = Course(load_roads(ROADS), 2 * MAX_CARS, conditions=conditions)
    return lambda: course.drive(arbiter, np.arange(MAX_CARS), traced=False)[0].frames


def many_cars(arbiters: dict[str, alvinn.Arbiter]) -> None:
    pool = envpool.make("CarRacing-v3", env_type="gymnasium", num_envs=8, num_threads=1)
    pool.reset()
    actions = np.tile(np.array([0, 0.1, 0], np.float32), (8, 1))
    ours = {f"Many cars, whole loop, {name}": whole_loop(arbiter, name) for name, arbiter in arbiters.items()}
    race("steps", ours, {"EnvPool CarRacing-v3": repeat(400, lambda: pool.step(actions), 8)}, rounds=3)


def profile(arbiters: dict[str, alvinn.Arbiter]) -> None:
    """Where a step's time goes, and how long its products would take at the rate of one large product."""
    square = np.ones((1024, 1024), np.float32)
    flops = 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=20))
    forward, done = Network.forward, []

    def counted(network: Network, x: np.ndarray) -> object:
        done.append(2 * len(x) * len(network.vector))
        return forward(network, x)

    for conditions, arbiter in arbiters.items():
        with patch.object(Network, "forward", counted), cProfile.Profile() as profiler:
            steps = whole_loop(arbiter, conditions)()
        spent = {f"{Path(file).stem}.{name}": row[3] for (file, _, name), row in pstats.Stats(profiler).stats.items()}
        whole = spent["closed_loop.drive"]
        shares = {part: sum(spent.get(name, 0) for name in names.split()) / whole for part, names in PARTS.items()}
        print(f"{conditions}: {', '.join(f'{part} {share:.0%}' for part, share in shares.items())}")
        print(
            f"  the rest {1 - sum(shares.values()):.0%}; networks do {sum(done) / steps / 1e6:.2f} MFLOP a step, at "
            f"{sum(done) / spent['network.forward'] / flops:.0%} of the core's {flops / 1e9:.0f} GFLOP/s\n"
        )
        done.clear()


def training(sizes: tuple[int, ...]) -> None:
    """The same layers, sigmoids, cross-entropy, batch and Adam, in float32."""
    rng, batches = np.random.default_rng(0), 500
    x = rng.standard_normal((batches, BATCH, sizes[0]), np.float32)
    y = (rng.random((batches, BATCH, sizes[-1])) < 0.2).astype(np.float32)
    network = Network.random(sizes, rng, dtype=np.float32)
    adam = Adam(network.vector)
    model = torch.nn.Sequential(torch.nn.Linear(*sizes[:2]), torch.nn.Sigmoid(), torch.nn.Linear(*sizes[1:]))

    def ours() -> int:
        for inputs, targets in zip(x, y, strict=True):
            adam.step(network.cost_and_gradient(inputs, targets)[1], 0.001)
        return batches * BATCH

    def pytorch(**options: bool) -> int:
        their_adam = torch.optim.Adam(model.parameters(), **options)
        for inputs, targets in zip(torch.from_numpy(x), torch.from_numpy(y), strict=True):
            their_adam.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(model(inputs), targets).backward()
            their_adam.step()
        return batches * BATCH

    def sklearn() -> int:
        mlp = MLPClassifier(sizes[1:2], "logistic", alpha=0, batch_size=BATCH, max_iter=4, shuffle=False)
        return mlp.fit(x.reshape(-1, sizes[0]), y.reshape(-1, sizes[-1])).t_

    name = f"Training {'-'.join(map(str, sizes))}"
    race(
        "examples",
        {name: ours, "(PyTorch with fused=True)": lambda: pytorch(fused=True)},
        {"PyTorch": pytorch, "scikit-learn MLP": sklearn},
        rounds=4,
    )


def one_decision(arbiter: alvinn.Arbiter) -> None:
    frames = cycle(alvinn.record("dirt", seconds=20).frames)
    model, image = pilotnet().eval(), torch.rand(1, 3, *SIZE[::-1])
    with torch.inference_mode():
        ours = {"One decision of five networks": repeat(1000, lambda: arbiter.steer(next(frames)))}
        race("decisions", ours, {"One PilotNet pass in PyTorch": repeat(200, lambda: model(image))})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    five = {conditions: taught(conditions) for conditions in (CLEAR, HARD)}
    one_car()
    many_cars(five)
    training(five[CLEAR].pilots[0].network.sizes)
    one_decision(five[CLEAR])
    if "--profile" in sys.argv:
        profile(five)
