import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alvinn
from alvinn import InputError
from sim.centreline import read_centreline
from sim.circuit import load_track
from sim.defaults import TRACKS

TURN = np.linspace(0, 2 * np.pi, 120, endpoint=False)
OVAL = 150 * np.cos(TURN) + 80j * np.sin(TURN)  # anticlockwise on a map
OVAL_M, TIGHTEST_M = 739.4, 80**2 / 150


def written(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def as_csv(points, row="{x:.3f},{y:.3f}", header=""):
    return written("t.csv", header + "".join(row.format(x=p.real, y=p.imag) + "\n" for p in points))


def degrees(points, latitude=52.0):
    north = latitude + np.degrees(points.imag / 6_371_000)
    return np.column_stack([7 + np.degrees(points.real / 6_371_000 / np.cos(np.radians(north))), north]).tolist()


def gpx(points):
    marks = "".join(f'<trkpt lat="{lat}" lon="{lon}"><ele>9</ele></trkpt>' for lon, lat in degrees(points))
    return written("t.gpx", f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{marks}</trkseg></trk></gpx>')


def geojson(points):
    line = degrees(np.append(points, points[0]))
    shapes = [("Point", line[0]), ("LineString", line[:41]), ("LineString", line[40:][::-1])]
    features = [{"type": "Feature", "geometry": {"type": kind, "coordinates": at}} for kind, at in shapes]
    return written("t.geojson", json.dumps({"type": "FeatureCollection", "features": features}))


@pytest.mark.parametrize(
    "save",
    [
        as_csv,
        lambda points: as_csv(points, "{x},{y},5,5", "# x_m,y_m,w_tr_right_m,w_tr_left_m\n"),
        lambda points: as_csv(points, "{y};{x}", "\ufeffMy track\nY;X\n"),
        lambda points: as_csv([complex(*each) for each in degrees(points)], "{y},{x}", "lat,lon\n"),
        lambda points: gpx(np.tile(points, 3)),
        geojson,
    ],
)
def test_every_format_gives_the_same_lap(save):
    track = load_track(save(OVAL))
    assert track.closed and track.length == pytest.approx(OVAL_M, rel=0.005)
    assert 1 / np.abs(track.curvature).max() == pytest.approx(TIGHTEST_M, rel=0.1)
    assert save is geojson or (track.curvature < 0).all()  # it is not mirrored; pieces of a line have no one direction


@given(st.lists(st.complex_numbers(max_magnitude=1e6, allow_nan=False), min_size=2, max_size=20))
def test_points_are_read_as_they_were_written(points):
    assert read_centreline(Path(as_csv(points, "{x!r},{y!r}"))).points.tolist() == points


@pytest.mark.parametrize(("corners", "metres"), [([0, 200, 200 + 100j, 100j, 0], 600), ([0, 200, 200 + 100j], 300)])
def test_a_few_corners_are_joined_by_straights_and_closed_only_if_they_meet(corners, metres):
    track = load_track(as_csv(corners))
    assert track.closed == (corners[-1] == 0) and track.length == pytest.approx(metres, rel=0.08)


def test_noisy_and_uneven_points_make_a_track_that_can_be_driven():
    rng = np.random.default_rng(1)
    turn = np.sort(rng.uniform(0, 2 * np.pi, 200))
    path = gpx(150 * np.cos(turn) + 80j * np.sin(turn) + rng.normal(0, 1.5, (200, 2)) @ [1, 1j])
    assert load_track(path).length == pytest.approx(OVAL_M, rel=0.03)
    assert alvinn.evaluate("expert", "circuit", track=path, laps=1).interventions == 0


@pytest.mark.parametrize("track", TRACKS)
def test_the_expert_laps_each_built_in_track_even_if_it_is_open_or_crosses_itself(track):
    report = alvinn.evaluate("expert", "circuit", car="racer", track=track, laps=2)
    assert (report.laps, report.interventions) == (2, 0)
    assert report.km == pytest.approx(2 * load_track(track).length / 1000, rel=0.03)


def test_with_widths_an_intervention_is_leaving_the_edges():
    def furthest(row):
        return alvinn.evaluate("straight", "circuit", 0.5, track=as_csv(OVAL, row)).max_offset_m

    assert (furthest("{x},{y}"), furthest("{x},{y},6,6")) == pytest.approx((1, 6), abs=0.3)


def test_a_bend_too_tight_for_the_car_is_named(refused):
    said = refused("evaluate", "--driver", "expert", "--track", "paperclip")
    assert "too tight for the van" in said and "m along it" in said


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.csv", "", "0 points"),
        ("t.csv", "0,0\n50,0\n9,oops\n", "line 3"),
        ("t.csv", "0,0\n50,0\nnan,4\n", "point 3"),
        ("t.csv", "7.001,52.001\n7.002,52.003\n7.004,52.001\n", "lat,lon"),
        ("t.csv", "0,0\n9000,0\n", "limit is 7 km"),
        ("t.csv", "0,0,30,30\n500,0,5,5\n", "wide at point 1"),
        ("t.csv", "1,2\n" * 100_001, "too many points"),
        ("t.gpx", "<gpx><trkpt lat='1'/></gpx>", "'lon' is missing"),
        ("t.geojson", "{", "damaged"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_track_is_refused_with_its_cause(name, text, words):
    with pytest.raises(InputError, match=words):
        load_track(written(name, text))
