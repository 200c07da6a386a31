"""The playback screen: networks on a recording, with their path and the teacher's drawn on its road."""

import numpy as np

from alvinn.cockpit.canvas import BACKGROUND, FAINT, NETWORK, PANEL, PERSON, TEXT, WARNING, Box, Canvas
from alvinn.cockpit.panels import draw_confidences, draw_insides
from alvinn.cockpit.player import DETAIL_S, MOVING_KEYS, Footage, Player
from alvinn.driving.open_loop import Played

VIEW: Box = (10, 10, 886, 498)


class Playback(Player):
    timeline = (918, 610, 340, 66)

    def __init__(self, footage: Footage, start: int = 0, with_keys: bool = True) -> None:
        super().__init__(footage, start)
        assert footage.played
        self.played: Played = footage.played
        self.playing = True
        self._with_keys = with_keys
        self._confidence = 2 * np.nan_to_num(self.played.confidence.max(axis=1)) - 1  # from −1 to 1, as a Trace
        # For each frame, the number of hand-backs that have begun so far.
        self._hand_backs = np.cumsum(np.diff(self.played.hand_back, prepend=False) & self.played.hand_back)

    def draw(self, canvas: Canvas) -> None:
        index, played, recording = self.index, self.played, self.recording
        network, handed_back = int(played.network[index]), bool(played.hand_back[index])
        pilot, name = played.arbiter.pilots[network], played.arbiter.names[network]
        canvas.surface.fill(BACKGROUND)
        canvas.box(VIEW, PANEL, 8)
        self.draw_picture(canvas, VIEW)
        if handed_back:
            canvas.box(VIEW, WARNING, 8, outline=6)
        canvas.box((10, 514, 886, 36), WARNING if handed_back else PANEL, 8)
        ink = BACKGROUND if handed_back else TEXT
        canvas.text(f"{(self.footage.first + index) / recording.header.rate_hz:.1f} s", 22, 532, 15, ink, bold=True)
        status = (
            f"⚠ Hand-back {self._hand_backs[index]} of {self._hand_backs[-1]}: {played.why[index]}"
            if handed_back
            else f"{name} would drive"
        )
        canvas.text(status, 110, 532, 15, ink, bold=handed_back, room=480)
        canvas.text(f"teacher {recording.steering[index]:+.2f}", 620, 532, 15, ink if handed_back else PERSON)
        canvas.text(f"network {played.steering[index]:+.2f}", 756, 532, 15, ink if handed_back else NETWORK)

        paces = recording.speed if pilot.chooses_speed else recording.throttle
        draw_insides(canvas, pilot, played.roi_frames[pilot][index], recording.steering[index], paces[index])
        draw_confidences(canvas, played.arbiter.names, played.confidence[index], None if handed_back else network)
        canvas.box((10, 556, 886, 128), PANEL, 8)
        canvas.text(f"Steering over {DETAIL_S} s (up is right)", 22, 573, 13, bold=True)
        self.draw_legend(canvas, 884, 573)
        self.draw_trace(canvas, (22, 588, 862, 90), self.around())
        canvas.box((906, 578, 364, 106), PANEL, 8)
        canvas.text(f"Confidence over {recording.seconds:.0f} s", 918, 595, 13, bold=True)
        self.draw_trace(canvas, self.timeline, range(len(recording)), [(self._confidence, NETWORK, 1)])

        paths = "where the teacher went, and where the network steers"
        paths = paths if self.paths.measured else "the teacher's steering and the network's, not to scale"
        canvas.text(f"Wide and narrow path: {paths}.", 1268, 702, 12, FAINT, anchor="midright")
        if self._with_keys:
            canvas.keys([*MOVING_KEYS, ("Esc", "quit")], 12, 702)
        else:
            canvas.text(self.footage.name, 12, 702, 12, FAINT, room=600)
