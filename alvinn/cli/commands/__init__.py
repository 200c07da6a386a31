"""Each module holds one command: its options, and its calls to the library. No module here imports another.

A module is named after its command, except that `start` holds both `demo` and the cockpit (`alvinn` with no command). A
command imports the library only when it runs, so that `--help` need not wait for NumPy.
"""
