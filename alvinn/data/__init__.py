"""Recordings of a drive, in memory and on disk, and what is known of the camera and the car that made them.

    recording   `Recording`, which holds the frames and their steering in memory
    columns     what is recorded for each frame
    details     the larger JPEG that may be kept beside each frame
    source      how a camera's image is rotated, cropped and shrunk to a frame
    geometry    where the ground lies in a frame, and how steering turns the car
    recorder    records a drive as it happens
    store       reads and writes the `.drive` file
    marking     selects frames by time or by a rule
    together    checks and reconciles recordings that train one network
    summary     describes a recording, and says what it lacks
    export      writes a recording as a folder of images or as a Donkey Car tub
    files       writes any output file safely
    inputs      keeps a command from replacing a file that it has read

Other tools' logs are read by `alvinn.importing`.
"""
