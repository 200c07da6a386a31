"""Keys, mouse and gamepad, turned into one wheel and one pedal."""

import numpy as np
import pygame

from alvinn.cockpit.gamepad import Gamepads
from sim.wheel import turn_wheel, useful_lock
from sim.world import World

STEERING_KEYS = {pygame.K_LEFT: -1, pygame.K_a: -1, pygame.K_RIGHT: 1, pygame.K_d: 1}
PEDAL_KEYS = {pygame.K_UP: 1, pygame.K_DOWN: -1}


def key_of(event: pygame.event.Event) -> int:
    """The event's key. Letters are identified by position, so A and D are left and right in every keyboard layout."""
    letter = getattr(event, "scancode", 0) - pygame.KSCAN_A
    return int(pygame.K_a + letter if 0 <= letter < 26 else event.key)


class Controls:
    def __init__(self, gamepads: Gamepads) -> None:
        self.gamepads = gamepads
        self.wheel = self.pedal = 0.0
        self._held: set[int] = set()
        self._tapped: set[int] = set()  # keys pressed since the last picture, even if already released
        self._mouse: float | None = None

    def handle(self, event: pygame.event.Event, view: pygame.Rect) -> None:
        """While the left button is held on `view`, the pointer's distance from the middle sets the wheel."""
        keys = STEERING_KEYS | PEDAL_KEYS if self.gamepads.pedals else STEERING_KEYS
        if event.type == pygame.KEYDOWN and (key := key_of(event)) in keys:
            self._held.add(key)
            self._tapped.add(key)
        elif event.type == pygame.KEYUP:
            self._held.discard(key_of(event))
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT:
            self._mouse = None
        elif event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            grabbed = getattr(event, "button", None) == pygame.BUTTON_LEFT and view.collidepoint(event.pos)
            if grabbed or self._mouse is not None:
                self._mouse = float(np.clip((event.pos[0] - view.centerx) / (view.width / 2), -1, 1))

    def release(self) -> None:
        """Release all keys and the mouse, because a window without the focus is not told when a key comes up."""
        self._held.clear()
        self._tapped.clear()
        self._mouse = None

    @property
    def _steering_keys(self) -> set[int]:
        return (self._held | self._tapped) & STEERING_KEYS.keys()

    @property
    def steering(self) -> bool:
        """Whether a hand is on the wheel."""
        return bool(self._steering_keys or self._mouse is not None or self.gamepads.turned)

    @property
    def touched(self) -> bool:
        return bool(self.steering or self._held or self._tapped or self.gamepads.touched)

    def advance(self, seconds: float, world: World) -> None:
        """Update the wheel and the pedal. For the wheel, the mouse overrides the keys, which override a gamepad."""
        down = self._held | self._tapped
        speed = world.cars.speed[0]
        if self._mouse is not None or (self.gamepads.steering and not self._steering_keys):
            turned = self.gamepads.steering if self._mouse is None else self._mouse
            self.wheel = turned * float(useful_lock(world.car, speed))
        else:
            key = np.sign(sum({STEERING_KEYS.get(key, 0) for key in down}))
            self.wheel = float(turn_wheel(np.array(self.wheel), np.array(key), speed, seconds, world.car))
        self.pedal = min((PEDAL_KEYS[key] for key in down if key in PEDAL_KEYS), default=self.gamepads.pedal)
        self._tapped.clear()
