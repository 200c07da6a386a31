"""Measures how well a network drives.

In the simulator, `closed_loop` runs test drives and `trace` writes them out frame by frame. `ranking` compares many
models, `racing` keeps lap times, and `readiness` tests a network while it is still learning.

On a recording, `replay` drives virtual cars, `diagnosis` compares the network's steering with the teacher's, and
`scoring` runs both.

After training, `verdict` says whether the network drives, and `causes` says why it does not. `jobs` spreads work over
the processor's cores.
"""
