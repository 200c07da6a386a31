"""The simulated world: roads, cars, cameras and the driving loop. This package knows nothing of learning.

Roads: `road` reads road types, `track` generates tracks, and `circuits` builds tracks from files. `rooms` and
`room_track` generate the small car and its room. `roadmap` converts between world and road positions.

Cars: `car` moves a car, `servo` delays its steering, `wheel` turns key presses into steering, and `camera` converts
between pixels and the ground.

Driving: `scene` holds what does not move, including the weather from `conditions`, and `world` adds the cars. `loop` is
the driving loop, `drivers` has the scripted drivers, `measures` and `laps` score a drive, and `gym` wraps the loop for
Gymnasium.

Pictures: `render` draws the camera's frames, `window` draws what a person sees, and `thumbnail` draws for notebooks.

Shared utilities: `arrays`, `defaults`, `errors`, `text` and `toml_file`.
"""
