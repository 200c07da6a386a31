import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alvinn import InputError
from sim.road import load_road, load_roads, parse_road
from sim.scene import Scene
from sim.world import World

HIGHWAY = load_road("highway").toml


def test_a_copy_saved_by_notepad_is_the_same_road():
    Path("mine.toml").write_bytes(b"\xef\xbb\xbf" + HIGHWAY.replace("\n", "\r\n").encode())
    assert load_roads("mine.toml")[0] == parse_road("mine", HIGHWAY)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("left_m", "lft_m", "unknown key lft_m"),
        ("min_radius_m = 150", "", "min_radius_m is missing"),
        ("150", "nan", "min_radius_m must be a number from 25 to 500"),
        ("150", "1e9", "min_radius_m must be a number from 25 to 500"),
        ("[88, 88, 92]", '"grey"', r"stripes\[1\].colour must be"),
        ("gap_m = 9", "", "dash_m and gap_m go together"),
        ("right_m = 4.4", "right_m = 4,4", "line 5"),
    ],
)
def test_a_mistake_is_named_with_its_file(old, new, named):
    Path("mine.toml").write_text(HIGHWAY.replace(old, new))
    with pytest.raises(InputError, match=f"mine.toml: .*{named}"):
        load_road("mine.toml")


VALUES = ["0", "-1", "12", "-12", "0.02", "1", "500", "25", "inf", "true", '"x"', "[]", "[[1]]", "{}", "2020-01-01"]


@settings(max_examples=80)
@given(st.sampled_from([line for line in HIGHWAY.splitlines() if " = " in line]), st.sampled_from(VALUES))
def test_any_changed_value_is_refused_or_can_be_driven(line, value):
    try:
        road = parse_road("changed", HIGHWAY.replace(line, f"{line.split(' = ')[0]} = {value}", 1))
    except InputError as error:
        assert str(error).startswith("changed: ")
    else:
        assert World(Scene([road], conditions="worn,scenery")).frames.std() > 0


@given(st.integers(0, len(HIGHWAY)), st.binary(max_size=4), st.booleans())
def test_cut_or_garbled_text_is_refused_or_read(at, junk, cut):
    data = HIGHWAY.encode()
    Path("mine.toml").write_bytes(data[:at] + junk + (b"" if cut else data[at + len(junk) :]))
    with contextlib.suppress(InputError):
        assert 25 <= load_road("mine.toml").min_radius_m <= 500
