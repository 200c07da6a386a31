from dataclasses import replace

import numpy as np
import pytest
from conftest import cv2

import alvinn
from alvinn.data.source import Source
from alvinn.model.retina import Retina
from alvinn.model.roi import RegionOfInterest

onnxruntime = pytest.importorskip("onnxruntime")
to_onnx = pytest.importorskip("alvinn.deploy.onnx_export").to_onnx


@pytest.mark.parametrize("changes", [None, {"outputs": 1}, {"hidden": (6, 5), "reconstruction": False}])
def test_onnxruntime_gives_the_pilots_answers(pilots, lessons, run, changes):
    pilot = alvinn.train(lessons["dirt"], epochs=2, **changes) if changes else pilots["dirt"]
    pilot.save("m.npz")
    run("export", "m.npz", "-o", "m.onnx")
    frames = alvinn.record("dirt,path", seconds=60, conditions="hard").frames[::10]
    steering, *confidence = onnxruntime.InferenceSession("m.onnx").run(None, {"frame": frames})
    decisions = [pilot.steer(frame) for frame in frames]
    assert steering == pytest.approx([each.steering for each in decisions], abs=1e-3)
    assert len(confidence) == (not changes)
    for values in confidence:
        assert values == pytest.approx([each.confidence for each in decisions], abs=1e-3)


@pytest.mark.parametrize(
    "roi", [RegionOfInterest(), RegionOfInterest(0.13, 0.9), RegionOfInterest(0.05, 1, lines=True)]
)
def test_opencv_gives_the_pilots_answers(pilots, lessons, run, roi):
    (pilot := replace(pilots["dirt"], roi=roi, code=replace(pilots["dirt"].code, span=(-0.2, 0.4)))).save("m.npz")
    run("export", "m.npz", "-o", "m.onnx")
    net = cv2.dnn.readNetFromONNX("m.onnx")
    for frame in (lessons["dirt"].frames[200], lessons["two-lane"].frames[200]):
        net.setInput(frame[None].astype(np.float32))
        answers = [float(each.ravel()[0]) for each in net.forward(["steering", "confidence"])]
        assert answers == pytest.approx(pilot.steer(frame)[:2], abs=1e-3)


def test_a_change_to_the_retina_reaches_onnx_by_itself_or_is_refused(pilots, monkeypatch):
    usual, frames = Retina.inputs, pilots["dirt"].history.frames[:5]
    monkeypatch.setattr(Retina, "inputs", lambda self, log_images: np.tanh(3 * usual(self, log_images)))
    session = onnxruntime.InferenceSession(to_onnx(pilots["dirt"], False).SerializeToString())
    assert session.run(["steering"], {"frame": frames})[0] == pytest.approx(
        pilots["dirt"].read(frames).steering, abs=1e-3
    )
    monkeypatch.setattr(Retina, "inputs", lambda self, log_images: np.sin(usual(self, log_images)))
    with pytest.raises(alvinn.InputError, match="sin cannot be traced"):
        to_onnx(pilots["dirt"], False)


def test_every_node_has_a_name_of_its_own(pilots):
    names = [node.name for node in to_onnx(pilots["dirt"], False).graph.node]
    assert all(names) and len(set(names)) == len(names)


@pytest.mark.parametrize(("rotation", "zoom"), [(90, 3), (180, 1), (270, 1)])
def test_the_cameras_own_images_are_turned_upright(pilots, lessons, run, rotation, zoom):
    frames = lessons["dirt"].frames[::100]
    images = np.rot90(frames.repeat(zoom, axis=1).repeat(zoom, axis=2), rotation // 90, (1, 2)).copy()
    (pilot := replace(pilots["dirt"], source=Source(*images.shape[1:3], rotation=rotation))).save("m.npz")
    session = onnxruntime.InferenceSession(run("export", "m.npz", "--json").json["image_file"])
    wanted = pilots["dirt"].read(frames).steering
    assert pilot.read(images).steering == pytest.approx(wanted, abs=0.06)
    assert session.run(["steering"], {"image": images})[0] == pytest.approx(wanted, abs=0.06)
