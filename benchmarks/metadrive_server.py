"""MetaDrive without a GPU, served over a pipe to benchmarks/metadrive_laps.py. It runs in a Python of its own."""

import os
import pickle
import sys
from itertools import pairwise

replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # MetaDrive prints as it is imported

import numpy as np  # noqa: E402
from metadrive import MetaDriveEnv  # noqa: E402
from metadrive.engine.core.our_pbr import OurPipeline  # noqa: E402
from panda3d.core import loadPrcFileData  # noqa: E402

SPEED, LOOKAHEAD_M, END_M = 10.0, 5.0, 40.0

# Software rendering is thirty times as fast without multisampling, shadows and anisotropic filtering.
loadPrcFileData("", "framebuffer-multisample 0\nmultisamples 0")
start_pipeline = OurPipeline.__init__
OurPipeline.__init__ = lambda self, **options: start_pipeline(self, **options | {"msaa_samples": 0})
env = MetaDriveEnv(
    {
        "map_config": {"type": "block_sequence", "config": "CSCCSC", "lane_num": 1, "lane_width": 3.5},
        "start_seed": 0,
        "environment_num": 200,
        "traffic_density": 0,
        "image_observation": True,
        **dict.fromkeys(("rgb_clip", "multi_thread_render", "global_light", "show_interface", "show_fps"), False),
        "disable_model_compression": True,
        "vehicle_config": {
            "rgb_camera": (160, 80),
            "stack_size": 1,
            "show_navi_mark": False,
            "lidar": {"num_lasers": 0, "distance": 0},
        },
    }
)
env.lazy_init()
env.engine.world_light.direction_np.node().setShadowCaster(False)
env.engine.camNode.setActive(False)


def step(steering):
    return env.step([-steering, np.clip(0.5 * (SPEED - env.vehicle.speed), -1, 1)])[0]


def reset(seed):
    env.reset(force_seed=seed)
    for texture in env.engine.render.findAllTextures():
        texture.setAnisotropicDegree(1)
    places = env.vehicle.navigation.checkpoints
    lanes[:] = [env.current_map.road_network.graph[a][b][0] for a, b in pairwise(places)]
    return [step(0) for _ in range(5)][-1]


def report(observation, line_m):
    """The image, the offset, the steering that pursues a line `line_m` right of the centre, and whether it is over."""
    car = env.vehicle
    while len(lanes) > 1 and lanes[0].local_coordinates(car.position)[0] > lanes[0].length:
        del lanes[0]
    along, offset = lanes[0].local_coordinates(car.position)
    ahead = along + LOOKAHEAD_M
    for lane in lanes:
        if ahead <= lane.length:
            break
        ahead -= lane.length
    lookahead = (complex(*lane.position(ahead, line_m)) - complex(*car.position)) * np.exp(
        -1j * car.heading_theta
    ) + 0.8
    steering = np.arctan(2.47 * 2 * lookahead.imag / abs(lookahead) ** 2) / np.radians(40)
    image = observation["image"][:, :, ::-1, -1].astype(np.uint8)
    return image.tobytes(), float(offset), float(steering), bool(sum(each.length for each in lanes) - along < END_M)


lanes = []
while sys.stdin.buffer.peek(1):
    seed, steering, line_m = pickle.load(sys.stdin.buffer)
    pickle.dump(report(step(steering) if seed is None else reset(seed), line_m), replies)
    replies.flush()
