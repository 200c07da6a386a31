"""Gamepads and wheels. Which axis does what differs from one to the next, so each is found by asking for it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pygame

DEAD_ZONE = 0.08
TURNED = 0.6
RESTING_S = 0.4
NO_PEDAL_S = 5.0
PROMPTS = ("turn it fully right", "now turn it fully left", "now let go")
PEDALS = ("throttle", "brake")


@dataclass
class _Axis:
    """An axis steers if it goes right, then left, then rests in the middle. A trigger or pedal rests at one end."""

    value: float = 0.0
    reported: bool = False  # until its first report, a device may give 0 for an axis wherever it is
    began_at: float = 0.0  # its first report, which is where it rests
    pedal: bool = False
    sign: int = 0
    stage: int = 0
    rested_s: float = 0.0
    still_s: float = 0.0
    floored: int = 0  # the end that it was held at, when a pedal was asked for

    def move(self, value: float) -> None:
        if not self.reported:
            self.reported, self.began_at = True, self.value if abs(self.value) > TURNED else value
        if self.stage == 0 and abs(value) > TURNED and abs(self.value) <= TURNED:
            self.sign, self.stage = (1 if value > 0 else -1), 1
        elif self.stage == 1 and value * self.sign < -TURNED:
            self.stage = 2
        self.still_s *= abs(value - self.value) < DEAD_ZONE
        self.value, self.rested_s = value, self.rested_s * (abs(value) < 2 * DEAD_ZONE)

    def steers(self, seconds: float) -> bool:
        """Let time pass, and say whether this axis has proved to be the steering."""
        self.pedal |= seconds > 0 and self.stage < 2 and self.value * self.began_at > TURNED**2
        self.rested_s = self.rested_s + seconds if abs(self.value) < 2 * DEAD_ZONE else 0
        if self.pedal and self.rested_s >= NO_PEDAL_S:  # a wheel, then, that was held while it was plugged in
            self.pedal, self.began_at, self.stage = False, 0.0, 0
        return self.stage == 2 and not self.pedal and self.rested_s >= RESTING_S

    def is_pedal(self, seconds: float) -> bool:
        """Let time pass, and say whether it has been held down and let go. It rests at an end, or in the middle."""
        self.still_s += seconds
        if self.still_s >= RESTING_S and not self.floored and abs(self.value - self.began_at) > TURNED:
            self.floored = round(self.value) * (abs(self.value) > TURNED)
        return bool(self.floored) and self.still_s >= RESTING_S and abs(self.value - self.floored) > 1 - 2 * DEAD_ZONE

    def pressed(self, rest: int, floor: int) -> float:
        share = (self.value - rest) / (floor - rest or 1) * self.reported
        return min(max((share - DEAD_ZONE) / (1 - DEAD_ZONE), 0), 1)


@dataclass
class _Pad:
    device: pygame.joystick.JoystickType
    guid: str
    axes: dict[int, _Axis] = field(default_factory=dict)

    def start_afresh(self) -> None:
        self.axes = {number: _Axis(axis.value, axis.reported, axis.value) for number, axis in self.axes.items()}


class Gamepads:
    """`known` has, for each device, its steering axis and that axis's sign; then each pedal's axis, rest and floor.

    `remember` is called when it grows.
    """

    def __init__(self, known: dict[str, list[int]], remember: Callable[[], None]) -> None:
        self._known, self._remember = known, remember
        self._pads: dict[int, _Pad] = {}
        self.pedals = False  # the car has them

    def handle(self, event: pygame.event.Event) -> None:
        if event.type == pygame.JOYDEVICEADDED:
            try:
                device = pygame.joystick.Joystick(event.device_index)
            except pygame.error:  # unplugged again already
                return
            axes = {axis: _Axis(device.get_axis(axis)) for axis in range(device.get_numaxes())}
            self._pads[device.get_instance_id()] = _Pad(device, device.get_guid(), axes)
        elif event.type == pygame.JOYDEVICEREMOVED:
            self._pads.pop(event.instance_id, None)
        elif event.type == pygame.JOYAXISMOTION and event.instance_id in self._pads:
            self._pads[event.instance_id].axes.setdefault(event.axis, _Axis()).move(event.value)

    def forget(self) -> bool:
        """Ask again for the devices that are plugged in. False if there are none."""
        for pad in self._pads.values():
            self._known.pop(pad.guid, None)
            pad.start_afresh()
        return bool(self._pads)

    def _unknown(self) -> list[_Pad]:
        return [pad for pad in self._pads.values() if pad.guid not in self._known and pad.axes]

    def _without_pedals(self) -> list[tuple[_Pad, list[int]]]:
        pads = (
            (pad, self._known.get(pad.guid, [])) for pad in self._pads.values() if self.pedals and len(pad.axes) > 1
        )
        return [(pad, known) for pad, known in pads if 0 < len(known) < 2 + 3 * len(PEDALS)]

    def advance(self, seconds: float) -> None:
        for pad, known in self._without_pedals():
            if found := [(n, axis) for n, axis in pad.axes.items() if n != known[0] and axis.is_pedal(seconds)]:
                number, axis = found[0]
                known += [number, round(axis.value), axis.floored] * ([number, axis.floored] != known[2::2])
                pad.start_afresh()
                self._remember()
        for pad in self._unknown():
            for number, axis in pad.axes.items():
                if axis.steers(seconds):
                    self._known[pad.guid] = [number, axis.sign]
                    pad.start_afresh()
                    self._remember()

    @property
    def prompt(self) -> str | None:
        for pad in self._unknown():
            stage = max((axis.stage for axis in pad.axes.values() if abs(axis.began_at) <= TURNED), default=0)
            return f"To steer with the gamepad or wheel, {PROMPTS[stage]}."
        for pad, known in self._without_pedals():
            held = any(axis.floored for axis in pad.axes.values())
            return (
                f"For the {PEDALS[len(known) // 3]}, {'now let go' if held else 'hold a trigger or pedal right down'}."
            )
        return None

    @property
    def steering(self) -> float:
        """0 inside the dead zone, and growing from 0 outside it."""
        for pad in self._pads.values():
            number, sign, *_ = self._known.get(pad.guid, (-1, 0))
            if number in pad.axes and (beyond := abs(value := pad.axes[number].value) - DEAD_ZONE) > 0:
                return min(beyond / (1 - DEAD_ZONE), 1) * (1 if value * sign > 0 else -1)
        return 0.0

    @property
    def pedal(self) -> float:
        """The throttle, or less than 0 while the brake is pressed."""
        for pad in self._pads.values():
            if self.pedals and len(known := self._known.get(pad.guid, [])) == 2 + 3 * len(PEDALS):
                throttle, brake = (pad.axes.get(n, _Axis()).pressed(*ends) for n, *ends in (known[2:5], known[5:]))
                if throttle or brake:
                    return -brake or throttle
        return 0.0

    @property
    def touched(self) -> bool:
        return bool(self.steering or self.pedal)
