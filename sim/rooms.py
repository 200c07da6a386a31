"""Generates a small car and its room from a seed. Each is TOML text like any other car or road, in true metres."""

import numpy as np

_FLOORS = {  # the pattern, and the colour
    "concrete": ("plain", (132, 132, 128)),
    "dark concrete": ("plain", (92, 88, 62)),
    "lino": ("plain", (150, 166, 146)),
    "carpet": ("plain", (70, 74, 88)),
    "boards": ("boards", (160, 132, 104)),
    "dark boards": ("boards", (112, 80, 54)),
    "tiles": ("tiles", (176, 170, 158)),
}
WHITE, YELLOW, BLUE, RED, BLACK = (236, 236, 232), (226, 204, 48), (36, 66, 150), (176, 40, 36), (28, 28, 30)
# The colours of the left tape, the right tape and any dashed tape between them, for dark floors and for light floors.
_ON_DARK = ((WHITE, WHITE, None), (WHITE, WHITE, YELLOW), (YELLOW, WHITE, None), (YELLOW, YELLOW, WHITE))
_ON_LIGHT = ((BLUE, BLUE, None), (RED, BLUE, None), (BLACK, BLACK, None), (WHITE, WHITE, YELLOW), (WHITE, WHITE, None))


def _speed_level(seed: int) -> float:
    """A number from 0 for a slow robot to 1 for a fast car. A faster car also gets a wider lane and wider bends."""
    return float(np.random.default_rng([seed, 0]).random())


def small_car(seed: int) -> str:
    rng = np.random.default_rng([seed, 1])
    speed_level = _speed_level(seed)
    across = rng.uniform(1.2, 2.5)  # the horizontal field of view
    fisheye = rng.uniform(0.5, 0.95)
    flatness = 1 - fisheye
    down = 2 * np.arctan(0.75 * np.tan(flatness * across / 2)) / flatness  # the vertical one, for square pixels
    return f"""# A radio-controlled car, with a 160×120 camera.
small = true
speed = {0.45 + 1.55 * speed_level:.2f}
turning_radius_m = {rng.uniform(0.4, 0.5) + 0.25 * speed_level:.2f}
steering_lag_s = {rng.uniform(0.06, 0.12):.2f}
servo_delay_s = {rng.uniform(0.04, 0.11):.2f}

[camera]
height_m = {rng.uniform(0.11, 0.2):.3f}
pitch = {down * rng.uniform(0.14, 0.3):.3f}
horizontal_fov = {across:.3f}
vertical_fov = {down:.3f}
fisheye = {fisheye:.2f}
ahead_m = {rng.uniform(0.04, 0.16):.2f}
"""


def taped_room(seed: int) -> str:
    rng = np.random.default_rng([seed, 2])
    speed_level = _speed_level(seed)
    name = str(rng.choice(list(_FLOORS)))
    pattern, colour = _FLOORS[name]
    floor = np.multiply(colour, rng.uniform(0.92, 1.08, 3))
    choices = _ON_DARK if floor.mean() < 125 else _ON_LIGHT
    tapes = choices[rng.integers(len(choices))]
    half_m = rng.uniform(0.2, 0.42) + 0.2 * speed_level
    tape_m = rng.choice([0.025, 0.036, 0.05])
    stripes = "".join(
        f"\n[[stripes]]\nat_m = {side * half_m:.3f}\nwidth_m = {tape_m}\ncolour = {list(tape)}\npaint = true\n"
        + ("dash_m = 0.12\ngap_m = 0.1\n" if side == 0 else "")
        for side, tape in zip((-1, 1, 0), tapes, strict=True)
        if tape
    )
    return f"""# Tape on {name}, in a room.
min_radius_m = {0.8 + 0.6 * speed_level:.2f}
left_m = {-half_m:.3f}
right_m = {half_m:.3f}

[room]
floor = "{pattern}"
gloss = {0.03 if name == "carpet" else rng.uniform(0.3, 1):.2f}
furnishing = {rng.integers(10**6)}

[ground]
colour = {floor.astype(int).tolist()}
roughness = {rng.uniform(0.03, 0.1):.2f}
{stripes}"""
