"""Training: from recordings to a network that drives.

    settings.py       every choice about training, with its default
    lesson.py         turns recordings into the labelled frames that one network learns from
    context.py        the camera, the car and the road of a lesson
    holdout.py        chooses the frames that are kept for testing
    preprocessing.py  chooses the region of interest (ROI) and the retina
    examples.py       turns labelled frames into inputs x and targets y
    descent.py        takes a step of gradient descent on a batch
    trainer.py        joins a network, its examples and its descent
    fine_tuning.py    trains an existing model further
    own_gradient.py   trains with a student's backpropagation
    metrics.py        summarises steering errors

`labels` works out what each frame teaches, and `augmentation` varies the pictures. There are two training loops:
`offline` learns from whole recordings, and `live` learns during a drive.
"""
