import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import fields

import cv2
import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score

from umg.data.simulator.artefacts import lay_over
from umg.data.simulator.fingers import grow_finger
from umg.data.simulator.impressions import press
from umg.data.simulator.materials import MATERIALS, Material
from umg.data.simulator.noise import generator_for
from umg.data.simulator.reader import SimulatedReader
from umg.data.simulator.sensors import SENSORS
from umg.data.simulator.sources import Shot, SimulatedFinger
from umg.errors import UmgError
from umg.prints.foreground import find_foreground
from umg.prints.minutiae import mindtct_extractor
from umg.prints.reading import UnreadableImageError, read_image

TINY = {
    "subjects": 6,
    "fingers": 1,
    "impressions": 2,
    "spoofs_per_material": 4,
    "materials": ["gelatin", "play_doh", "silicone"],
}


def tiny(cache_dir, **changes):
    return SimulatedReader(cache_dir=cache_dir, **TINY | changes)


def on_sensor(reader, sensor="optical"):
    return [sample for sample in reader.index().samples if sample.sensor == sensor]


def rendered(reader, sensor="optical"):
    reader.materialise(sensor)
    return on_sensor(reader, sensor)


def render(finger, sensor, *shots):
    return list(SimulatedFinger(0, sensor, finger, finger, finger, 500).render(shots))


def spoof_shot(name):
    return Shot(1, name, MATERIALS[name])


def tone(levels):
    return levels.mean(), levels.std(), *np.percentile(levels, [5, 95])


def tone_and_area(image):
    foreground = find_foreground(image)
    return *tone(image[foreground]), foreground.sum()


def test_index_lists_every_sensor_without_rendering(tmp_path):
    reader = SimulatedReader(cache_dir=tmp_path / "cache")
    samples = reader.index().samples
    assert Counter(sample.sensor for sample in samples) == dict.fromkeys(SENSORS, 680)
    assert len({sample.path for sample in samples}) == len(set(reader.contents(samples))) == 2040
    assert (reader.default_sensor(), reader.origin) == ("optical", "simulated")
    assert not (tmp_path / "cache").exists()


def test_official_split_is_by_subject_and_hides_a_third_of_the_materials(tmp_path):
    samples = SimulatedReader(cache_dir=tmp_path).index().samples
    sides = Counter(split for _, split in {(sample.subject, sample.split) for sample in samples})
    assert sides == {"train": 24, "test": 16}
    for split, count in (("train", 8), ("test", 12)):
        assert len({s.material for s in samples if s.split == split and s.material}) == count


def test_knowing_the_finger_says_nothing_of_the_class(tmp_path):
    spoofs = [s for s in on_sensor(SimulatedReader(cache_dir=tmp_path)) if s.label == "spoof"]
    assert set(Counter(sample.subject for sample in spoofs).values()) <= {8, 9, 10}
    assert Counter(sample.split for sample in spoofs) == {"train": 24 * 9, "test": 16 * 9}
    assert set(Counter(sample.finger for sample in spoofs).values()) == {4, 5}
    for material in MATERIALS:
        assert len({s.subject for s in spoofs if s.material == material}) >= 16


@pytest.mark.parametrize("materials", [TINY["materials"], ["wood_glue", "silicone"]])
def test_tiny_sets_have_both_classes_in_both_splits(tmp_path, materials):
    samples = on_sensor(tiny(tmp_path, materials=materials))
    train, test = ({s.material for s in samples if s.split == side} for side in ("train", "test"))
    assert test == {"", *materials}
    assert "" in train and len(test - train) == 1


def test_files_say_simulated_and_have_one_size(tmp_path):
    samples = rendered(tiny(tmp_path))
    for sample in samples:
        with Image.open(sample.path) as image:
            assert "simulated" in sample.path.name and "simulated" in image.text["Description"]
            assert image.size == (256, 320)
    assert len({sample.path.stat().st_size for sample in samples}) == 1
    assert not on_sensor(tiny(tmp_path), "thermal")[0].path.exists()


