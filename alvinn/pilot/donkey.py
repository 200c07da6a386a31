"""A part for Donkey Car's vehicle loop. It has not been tried on a real car."""

import logging

from alvinn.data.files import PathLike
from alvinn.data.source import Picture
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.model_file import load_pilot
from sim.errors import check_range

STOP = (0.0, 0.0)


class DonkeyPart:
    """Takes `cam/image_array`, and returns `pilot/angle` and `pilot/throttle`.

    The networks only steer, so the throttle is the constant given here. Whenever anything is amiss it is 0.
    """

    def __init__(self, *models: PathLike, throttle: float, rate_hz: float = 20) -> None:
        check_range("throttle", throttle, -1, 1)
        self.arbiter, self.throttle = (Arbiter([load_pilot(model) for model in models], rate_hz), float(throttle))
        self._last_error = ""

    def run(self, image: Picture | None = None) -> tuple[float, float]:
        if image is None:
            return STOP
        try:
            decision = self.arbiter.steer(image)
        except Exception as error:  # an exception would end the loop and leave the motor as it was
            if str(error) != self._last_error:
                logging.getLogger(__name__).error("stopping the car: %s", error)
            self._last_error = str(error)
            return STOP
        return STOP if decision.hand_back else (decision.steering, self.throttle)
