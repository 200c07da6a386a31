"""One file for each command: its options, and the calls that it makes. None imports another.

A command imports the library only when it runs, so that `--help` need not wait for NumPy.
"""
