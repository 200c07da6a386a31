"""Names and defaults that the command line shows. Importing this module loads no heavy library."""

ROADS = ("dirt", "path", "two-lane", "highway", "snow")
CIRCUIT = "circuit"  # an extra road type, which a track file uses unless another type is chosen
# A room with a taped track, and the small car that drives in it. Each seed gives a different room and car.
TAPE, RC = "tape", "rc"
CARS = ("van", "racer", RC)
# The simulator enlarges a small car and its room by this much, so that one set of constants serves every car. Files,
# options and reports are in true metres.
ENLARGED = 10
TRACKS = ("meadow", "paperclip", "knot", "hill-climb")
CONDITIONS = ("shadows", "dusk", "night", "fog", "rain", "worn", "scenery", "bumps")
CLEAR = "clear"
HARD = "hard"
SPEED = 12.0  # m/s
SPEED_RANGE = (1.0, 40.0)
MAX_DELAY_S = 1.0
LESSON_S = 120.0
TEST_KM = 10.0
MAX_SEED = 2**63 - 1
