import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alvinn
from alvinn import InputError
from sim.circuits.building import load_track
from sim.circuits.files import read_centreline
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


def gpx(*parts, between="</trkseg></trk><trk><trkseg>"):
    marks = between.join(
        "".join(f'<trkpt lat="{lat}" lon="{lon}"><ele>9</ele></trkpt>' for lon, lat in degrees(part)) for part in parts
    )
    return written("t.gpx", f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{marks}</trkseg></trk></gpx>')


def kml(points):
    ring = " ".join(f"{lon},{lat},0" for lon, lat in degrees(np.append(points, points[0])))
    outline = f"<outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing></outerBoundaryIs>"
    return written("t.kml", f'<kml xmlns="k"><Placemark><Polygon>{outline}</Polygon></Placemark></kml>')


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
        kml,
        lambda points: as_csv(points, "kerb 7,{x},{y}", "name,x,y\n"),
        lambda points: as_csv(points, "{x},{y},0.3,27", "PosX,PosY,PosZ,Speed\n"),
        lambda points: as_csv(points / 0.3048, "{x},{y},33", "x (ft),y (ft),trackWidth\n"),
        lambda points: as_csv(points / 0.3048, "{x} {y}", "x y\nft ft\n"),
        lambda points: as_csv(
            [complex(*p) for p in degrees(points)], "{y},{x},7,9", "Latitude,Longitude,Mag X,Mag Y\n"
        ),
        lambda points: np.save("t.npy", np.column_stack([points.real, points.imag])) or "t.npy",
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
        ("t.gpx", "<gpx><trk><trkseg><trkpt lat='1'/></trkseg></trk></gpx>", "'lon' is missing"),
        ("t.geojson", "{", "damaged"),
        ("t.csv", "x,y\n730,0,400,0\n100,5,200,5\n", "decimal commas"),
        ("t.csv", "a,b,c,d\n0,0,5,5\n500,0,5,5\n", "header names neither"),
        ("t.csv", "x (px),y (px)\n0,0\n500,0\n", "header names neither"),
        ("t.csv", "x,y,x\n0,0,1\n500,0,2\n", "could be 'x' or 'x'"),
        ("t.csv", "x,y,half_width\n0,0,5\n500,0,5\n", "not clear what 'half_width'"),
        ("t.csv", "PosX,PosY,PosZ\n0,1,0\n300,2,300\n", "y may be the height"),
        ("t.csv", "0,0\n6,0\n6,3\n0,3\n", "--track-scale 20"),
        ("t.csv", "0,0,.4,.4\n500,0,.4,.4\n", "--track-scale 20"),
        ("t.kmz", "PK", "save it as CSV"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_track_is_refused_with_its_cause(name, text, words):
    with pytest.raises(InputError, match=words):
        load_track(written(name, text))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("laps", [1, 1.3, 6])
def test_a_gps_session_that_begins_and_ends_in_the_paddock_gives_one_lap(laps, seed):
    rng, turn = np.random.default_rng(seed), np.arange(0, 2 * np.pi * laps, 0.05)
    driven = 150 * np.cos(turn) + 80j * np.sin(turn)
    points = np.concatenate(
        [np.full(40, 200), np.linspace(200, 150, 15), driven, driven[-1] * np.linspace(1, 4 / 3, 15)]
    )
    track = load_track(gpx(points + rng.normal(0, 1.2, (len(points), 2)) @ [1, 1j]))
    assert track.closed and track.length == pytest.approx(OVAL_M, rel=0.04) and track.notes
    assert track.sense == "anticlockwise" and 1 / np.abs(track.curvature).max() > 15


@pytest.mark.parametrize("between", ["</trkseg></trk><trk><trkseg>", "</trkseg><trkseg>", ""])
def test_no_road_is_invented_across_a_gap(between):
    short, long = np.linspace(0, 300, 31), np.linspace(400 + 200j, 1400 + 200j, 101)
    track = load_track(gpx(short, long, between=between))
    assert not track.closed and track.length == pytest.approx(1000, abs=3) and "300 m of others" in track.notes[0]


def test_a_wild_fix_and_segments_that_meet_do_not_break_a_lap():
    wild = np.insert(OVAL, 50, 3000 + 9000j)
    for parts in ([wild], [OVAL[:30], OVAL[30:]]):
        track = load_track(gpx(*parts, between="</trkseg><trkseg>"))
        assert track.closed and track.length == pytest.approx(OVAL_M, rel=0.005)


def test_a_line_out_and_back_is_one_way_of_an_open_road():
    track = load_track(as_csv([0, 500, 0]))
    assert not track.closed and track.length == pytest.approx(500, abs=3) and "turns back" in track.notes[0]


@pytest.mark.parametrize(("name", "aside"), [("", 25j), ("Pit Lane", 4j)])
def test_a_lap_does_not_go_through_the_pits(name, aside):
    main, rest = OVAL[15:46], np.append(OVAL[45:], OVAL[:16])
    pits = main + aside * np.sin(np.linspace(0, np.pi, len(main))).clip(0, 0.3) / 0.3
    features = [
        {
            "type": "Feature",
            "properties": {"name": called},
            "geometry": {"type": "LineString", "coordinates": degrees(line)},
        }
        for called, line in ((name, pits), ("", main), ("", rest))
    ]
    track = load_track(written("t.geojson", json.dumps({"features": features})))
    assert track.closed and np.ptp(track.position.imag) == pytest.approx(160, abs=0.5)


def test_a_track_is_reversed_and_scaled_with_its_widths(run, refused):
    path = as_csv(OVAL / 10, "{x},{y},0.3,0.7")
    assert "--track-scale" in refused("evaluate", "--driver", "expert", "--track", path)
    forward, back = load_track(path, 10), load_track(path, 10, reverse=True)
    assert (forward.sense, back.sense) == ("anticlockwise", "clockwise") and np.allclose(back.half_width, 5)
    assert back.length == pytest.approx(forward.length, abs=1) and abs(back.position[0] - forward.position[0]) < 0.5
    options = ("--driver", "expert", "--track", path, "--track-scale", 10, "--reverse")
    assert ", clockwise" in run("evaluate", *options, "--km", 0.1).out
    assert run("drive", *options, "--headless", "--seconds", 2, "--json").json["steering_mean"] > 0.1
    assert "need --track" in refused("evaluate", "--driver", "expert", "--road", "dirt", "--reverse")


def test_a_deepracer_array_is_enlarged_to_full_size():
    lines = (OVAL / 18 * (1 + side * 0.38 * 18 / np.abs(OVAL)) for side in (0, -1, 1))
    np.save("t.npy", np.column_stack([part for line in lines for part in (line.real, line.imag)]))
    track = load_track("t.npy")
    assert (track.length, 2 * track.half_width.mean()) == pytest.approx((OVAL_M, 0.76 * 18), rel=0.01)


def test_a_road_keeps_its_own_width_unless_the_file_gives_one(saved, run):
    own = run("evaluate", "dirt.npz", "--track", "meadow", "--km", 0.5, "--json")
    assert own.json["handback_share"] == 0 and "wide" not in own.err
    assert "10.0 m wide" in run("evaluate", "dirt.npz", "--track", as_csv(OVAL, "{x},{y},5,5"), "--km", 0.1).out
    powered = as_csv([complex(*p) for p in degrees(OVAL)], "{y},{x},20", "lat,lon,Power (W)\n")
    assert load_track(powered).half_width is None


@pytest.mark.parametrize("header", ["x,y\nyards,yards", "x,y (yd)"])
def test_a_unit_in_words_or_on_y_alone_holds_for_both(header):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    np.savetxt(
        "t.csv", 100 * np.column_stack([np.cos(angles), np.sin(angles)]), delimiter=",", header=header, comments=""
    )
    assert load_track("t.csv").length == pytest.approx(2 * np.pi * 91.44, rel=0.01)
    Path("t.csv").write_text(Path("t.csv").read_text().replace(header, "x,y\ncubits,cubits"))
    with pytest.raises(InputError, match="'cubits' is not a known unit"):
        load_track("t.csv")


def test_the_lap_that_is_taken_from_a_session_is_not_the_one_through_the_pits():
    angles = np.linspace(0, 10 * np.pi, 2000)
    radius = 200 + 25 * np.exp(-(((angles - np.pi) / 0.3) ** 4))
    track = load_track(np.column_stack([radius * np.cos(angles), radius * np.sin(angles)]))
    assert track.closed and np.ptp(np.abs(track.position - track.position.mean())) < 2
