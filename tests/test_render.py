import numpy as np
import pytest

from sim.camera import Camera
from sim.conditions import strengths
from sim.defaults import CONDITIONS, ROADS
from sim.drivers import Expert
from sim.loop import Drive
from sim.render import Renderer
from sim.render.paint import HALF_WIDTH_M, paint_road
from sim.render.weather import Drops
from sim.road import load_road
from sim.scene import Scene
from sim.track import straight_track
from sim.world import World

GROUND = Camera().to_ground(*Camera().pixels()).reshape(30, 32)


def film(road="two-lane", conditions="clear", ticks=60, seed=0, track=None):
    drive = Drive(world := World(Scene(road, seed, conditions=conditions, track=track)), Expert())
    return np.array([(world.frames[0], drive.tick())[0] for _ in range(ticks)], float)


def test_the_same_seed_gives_the_same_frames_and_another_gives_others():
    track = straight_track()
    first, again, other = (film("dirt", seed=seed, ticks=3, track=track) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.abs(first - other).mean() > 4


def test_the_yellow_line_is_where_geometry_puts_it_and_does_not_flicker():
    frames = film(track=straight_track())
    yellow = np.minimum(frames[..., 0], frames[..., 1]) - frames[..., 2]
    for row in (8, 14, 22):
        column = Camera().to_pixel(np.array(GROUND[row, 0].real - 1.7j))[1]
        near = slice(round(column) - 2, round(column) + 3)
        assert yellow[:, row, near].mean(axis=0).argmax() == pytest.approx(2, abs=1)
        line = yellow[:, row, near].sum(axis=1)
        assert line.std() < 0.2 * line.mean()


def test_road_types_differ_in_shape_not_only_in_colour():
    grey = [film(road, ticks=20, track=straight_track()).mean(axis=(0, 3))[5:].ravel() for road in ROADS]
    assert np.abs(np.corrcoef(grey) - np.eye(len(ROADS))).max() < 0.95  # a recoloured copy would give 1


def test_a_large_picture_shows_the_same_world():
    world = World(Scene("dirt", 4))
    large = Renderer(world.scene, Camera(240, 256)).draw(world.pose)[0].reshape(30, 8, 32, 8, 3).mean(axis=(1, 3))
    assert np.abs(large - world.frames[0])[4:].mean() < 4


def test_shadows_darken_about_a_fifth_of_the_road_by_over_a_third():
    ratio = (film(conditions="shadows", ticks=250) / film(ticks=250)).mean(axis=3)[:, 20:, 14:22]
    assert 0.12 < np.mean(ratio < 0.78) < 0.28
    assert np.quantile(ratio, 0.05) < 0.65


def test_dusk_has_a_third_of_the_light_and_three_times_the_noise():
    def standing(conditions):
        world = World(Scene("snow", conditions=conditions))
        world.cars.speed[:] = 0
        return np.array([(world.step(np.zeros(1)), world.frames[0])[1] for _ in range(30)], float)

    clear, dusk = standing("clear"), standing("dusk")
    assert dusk.mean() / clear.mean() == pytest.approx(1 / 3, abs=0.02)
    assert dusk.std(axis=0).mean() / clear.std(axis=0).mean() == pytest.approx(3, abs=0.2)


def test_headlights_fade_by_30_m():
    night = film("snow", "night", 5).mean(axis=(0, 3))[:, 16]
    assert night[GROUND[:, 16].real > 30].max() < 20 < 120 < night[GROUND[:, 16].real < 6].min()


def test_fog_halves_the_contrast_by_25_m():
    row = np.abs(GROUND[:, 16].real - 25).argmin()
    clear, fog = (film("path", c, track=straight_track()).mean(axis=0)[row, 10:22, 1] for c in ("clear", "fog"))
    assert np.ptp(fog) / np.ptp(clear) == pytest.approx(2 ** (-GROUND[row, 16].real / 25), abs=0.04)


def test_drops_cover_a_tenth_of_the_lens():
    assert all(0.085 < cover.sum() / 960 < 0.12 for _, _, cover in Drops(Camera(), (0,)).layouts)


def test_a_third_of_worn_paint_is_gone():
    column = round((1.85 + HALF_WIDTH_M) / (2 * HALF_WIDTH_M) * 512 - 0.5)
    new, worn = (paint_road(load_road("highway"), (0,), 512, w)[:, column, 0] > 190 for w in (False, True))
    assert worn.sum() / new.sum() == pytest.approx(2 / 3, abs=0.06)


def test_scenery_stands_above_the_horizon():
    change = np.abs(film("highway", "scenery") - film("highway")).max(axis=3)
    assert np.mean(change[:, :2] > 30) > 0.03
    assert not change[:, 20:, 12:20].any()


def test_bumps_move_the_horizon_and_push_the_car():
    top = [film("path", c, 100, track=straight_track())[:, 2, :, 2].mean(axis=1).std() for c in ("clear", "bumps")]
    assert top[1] > 10 * top[0]
    world = World(Scene("path", conditions="bumps", track=straight_track()))
    assert max(abs((world.step(np.zeros(1)), world.offset[0])[1]) for _ in range(150)) > 0.1


@pytest.mark.parametrize("samples", [4000, 6400])
def test_hard_has_a_fifth_or_more_of_each_condition_and_hardly_any_clear(samples):
    table = strengths(frozenset({"hard"}), samples, np.random.default_rng(samples))
    assert table.shape[1] == len(CONDITIONS)
    assert (table > 0.9).mean(axis=0).min() >= 0.2
    assert np.mean(table.max(axis=1) < 0.5) <= 0.1
