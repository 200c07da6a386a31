"""Parts for Donkey Car's vehicle loop. They have not been tried on a real car."""

import logging

from alvinn.data.files import PathLike
from alvinn.data.source import Picture
from alvinn.pilot.arbiter import Arbiter
from alvinn.pilot.model_file import load_pilot
from sim.errors import InputError, check_range

STOP = (0.0, 0.0)


class DonkeyPart:
    """Takes `cam/image_array`, and returns `pilot/angle` and `pilot/throttle`. Add its `brake` too.

    The networks only steer, so the throttle is the constant given here. Whenever anything is amiss it is 0.
    """

    def __init__(self, *models: PathLike, throttle: float, rate_hz: float = 20, delay_s: float = 0.0) -> None:
        check_range("throttle", throttle, -1, 1)
        pilots = [load_pilot(model) for model in models]
        for model, pilot in zip(models, pilots, strict=True):
            if not pilot.calibration:
                raise InputError(
                    f"{model} has no reconstruction head, so it cannot tell when it is lost and must not drive a car; "
                    "train one with the default settings"
                )
        self.arbiter, self.throttle = Arbiter(pilots, rate_hz, delay_s=delay_s), float(throttle)
        self.driving = False  # whether a network took the wheel on the latest image
        self.brake = Brake(self)
        self._last_error = ""

    def run(self, image: Picture | None = None) -> tuple[float, float]:
        self.driving = False
        if image is None:
            return STOP
        try:
            decision = self.arbiter.steer(image)
        except Exception as error:  # an exception would end the loop and leave the motor as it was
            if str(error) != self._last_error:
                logging.getLogger(__name__).error("stopping the car: %s", error)
            self._last_error = str(error)
            return STOP
        if decision.hand_back:
            return STOP
        self.driving = True
        # A tub holds what this car's servo takes, so what was done to its steering on import is undone.
        pilot = self.arbiter.pilots[self.arbiter.names.index(decision.network)]
        tubs = [way for way in pilot.imports if way.format.startswith("Donkey Car tub")]
        return min(max(tubs[-1].as_logged(decision.steering), -1), 1) if tubs else decision.steering, self.throttle


class Brake:
    """Goes after Donkey's `DriveMode`. It takes `user/mode` and `throttle`, and returns `throttle`.

    `pilot/throttle` alone cannot stop the car: Auto Steer takes the user's throttle, and `AiLaunch` overwrites it.
    """

    def __init__(self, part: DonkeyPart) -> None:
        self._part = part

    def run(self, mode: str | None, throttle: float | None) -> float:
        if mode == "user":
            self._part.arbiter.reset()  # it sees nothing while a person drives, so what it remembers is stale
            self._part.driving = False
        return (throttle or 0.0) if mode == "user" or self._part.driving else 0.0