def test_an_image_depends_on_neither_the_cache_nor_the_other_materials(tmp_path):
    def images(reader):
        samples = rendered(reader)
        return dict(
            zip(reader.contents(samples), (s.path.read_bytes() for s in samples), strict=True)
        )

    few = images(tiny(tmp_path / "a"))
    more = images(
        tiny(
            tmp_path / "b",
            materials=["wood_glue", *TINY["materials"]],
            mixtures=[("silicone", "gelatin")],
        )
    )
    assert len(more) == len(few) + 8
    assert few.items() <= more.items()
    reseeded = images(tiny(tmp_path / "a", seed=1))
    assert few.keys().isdisjoint(reseeded) and set(few.values()).isdisjoint(reseeded.values())


def test_a_mixture_is_an_even_blend_that_only_the_test_split_holds(tmp_path):
    samples = on_sensor(tiny(tmp_path, mixtures=[["silicone", "wood_glue"]]))
    assert [s.split for s in samples if s.material == "silicone_and_wood_glue"] == ["test"] * 4
    assert Material(grain=1, haze=0.5).blend(Material(haze=1)) == Material(grain=0.5, haze=0.75)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"materials": ["jelly"]}, "'jelly'.*2d_printed_paper.*wood_glue"),
        ({"materials": []}, "at least 1"),
        ({"mixtures": [("silicone", "jelly")]}, "'jelly'"),
        ({"mixtures": [("silicone", "silicone")]}, "two different"),
        ({"mixtures": [("silicone", "gelatin"), ("gelatin", "silicone")]}, "once"),
        ({"subjects": 1}, "subjects"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, changes, message):
    with pytest.raises(ValidationError, match=message):
        tiny(tmp_path, **changes)


def test_an_unknown_sensor_is_refused(tmp_path):
    with pytest.raises(UmgError, match="optical, capacitive, thermal"):
        tiny(tmp_path).materialise("sonar")


def test_workers_need_not_import_torch():
    code = "import sys, umg.data.simulator.reader; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_finger_matches_itself_across_sensors_and_in_its_spoofs():
    pytest.importorskip("nbis")
    extractor = mindtct_extractor()

    def template(finger, sensor, shot):
        (image,) = render(finger, sensor, shot)
        return extractor.extract_minutiae(cv2.imencode(".bmp", image)[1].tobytes())

    fingers = "abcde"
    gallery = [template(finger, "optical", Shot(1)) for finger in fingers]
    assert 25 <= np.median([len(enrolled.get()) for enrolled in gallery]) <= 50
    assert len({point.kind() for point in gallery[0].get()}) == 2  # endings and bifurcations
    for sensor, shot in (
        ("optical", Shot(2)),
        ("thermal", Shot(1)),
        ("capacitive", spoof_shot("silicone")),
    ):
        probes = [template(finger, sensor, shot) for finger in fingers]
        scores = np.array([[probe.compare(enrolled) for enrolled in gallery] for probe in probes])
        assert scores.argmax(1).tolist() == list(range(len(fingers)))


@pytest.mark.parametrize("artefact", [field.name for field in fields(Material)])
def test_each_artefact_changes_the_print_and_nothing_around_it(artefact):
    touch = press(generator_for("touch"), grow_finger(generator_for("finger")))

    def change(material):
        return lay_over(generator_for(0), touch.contact, touch.area, material) - touch.contact

    assert np.abs(change(Material())).max() < 1e-5
    changed = np.abs(change(Material(**{artefact: 1})))
    assert (changed[112:208, 80:176] > 0.05).mean() > 0.02
    assert not changed[touch.area == 0].any()


@pytest.mark.parametrize("sensor", SENSORS)
def test_tone_and_area_do_not_tell_live_from_spoof(sensor):
    shots = [*(Shot(n + 1) for n in range(8)), *map(spoof_shot, MATERIALS)]
    images = [image for finger in "abcdefgh" for image in render(finger, sensor, *shots)]
    is_spoof = [shot.material is not None for shot in shots] * 8
    for measure in np.array([tone_and_area(image) for image in images]).T:
        assert roc_auc_score(is_spoof, measure) == pytest.approx(0.5, abs=0.14)  # 3 standard errors


@pytest.mark.parametrize("sensor", SENSORS)
def test_no_material_shifts_tone_or_area(sensor, monkeypatch):
    # With chance taken out, a spoof can be held to the very impression that it replaces.
    monkeypatch.setattr(SimulatedFinger, "_generator", lambda *_: generator_for("same touch"))
    live, *spoofs = render("a", sensor, Shot(1), *map(spoof_shot, MATERIALS))
    for spoof in spoofs:
        assert_same_tone_and_area(spoof, live)


