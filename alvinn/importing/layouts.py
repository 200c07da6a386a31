"""What is known about other tools' logs, beyond what their columns say. To support a new layout, add it to `KNOWN`."""

from typing import NamedTuple

from alvinn.data.source import WHOLE, Crop

CENTRE = "cent(er|re)|front|mid|main|forward"  # matches the name of the camera that looks ahead


class Layout(NamedTuple):
    name: str
    # These fields say how to recognise the layout. The first three hold regular expressions.
    # `header` lists the column names that the log must have, in lower case without punctuation, separated by spaces.
    # A name that starts with ! must be absent.
    header: str = ""
    row: str = ""  # matches part of a row
    line: str = ""  # matches each line, or each picture's name, with a named group for each column
    file: str = ""  # the log's file name
    columns: tuple[str, ...] = ()  # the names to use if the log has no header
    # These fields say how to read a log that has the layout.
    roles: str = ""  # which column is which, written as for --columns, if the names do not say
    usual_rate_hz: float = 15
    crop: Crop = WHOLE
    sign: int = 0  # the sign of steering to the right, or 0 if unknown
    full_lock: float | None = None  # in the log's own units, if the format fixes it
    speed_m_s: float = 1.0  # what a logged speed of 1 is in m/s
    clicked: bool = False  # the pictures are separate stills, and the steering is the x of a clicked pixel


PLAIN = Layout("plain CSV")
NAMED = Layout("folder of named pictures")
CLASSES = Layout("folder of pictures for each direction", roles="camera=", sign=1, full_lock=1)
TUB_V1 = Layout("Donkey Car tub v1", usual_rate_hz=20, sign=1)
TUB_V2 = TUB_V1._replace(name="Donkey Car tub v2")

KNOWN = (
    Layout(
        "Udacity simulator log",
        header="cent(er|re).* left.* right.* throttle brake|break|reverse speed",
        row=r"center_\d{4}_\d\d_.*left_\d{4}_",
        file="driving_log.csv",
        columns=("center", "left", "right", "steering", "throttle", "brake", "speed"),
        crop=(0.38, 0.85, 0.0, 1.0),
        sign=1,
        speed_m_s=0.44704,
    ),
    Layout("Udacity real-car log", header="frameid filename angle torque", usual_rate_hz=20, sign=-1),
    Layout("Udacity rover log", header="path steerangle xposition yposition", sign=-1, full_lock=15),
    Layout("log of AirSim", header="steering gear imagefile|imagename", sign=1),
    Layout("log of ROS Twist messages", header=".*angularz !.*(steer|lenk).* !angle", sign=-1),
    Layout("log of ROS Ackermann messages", header=".*drivesteeringangle", sign=-1),
    Layout("DeepPicar log", header="tsmicro frame wheel", usual_rate_hz=20, sign=1),
    Layout(
        "dashcam data.txt",
        line=r"(?P<image>\S+\.\w{3,4})\s+(?P<steering>[-+\d.,e]+?)(?:,\s*(?P<time>\d{4}-.*))?",
        file="data.txt",
        usual_rate_hz=20,
        crop=(0.4, 1.0, 0.0, 1.0),
        sign=1,
        full_lock=90,
    ),
    Layout(
        "folder of clicked points",  # written by JetRacer and JetBot
        line=r"(?P<image>(?:xy_)?(?P<steering>\d+)_\d+_(?P<segment>[0-9a-f]{8}-[0-9a-f-]{27})\.\w+)",
        sign=1,
        clicked=True,
    ),
)
