"""Tools for students and their teachers.

`gradcheck` checks backpropagation against numeric gradients. `explain` writes a page about the inside of a network, and
`walkthrough` is the part of that page that follows one frame forward and back. `coach` gives advice on a person's
driving, `demo` trains the demo's networks, and `experiments` reproduces the results of the papers and the course.
"""