def assert_same_tone_and_area(spoof, live):
    foreground = find_foreground(live)
    assert np.abs(spoof.astype(int) - live).mean() > 0.3
    assert tone(spoof[foreground]) == pytest.approx(tone(live[foreground]), abs=3)
    assert find_foreground(spoof).sum() == pytest.approx(foreground.sum(), rel=0.15)


@pytest.fixture
def prints(tmp_path):
    root = tmp_path / "My Prints"
    for folder, suffix in (("Sensor A", "PNG"), ("b", "bmp")):
        (root / folder).mkdir(parents=True)
        for finger in "123":
            (image,) = render(finger, "optical", Shot(1))
            Image.fromarray(image).save(root / folder / f"{finger}_1.{suffix}")
    return root


def test_folders_of_prints_give_sensors_and_subjects(tmp_path, prints):
    (prints / "__MACOSX").mkdir()
    for name in ("__MACOSX/1_1.png", "b/._1_1.bmp", "b/notes.txt", "left.png", "left.tif"):
        (prints / name).touch()
    reader = tiny(tmp_path, prints=prints)
    lives = [sample for sample in reader.index().samples if sample.label == "live"]
    assert Counter(s.sensor for s in lives) == {"b": 3, "my_prints": 2, "sensor_a": 3}
    assert sorted(Counter((s.subject, s.split) for s in lives).values()) == [1, 1, 2, 2, 2]
    assert len({sample.path for sample in lives}) == 8
    assert (reader.default_sensor(), reader.origin) == ("b", "simulated spoofs on real prints")


def test_a_changed_print_changes_its_own_images_only(tmp_path, prints):
    reader = tiny(tmp_path, prints=prints)
    before = reader.index().samples
    old = reader.contents(before)
    shutil.copy(prints / "b/2_1.bmp", prints / "b/1_1.bmp")
    after = reader.index().samples
    for was, now, a, b in zip(before, after, old, reader.contents(after), strict=True):
        assert (a != b) == (now.sensor == "b" and now.subject == "1")
        assert (was.path != now.path) == (now.sensor == "b")


def test_corrupt_and_blank_prints_keep_their_samples(tmp_path, prints):
    (prints / "b/1_1.bmp").write_bytes(b"not an image")
    Image.new("L", (200, 200), 255).save(prints / "b/2_1.bmp")
    samples = rendered(tiny(tmp_path, prints=prints), "b")
    assert [sample.subject for sample in samples if sample.label == "live"] == ["1", "2", "3"]
    for sample in samples:
        if sample.subject == "1":
            with pytest.raises(UnreadableImageError):
                read_image(sample.path)
        else:
            assert find_foreground(read_image(sample.path)).any() == (sample.subject == "3")


@pytest.mark.parametrize("folder", ["", "missing"])
def test_a_folder_without_prints_names_the_fix(tmp_path, folder):
    with pytest.raises(UmgError, match=r"set data\.prints to a folder"):
        tiny(tmp_path, prints=tmp_path / folder).index()


@pytest.mark.parametrize(
    "sensor", ["fvc2002_db1", "fvc2002_db2", "fvc2002_db3", "fvc2004_db1", "fvc2004_db3"]
)
def test_spoofs_of_real_prints_keep_tone_area_and_background(tmp_path, reference_data, sensor):
    folder = tmp_path / sensor
    folder.mkdir()
    for name in ("101_1.png", "102_3.png"):
        shutil.copy(reference_data / "prints" / sensor / name, folder)
    reader = SimulatedReader(cache_dir=tmp_path / "cache", prints=folder, spoofs_per_material=2)
    samples = rendered(reader, sensor)
    originals = {path.name[:3]: read_image(path) for path in folder.iterdir()}
    backgrounds = {subject: ~find_foreground(image) for subject, image in originals.items()}
    assert {sample.material for sample in samples} == {"", *MATERIALS}
    for sample in samples:
        image, original = read_image(sample.path), originals[sample.subject]
        if sample.label == "live":
            assert np.array_equal(image, original)
        else:
            assert not (image != original)[backgrounds[sample.subject]].any()
            assert_same_tone_and_area(image, original)
