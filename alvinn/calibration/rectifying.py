"""Chooses the part of the ground that a wide camera's images are rectified to.

A rectified picture shows that ground as a pinhole camera would, so straight lines look straight.
"""

from dataclasses import replace

import numpy as np

from alvinn.calibration.fit import USUAL_WIDTH_M
from alvinn.data.geometry import LOOKAHEAD_LAGS, LOOKAHEAD_S, Geometry, Ground, Lens, Vehicle
from sim.camera import Camera

MAX_HALF_FOV = 1.0  # radians to either side; a pinhole picture any wider would be mostly its edges
# The picture begins between these shares of the way to the look-ahead point. Nearer ground is too close to steer for,
# and a fast car must see beyond its look-ahead point.
NEAR_EDGE_SHARES = (0.25, 0.4)
# Within that range, the picture begins this many camera heights away.
# Further off, a shiny floor shows more glare than tape.
NEAR_EDGE_HEIGHTS = 2.0
PERSPECTIVE = 0.75  # the picture ends four times as far off as it begins; beyond that are mostly glare and furniture


def _ground(camera: Camera, near: float) -> Ground:
    """Return the ground of a rectified picture whose bottom edge is `near` ahead of the camera."""
    spread = float(np.tan(min(camera.horizontal_fov / 2, MAX_HALF_FOV)))
    return Ground(near + camera.ahead_m, 2 * spread * near, PERSPECTIVE * near, PERSPECTIVE)


def rectified(
    camera: Camera, vehicle: Vehicle, speed: float, yaw: float = 0.0, roll: float = 0.0, bottom: float = 1.0
) -> Geometry:
    """Return the geometry of a wide camera, with the rectified picture that suits the car's speed.

    `bottom` is the share of the image's height at which the car itself begins. The arguments' lengths are in the
    camera's units.
    """
    lowest = camera.to_ground(np.array(bottom * camera.rows - 0.5), np.array((camera.columns - 1) / 2)).real
    lookahead = speed * max(LOOKAHEAD_S, LOOKAHEAD_LAGS * (vehicle.lag_s + vehicle.delay_s))
    near = float(np.clip(NEAR_EDGE_HEIGHTS * camera.height_m, *np.multiply(NEAR_EDGE_SHARES, lookahead)))
    ground = _ground(camera, max(float(lowest) - camera.ahead_m, near))
    geometry = Geometry(ground, vehicle, speed, lens=Lens(camera, ground, yaw, roll))
    lookahead_row = ground.to_pixel(geometry.lookahead_m(speed))[0]
    return geometry.scaled(USUAL_WIDTH_M * float(ground.size_at(lookahead_row)) / ground.width_m)


def further(geometry: Geometry, times: float) -> Geometry:
    """Return the geometry with a rectified picture that begins `times` as far from the camera."""
    assert geometry.lens
    camera = geometry.lens.camera
    ground = _ground(camera, (geometry.ground.near_m - camera.ahead_m) * times)
    return replace(geometry, ground=ground, lens=replace(geometry.lens, ground=ground))
