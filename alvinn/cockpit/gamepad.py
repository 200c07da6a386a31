"""Gamepads and wheels. Devices number their axes differently, so the user is asked to move each control in turn."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pygame

DEAD_ZONE = 0.08  # for a stick or a pedal, which does not spring back exactly
WHEEL_DEAD_ZONE = 0.004  # about 2° of a 900° wheel
HELD_S = 0.5  # a wheel near its centre counts as held for this long after it last moved
TURNED = 0.6  # an axis beyond this value counts as being at one end
RESTING_S = 0.4  # an axis must stay put for this long to count as resting
NO_PEDAL_S = 5.0  # an axis that rests in the middle for this long is no longer taken for a pedal
PROMPTS = ("turn it fully right", "now turn it fully left", "now let go")
PEDALS = ("throttle", "brake")
NO_STEERING = [-1, 0]  # the mapping of pedals that are a device of their own
# pygame does not tell a wheel from a gamepad, so a wheel is recognised by its name.
_WHEEL = re.compile(
    r"wheel|racing|driving force|\bg(2[579]|92[03])\b|\bt(150|248|300|500|mx|x)|fanatec|moza|simu?(cube|agic)"
)


def is_mapping(value: object) -> bool:
    """Whether a saved value is a valid mapping of a device, as described in `Gamepads`."""
    return isinstance(value, list) and len(value) in (2, 5, 8) and all(type(number) is int for number in value)


@dataclass
class _Axis:
    """One axis of a device, and the evidence for what kind of control it is.

    An axis steers if it goes right, then left, then rests in the middle. A trigger or pedal rests at one end.
    """

    value: float = 0.0
    reported: bool = False  # before the first report, a device may give 0 for an axis in any position
    began_at: float = 0.0  # the first reported value, which is taken as the resting position
    pedal: bool = False
    sign: int = 0  # the sign of the value when turned right
    stage: int = 0  # an index into PROMPTS: 1 after turning right, 2 after turning left
    rested_s: float = 0.0  # time spent near the middle
    still_s: float = 0.0  # time since the last large movement
    moved_s: float = HELD_S  # time since the axis last moved by more than WHEEL_DEAD_ZONE
    moved_to: float = 0.0
    floored: int = 0  # the end (−1 or 1) at which the axis was held when a pedal was asked for

    def move(self, value: float) -> None:
        if not self.reported:
            self.reported = True
            self.began_at = self.value if abs(self.value) > TURNED else value
        if self.stage == 0 and abs(value) > TURNED and abs(self.value) <= TURNED:
            self.sign = 1 if value > 0 else -1
            self.stage = 1
        elif self.stage == 1 and value * self.sign < -TURNED:
            self.stage = 2
        if abs(value - self.moved_to) > WHEEL_DEAD_ZONE:
            self.moved_s, self.moved_to = 0.0, value
        if abs(value - self.value) >= DEAD_ZONE:
            self.still_s = 0.0
        if abs(value) >= 2 * DEAD_ZONE:
            self.rested_s = 0.0
        self.value = value

    def steers(self, seconds: float) -> bool:
        """Let time pass, and say whether this axis has proved to be the steering."""
        self.pedal |= seconds > 0 and self.stage < 2 and self.value * self.began_at > TURNED**2
        self.rested_s = self.rested_s + seconds if abs(self.value) < 2 * DEAD_ZONE else 0
        if self.pedal and self.rested_s >= NO_PEDAL_S:  # this is a wheel that was held while being plugged in
            self.pedal, self.began_at, self.stage = False, 0.0, 0
        return self.stage == 2 and not self.pedal and self.rested_s >= RESTING_S

    def is_pedal(self, seconds: float) -> bool:
        """Let time pass, and say whether this axis was held down and released, to an end or to the middle."""
        self.still_s += seconds
        if self.still_s >= RESTING_S and not self.floored and abs(self.value - self.began_at) > TURNED:
            self.floored = round(self.value) if abs(self.value) > TURNED else 0
        return bool(self.floored) and self.still_s >= RESTING_S and abs(self.value - self.floored) > 1 - 2 * DEAD_ZONE

    def pressed(self, rest: int, floor: int) -> float:
        """How far a pedal is pressed, from 0 at the value `rest` to 1 at the value `floor`."""
        share = (self.value - rest) / (floor - rest or 1) if self.reported else 0.0
        return min(max((share - DEAD_ZONE) / (1 - DEAD_ZONE), 0), 1)


@dataclass
class _Pad:
    device: pygame.joystick.JoystickType
    guid: str
    dead_zone: float  # for the steering axis
    axes: dict[int, _Axis] = field(default_factory=dict)

    @property
    def only_pedals(self) -> bool:
        """Whether every axis of the device is known to rest at one end."""
        rests = [
            abs(axis.began_at if axis.reported else axis.value)
            for axis in self.axes.values()
            if axis.reported or axis.value
        ]
        return bool(rests) and min(rests) > TURNED and len(rests) == len(self.axes)

    def start_afresh(self) -> None:
        self.axes = {number: _Axis(axis.value, axis.reported, axis.value) for number, axis in self.axes.items()}


class Gamepads:
    """All the devices that are plugged in.

    `known` holds a mapping for each device, by its GUID. A mapping is a list: the steering axis and its sign, then for
    each pedal its axis, its value at rest and its value when fully pressed. `remember` is called after a mapping is
    added or extended.
    """

    def __init__(self, known: dict[str, list[int]], remember: Callable[[], None]) -> None:
        self._known, self._remember = known, remember
        self._pads: dict[int, _Pad] = {}
        self.pedals = False  # whether the car has pedals

    def handle(self, event: pygame.event.Event) -> None:
        if event.type == pygame.JOYDEVICEADDED:
            try:
                device = pygame.joystick.Joystick(event.device_index)
            except pygame.error:  # the device has already been unplugged
                return
            axes = {axis: _Axis(device.get_axis(axis)) for axis in range(device.get_numaxes())}
            dead_zone = WHEEL_DEAD_ZONE if _WHEEL.search(device.get_name().lower()) else DEAD_ZONE
            self._pads[device.get_instance_id()] = _Pad(device, device.get_guid(), dead_zone, axes)
        elif event.type == pygame.JOYDEVICEREMOVED:
            self._pads.pop(event.instance_id, None)
        elif event.type == pygame.JOYAXISMOTION and event.instance_id in self._pads:
            self._pads[event.instance_id].axes.setdefault(event.axis, _Axis()).move(event.value)

    def forget(self) -> bool:
        """Forget the mappings of the plugged-in devices, so they are asked for again. False means there are none."""
        for pad in self._pads.values():
            self._known.pop(pad.guid, None)
            pad.start_afresh()
        return bool(self._pads)

    def _mapping(self, pad: _Pad) -> list[int]:
        return self._known.get(pad.guid, NO_STEERING)

    def _asked_to_steer(self) -> list[_Pad]:
        """The devices whose steering axis is being asked for. Once one device steers, the others are not asked."""
        if any(self._mapping(pad)[0] >= 0 for pad in self._pads.values()):
            return []
        return [pad for pad in self._pads.values() if pad.guid not in self._known and pad.axes and not pad.only_pedals]

    def _asked_for_a_pedal(self) -> tuple[int, list[tuple[_Pad, int, _Axis]]]:
        """The index in PEDALS of the next pedal, and its candidate axes. Both pedals must be on the same device."""
        found = max((len(self._mapping(pad)) // 3 for pad in self._pads.values()), default=0)
        if not self.pedals or found == len(PEDALS) or self._asked_to_steer():
            return found, []
        pads = [pad for pad in self._pads.values() if len(self._mapping(pad)) // 3 == found]
        return found, [(pad, n, axis) for pad in pads for n, axis in pad.axes.items() if n != self._mapping(pad)[0]]

    def _learn(self, pad: _Pad, mapping: list[int]) -> None:
        self._known[pad.guid] = mapping
        for each in self._pads.values():
            each.start_afresh()
        self._remember()

    def advance(self, seconds: float) -> None:
        for pad, number, axis in self._asked_for_a_pedal()[1]:
            if axis.is_pedal(seconds):
                known = self._mapping(pad)
                is_new = [number, axis.floored] != known[2::2]  # pressing the throttle again does not make it the brake
                added = [number, round(axis.value), axis.floored] if is_new else []
                self._learn(pad, known + added)
                break
        for pad in list(self._pads.values()):
            for number, axis in pad.axes.items():
                axis.moved_s += seconds
                if pad.guid not in self._known and axis.steers(seconds):
                    self._learn(pad, [number, axis.sign])

    @property
    def prompt(self) -> str | None:
        if pads := self._asked_to_steer():
            centred = (axis for pad in pads for axis in pad.axes.values() if abs(axis.began_at) <= TURNED)
            return f"To steer with the gamepad or wheel, {PROMPTS[max((axis.stage for axis in centred), default=0)]}."
        pedal, axes = self._asked_for_a_pedal()
        if not axes:
            return None
        held = any(axis.floored for *_, axis in axes)
        return f"For the {PEDALS[pedal]}, {'now let go' if held else 'hold a trigger or pedal fully down'}."

    def _steering_axes(self) -> list[tuple[_Pad, _Axis, int]]:
        """Each device's steering axis, as (device, axis, sign)."""
        mapped = ((pad, self._mapping(pad)) for pad in self._pads.values())
        return [(pad, pad.axes[number], sign) for pad, (number, sign, *_) in mapped if number in pad.axes]

    @property
    def steering(self) -> float:
        """The steering, from −1 to 1. The value is 0 inside the dead zone, and grows from 0 outside it."""
        for pad, axis, sign in self._steering_axes():
            if (beyond := abs(axis.value) - pad.dead_zone) > 0:
                return min(beyond / (1 - pad.dead_zone), 1) * (1 if axis.value * sign > 0 else -1)
        return 0.0

    @property
    def turned(self) -> bool:
        """Whether a hand is on the steering. A wheel with no spring may be left a little off centre."""
        return any(
            abs(axis.value) > (pad.dead_zone if axis.moved_s < HELD_S else DEAD_ZONE)
            for pad, axis, _ in self._steering_axes()
        )

    @property
    def pedal(self) -> float:
        """The throttle from 0 to 1, or a negative value while the brake is pressed."""
        for pad in self._pads.values():
            if self.pedals and len(known := self._known.get(pad.guid, [])) == 2 + 3 * len(PEDALS):
                throttle, brake = (pad.axes.get(n, _Axis()).pressed(*ends) for n, *ends in (known[2:5], known[5:]))
                if throttle or brake:
                    return -brake or throttle
        return 0.0

    @property
    def touched(self) -> bool:
        return self.turned or bool(self.pedal)
