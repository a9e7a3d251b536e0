"""Copies, shared fingers and shortcuts, as `umg check` and training report them."""

import json
import shutil

import cv2
import numpy as np
import pytest
from commands import metrics, ridges, rows, umg, write_folder, write_print
from PIL import Image

from umg.cache.stages import StageCache
from umg.data.simulator.materials import MATERIALS
from umg.data.simulator.sources import RealPrint, Shot
from umg.prints.reading import read_image

QUICK = ["generator=none", "patches=grid"]
EDITS = {
    "saved.jpg": lambda image: image,
    "shifted.png": lambda image: np.roll(image, (3, 7), (0, 1)),
    "cropped.png": lambda image: image[15:-9, 20:-13],
    "rescaled.jpg": lambda image: cv2.resize(image[5:, 8:], None, fx=0.93, fy=0.93),
}


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def folder(root):
    return ["data=folder", f"data.root={root}", *QUICK]


@pytest.fixture
def check(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = umg("check", *arguments, "--json")
        report = json.loads(capsys.readouterr().out)
        return status, report, {problem["kind"]: problem for problem in report["problems"]}

    return run


@pytest.fixture
def real(reference_data):
    return lambda name: read_image(reference_data / f"prints/fvc2002_db3/{name}.png")


def test_edited_copies_are_refused_until_they_are_dropped(check, train, tmp_path, capsys):
    write_folder(root := tmp_path / "data", 4, ("glue",), ("train", "test"))
    originals = [root / f"train/live/s{n}_0.png" for n in range(len(EDITS))]
    copies = [
        save(edit(read_image(original)), root / "test/live" / name)
        for original, (name, edit) in zip(originals, EDITS.items(), strict=True)
    ]
    status, _, problems = check(root)
    assert (status, list(problems)) == (1, ["identical_across_splits"])
    assert set(problems["identical_across_splits"]["paths"]) == set(map(str, originals + copies))
    train(*folder(root), name="refused", status=1)
    assert "4 training images are also test images, or copies" in capsys.readouterr().err

    run = train(*folder(root), "protocol.duplicates=drop")
    used = {row["path"] for row in rows(run / "split.csv")}
    assert used >= set(map(str, copies)) and not used & set(map(str, originals))
    assert metrics(run)["same_finger"]["images"] == 0


def test_edited_copies_of_real_prints_are_found_among_other_impressions(check, real, tmp_path):
    for n in range(8):
        save(real(f"101_{n + 1}"), tmp_path / f"train/live/{n}.png")
    for n, (name, edit) in enumerate(EDITS.items()):
        save(edit(real(f"101_{n + 1}")), tmp_path / "test/live" / name)
    save(real("101_8"), tmp_path / "train/spoof/mislabelled.jpg")
    problems = check(tmp_path)[2]
    assert len(problems["identical_across_splits"]["paths"]) == 2 * len(EDITS)
    assert len(problems["identical_across_classes"]["paths"]) == 2
    assert "repeated_images" not in problems


def test_a_spoof_simulated_over_a_real_print_is_no_copy(check, reference_data, tmp_path):
    path = reference_data / "prints/fvc2002_db1/101_1.png"
    shots = [Shot(1), *(Shot(1, *material) for material in MATERIALS.items())]
    images = RealPrint(0, "", "", "", "", 500, path, "").render(shots)
    for shot, image in zip(shots, images, strict=True):
        save(
            image, tmp_path / (f"spoof/{shot.material_name}" if shot.material else "live") / "1.png"
        )
    assert set(check(tmp_path)[2]) == {"cannot_train"}  # one live is too few


def test_shared_fingers_stand_beside_the_result(check, train, real, tmp_path, capsys):
    root = tmp_path / "data"
    for finger, n in np.ndindex(8, 2):
        place = f"{('train', 'test')[finger // 4]}/{('live', 'spoof')[finger % 2]}"
        save(real(f"{101 + finger}_{n + 1}"), root / place / f"secret{finger}{n}.png")
    assert check(root)[2] == {}

    again = save(real("102_3"), root / "test/spoof/secret.png")
    status, _, problems = check(root)
    assert (status, list(problems)) == (0, ["same_finger"])
    assert problems["same_finger"]["paths"] == [str(again)]
    run = train(*folder(root))
    assert metrics(run)["same_finger"] == {"fingers": 1, "images": 1, "compared": 9}
    printed = " ".join(capsys.readouterr().out.split())
    assert umg("report", run, "-o", tmp_path / "report") == 0
    page = next((tmp_path / "report").glob("*.html")).read_text()
    for text in (printed, page, json.dumps(metrics(run))):
        assert "1 of 9 test images match" in text
        assert "secret" not in text


def capture(seed, grey=200, radius=48):
    """A round print on a noisy background."""
    image = np.random.default_rng(seed).normal(grey, 1, (176, 176)).astype(np.uint8)
    finger = np.hypot(*(np.mgrid[:176, :176] - 88)) < radius
    return np.where(finger, ridges(seed, 176), image)


def framed(seed):
    return np.pad(ridges(seed, 172), 2)  # the finger reaches the frame


def with_marks(seed):
    """A smaller print, with a halo and the cast's rim around it."""
    image = capture(seed, radius=44)
    distance = np.hypot(*(np.mgrid[:176, :176] - 88))
    return (
        image
        - np.uint8(15) * ((distance > 44) & (distance < 66))
        - np.uint8(60) * (abs(distance - 64) < 1)
    )


def write_classes(root, spoof, suffix="png", count=12, live=capture):
    for n in range(count):
        split = ("train", "test")[n % 2]
        save(live(n), root / split / f"live/{n}.png")
        save(spoof(100 + n), root / split / f"spoof/{n}.{suffix}")


@pytest.mark.parametrize(
    ("cue", "classes"),
    [
        ("border", {"spoof": framed, "live": lambda seed: ridges(seed, 176)}),
        ("image size", {"spoof": lambda seed: capture(seed)[2:]}),
        ("file format", {"spoof": capture, "suffix": "bmp"}),
    ],
)
def test_check_names_the_shortcut(cue, classes, check, tmp_path):
    write_classes(tmp_path, **classes)
    status, _, problems = check(tmp_path)
    assert (status, list(problems)) == (0, ["shortcut"])
    assert f"EER 0.0% ({cue} 0.0%)" in problems["shortcut"]["message"]


def test_the_backgrounds_figure_stands_beside_the_result(train, tmp_path, capsys):
    write_classes(tmp_path / "data", lambda seed: capture(seed, grey=204))
    shortcut = metrics(train(*folder(tmp_path / "data")))["shortcut"]
    assert (shortcut["found"], shortcut["eer"]) == (["background"], 0)
    assert "without the finger, with EER 0.0%" in " ".join(capsys.readouterr().out.split())


def test_a_spoofs_own_marks_are_no_shortcut(check, tmp_path):
    write_classes(tmp_path, with_marks)
    assert check(tmp_path)[2] == {}


def test_a_few_sittings_are_no_evidence_of_a_shortcut(check, tmp_path):
    for subject, n in np.ndindex(10, 3):
        grey = 180 + 5 * (subject * 3 % 10)
        name = f"{('live', 'spoof')[subject % 2]}/s{subject}_{n}.png"
        save(capture(3 * subject + n, grey), tmp_path / "sittings" / name)
    assert check(tmp_path / "sittings", "--subject-pattern", r"(s\d)_")[2] == {}
    write_classes(tmp_path / "few", lambda seed: capture(seed, grey=204), count=4)
    assert check(tmp_path / "few")[2] == {}


def test_folds_share_the_checks_and_simulated_data_raises_no_alarm(train, tmp_path, cache_dir):
    def entries():
        return [StageCache(cache_dir).usage(stage) for stage in ("traits", "links", "shortcuts")]

    first = metrics(train(*QUICK, "fold=0", name="first"))
    before = entries()
    second = metrics(train(*QUICK, "fold=1", name="second"))
    assert entries() == before
    assert first["shortcut"] == second["shortcut"] and not first["shortcut"]["found"]
    assert first["same_finger"]["images"] == 0


def blank(root, pattern):
    for path in root.glob(pattern):
        save(np.full((160, 160), 255, np.uint8), path)


def unmarked_copy(root):
    for label in ("live", "spoof"):
        (root / "train" / label).rename(root / label)
    shutil.copy(root / "live/s0_0.png", root / "test/live/s3_9.png")


def nothing_to_train_on(root):
    shutil.rmtree(root / "train")


def one_subject(root):
    nothing_to_train_on(root)
    for path in root.rglob("s[45]_*"):
        path.unlink()
    (root / "test").rename(root / "all")


@pytest.mark.parametrize(
    ("change", "errors"),
    [
        (lambda root: blank(root, "train/spoof/*/*"), {"missing_class"}),
        (unmarked_copy, {"identical_across_splits"}),
        (nothing_to_train_on, {"cannot_train"}),
        (one_subject, {"cannot_train"}),
        (lambda root: blank(root, "*/*/s[03]_0.png"), set()),
        (lambda root: write_print(root / "val/live/s9_0.png"), set()),
    ],
)
def test_check_and_training_agree(change, errors, check, train, tmp_path):
    data = write_folder(root := tmp_path / "data", 3, ("glue",), ("train", "test"))
    change(root)
    status, _, problems = check(root, "--subject-pattern", "(s[0-9]+)_")
    assert {kind for kind in problems if problems[kind]["blocking"]} == errors
    train(*data, *QUICK, status=status)


def test_the_settings_that_check_gives_do_train(check, train, tmp_path):
    for sensor in "ab":
        write_folder(tmp_path / "my data, é" / sensor, 3, ("glue", "wax"))
    _, report, _ = check(tmp_path / "my data, é", "--dpi", 512)
    assert [settings[3:] for settings in report["train_with"]] == [
        [f"sensor={sensor}", "split_by=image"] for sensor in "ab"
    ]
    run = train(*report["train_with"][1], *QUICK)
    assert metrics(run)["sensor"] == "b" and "dpi: 512" in (run / "config.yaml").read_text()


def test_check_warns_of_a_fold_or_a_detector_that_would_stop(check, tmp_path):
    write_folder(tmp_path / "folds", 3, ("glue", "latex", "wax"))
    blank(tmp_path / "folds", "spoof/wax/*")
    status, _, problems = check(tmp_path / "folds")
    assert (status, problems["cannot_train"]["message"].split()[0]) == (0, "fold=wax")
    write_folder(tmp_path / "few", 1, ("glue",), ("train", "test"))
    assert "detector=style" in check(tmp_path / "few")[2]["few_fingers"]["message"]
