"""Live learning, which trains a network while the teacher drives.

learner.py     updates the weights between the pictures that the window draws
labelling.py   labels frames as they arrive
usual_line.py  estimates the teacher's usual line from the driving so far
buffer.py      stores the labelled frames
"""
