"""Parts for Donkey Car's vehicle loop. They have not been tried on a real car."""

import logging

from alvinn.data.files import PathLike
from alvinn.data.source import Picture
from alvinn.driving.arbiter import Arbiter
from alvinn.driving.pilot import Pilot, as_pilot
from sim.errors import InputError, check_range

STOP = (0.0, 0.0)


class DonkeyPart:
    """A part that takes `cam/image_array`, and returns `pilot/angle` and `pilot/throttle`.

    Add the part's `brake` to the vehicle too. Give either `max_throttle`, which caps the learned throttle, or
    `throttle`, which is a constant. The throttle is 0 when there is no image, on an error, and on a hand-back.
    """

    def __init__(
        self,
        *models: Pilot | PathLike,
        throttle: float | None = None,
        max_throttle: float | None = None,
        rate_hz: float = 20,
        delay_s: float = 0.0,
    ) -> None:
        if (throttle is None) == (max_throttle is None):
            raise InputError("give either max_throttle, to cap the learned throttle, or a constant throttle")
        check_range("throttle", throttle or 0, -1, 1)
        check_range("max_throttle", max_throttle or 0, 0, 1)
        pilots = list(map(as_pilot, models))
        for model, pilot in zip(models, pilots, strict=True):
            if not pilot.reconstructs:
                raise InputError(
                    f"{model} has no reconstruction head, so it cannot tell when it is lost and must not drive a car; "
                    "train one with the default settings"
                )
            if throttle is None and (pilot.history.notes.throttle is None or pilot.history.notes.road_toml):
                raise InputError(f"{model} was not taught on a real throttle; give a constant throttle instead")
        self.arbiter = Arbiter(pilots, rate_hz, delay_s=delay_s)
        self.throttle = throttle
        self.max_throttle = max_throttle or 0
        self.driving = False  # whether a network took the wheel on the latest image
        self.asked = 0.0  # the last learned throttle that `run` returned, after the cap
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
        # A tub holds steering in the units that this car's servo takes, so any rescaling on import is undone.
        pilot = self.arbiter.pilots[self.arbiter.names.index(decision.network)]
        tubs = [options for options in pilot.imports if options.format.startswith("Donkey Car tub")]
        steering = min(max(tubs[-1].as_logged(decision.steering), -1), 1) if tubs else decision.steering
        if self.throttle is not None:
            return steering, float(self.throttle)
        throttle = (pilot.history.notes.throttle or 0.0) if decision.throttle is None else decision.throttle
        self.asked = self.capped(throttle)
        return steering, self.asked

    def capped(self, throttle: float) -> float:
        return throttle if self.throttle is not None else min(max(throttle, -self.max_throttle), self.max_throttle)


class Brake:
    """A part that takes `user/mode`, `throttle` and `pilot/throttle`, and returns `throttle`. Add it after `DriveMode`.

    `DonkeyPart` alone can neither stop the car nor cap its throttle. Donkey's Auto Steer mode uses the user's throttle,
    `AiLaunch` overwrites the pilot's throttle, and `DriveMode` multiplies that by `AI_THROTTLE_MULT`.
    """

    def __init__(self, part: DonkeyPart) -> None:
        self._part = part

    def run(self, mode: str | None, throttle: float | None, pilot_throttle: float | None = None) -> float:
        part = self._part
        throttle = throttle or 0.0
        if mode == "user":
            part.arbiter.reset()  # the arbiter gets no images while a person drives, so its memory is stale
            part.driving = False
            return throttle
        if not part.driving:
            return 0.0
        # Only the network's throttle is capped, and not one that comes from a launch, a stop sign or the user.
        from_network = mode != "local_angle" and pilot_throttle in (None, part.asked)
        return part.capped(throttle) if from_network else throttle
