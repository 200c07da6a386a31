"""The cockpit: the window in which a person drives, teaches a network and watches it learn.

    app, loop, real_time             what each key does, the window's loop, and keeping the simulation in real time
    session, setting_out             the state of one drive, and how a drive is started
    handover, race, garage           who has the wheel, lap times and ghosts, and the networks and saved choices
    controls, gamepad                input from the keys, the mouse, gamepads and wheels
    dashboard, panels, lap_board     the driving screen
    screens, sketch                  the help, garage and track-drawing screens
    playground, playground_screen    learning one lesson again with other settings; network_view draws the network
    player, playback, review         the screens that show a recording
    video, filming                   writing a screen to a video, with no display
    canvas, notice                   drawing primitives, and short messages

A "picture" is one redraw of the window (60 a second). A "tick" is one step of the simulation (15 a second).
"""

import sim.window  # noqa: F401  (sim.window sets pygame's environment, so it must be imported before pygame)
