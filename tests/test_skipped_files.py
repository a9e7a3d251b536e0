"""No file in a data folder vanishes, and none passes for what it is not."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from commands import metrics, ridges, rows, umg, write_folder
from PIL import Image

from umg.data.readers.folder import FolderReader
from umg.data.readers.origin import origin_of
from umg.data.readers.resolution import contradiction, ridge_period
from umg.data.simulator.reader import SimulatedReader
from umg.prints.reading import UnreadableImageError, read_image, to_standard_dpi

QUICK = ["generator=none", "patches=grid"]
STRANGERS = {
    "slap.an2": (b"1.001:191\x1d1.002:0400\x1d", "an ANSI/NIST-ITL transaction"),
    "record.iso": (b"FIR\x00010\x00", "an ISO/IEC 19794-4"),
    "dump.raw": (bytes(range(256)), "a raw sensor dump"),
    "more.zip": (b"PK\x03\x04", "an archive"),
    "scan": (b"\x89PNG\r\n", "an image whose name does not say so"),
    "notes.docz": (b"?", "no image format"),
}


def write_pages(path, **second):
    pages = [Image.fromarray(ridges(seed)) for seed in (1, 2)]
    pages[1].encoderinfo = second
    pages[0].save(path, save_all=True, append_images=pages[1:])


def check(capsys, *arguments):
    capsys.readouterr()
    assert umg("check", *arguments, "--json") == 0
    report = json.loads(capsys.readouterr().out)
    return report, {problem["kind"]: problem for problem in report["problems"]}


def test_check_train_and_predict_name_every_other_file(train, tmp_path, capsys):
    root = tmp_path / "data"
    data = write_folder(root, 2, ("glue",), ("train", "test"))
    for seed, suffix in enumerate(["jp2", "webp"]):
        Image.fromarray(ridges(seed)).save(root / f"test/live/s2_9.{suffix}")
    for name, (content, _) in STRANGERS.items():
        (root / "test/live" / name).write_bytes(content)
    (root / "train/disk").symlink_to(tmp_path / "unmounted")
    (root / "train/live/s0_8.png").symlink_to(tmp_path / "unmounted/1.png")
    os.mkfifo(root / "train/live/pipe.png")
    write_pages(root / "train/live/s0_9.tif")
    (root / "Thumbs.db").touch()
    names = [*STRANGERS, "disk", "pipe.png"]
    words = [
        *names,
        *(kind for _, kind in STRANGERS.values()),
        "a pipe",
        "disk). It is a dead link",
    ]
    words += ["s0_8.png", "a multi-page TIFF with 2 pages"]

    report, problems = check(capsys, root)
    assert report["images"] == 16 and set(problems) == {"skipped_files", "unreadable"}
    assert {Path(path).name for path in problems["skipped_files"]["paths"]} == set(names)
    said = {"check": " ".join(problem["message"] for problem in report["problems"])}
    run = train(*data, *QUICK)
    said["train"] = capsys.readouterr().err
    assert umg("predict", run, root, "-o", tmp_path / "new.csv") == 0
    said["predict"] = capsys.readouterr().err
    for command, text in said.items():
        assert [word for word in words if word not in text] == [], command
    for file in (run / "scores.csv", tmp_path / "new.csv"):
        assert sum(bool(row["score"]) for row in rows(file) if "s2_9" in row["path"]) == 2


def test_an_archive_in_place_of_the_data_is_named(train, tmp_path, capsys):
    (tmp_path / "data").mkdir()
    with zipfile.ZipFile(archive := tmp_path / "data/set.zip", "w") as content:
        content.writestr("live/1.png", b"\x89PNG")
    for root in (archive, archive.parent):
        assert umg("check", root) == 1
        train("data=folder", f"data.root={root}", status=1)
        assert capsys.readouterr().err.count("an archive (zip, tar or the like): unpack it") == 2


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("type-4-slaps.an2", "ANSI/NIST"),
        ("r307_4bit.bin", "raw sensor dump"),
        ("multipage_two_prints.tif", "multi-page TIFF"),
    ],
)
def test_real_files_are_told_for_what_they_are(name, kind, reference_data):
    with pytest.raises(UnreadableImageError, match=kind):
        read_image(reference_data / "cases/formats" / name)


def test_a_preview_is_no_second_page(tmp_path):
    write_pages(tmp_path / "a.tif", tiffinfo={254: 1})
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), ridges(1))


@pytest.mark.parametrize(("side", "dpi"), [(320, 1000), (56, 175)])
def test_a_resolution_that_the_ridges_contradict_is_reported(side, dpi, train, tmp_path, capsys):
    root = tmp_path / "data"
    data = write_folder(root, 2, ("glue",), ("train", "test"))
    for path in root.rglob("*.png"):
        Image.fromarray(read_image(path)).resize((side, side), Image.Resampling.LANCZOS).save(path)
    assert umg("check", root, "--json") == 1
    problems = json.loads(capsys.readouterr().out)["problems"]
    message = next(one["message"] for one in problems if one["kind"] == "wrong_dpi")
    assert int(message.split("about ")[1].split()[0]) == pytest.approx(dpi, rel=0.15)
    assert message in FolderReader(root=root).index().notes
    assert check(capsys, root, "--dpi", dpi)[1] == {}

    run = train(*data, f"data.dpi={dpi}", *QUICK)
    assert {row["status"] for row in rows(run / "scores.csv")} == {"ok"}
    assert umg("predict", run, root / "test") == 0
    assert "pixels apart" not in capsys.readouterr().err
    assert umg("predict", run, root / "test", "--dpi", 500) == 0
    assert "dpi and not 500: give the images' resolution with --dpi" in capsys.readouterr().err


@pytest.mark.parametrize(("sensor", "dpi"), [("fvc2002_db2", 569), ("fvc2004_db3", 512)])
def test_real_ridges_fit_their_resolution_alone(sensor, dpi, reference_data):
    files = sorted((reference_data / "prints" / sensor).glob("*.png"))[::4]
    periods = [ridge_period(read_image(file)) for file in files]
    assert not any(contradiction([period], dpi) for period in periods)
    assert contradiction(periods, 2 * dpi) and contradiction(periods, dpi // 2)


def test_a_large_image_is_not_enlarged_without_limit():
    with pytest.raises(UnreadableImageError, match="too large to be a print at 50 dpi"):
        to_standard_dpi(np.zeros((2000, 2000), np.uint8), 50)


def test_simulated_images_stay_simulated_when_listed_or_copied(train, tmp_path, cache_dir, capsys):
    reader = SimulatedReader(
        cache_dir=cache_dir,
        subjects=10,
        fingers=1,
        impressions=2,
        spoofs_per_material=8,
        materials=["gelatin", "latex_body_paint", "silicone"],
    )
    reader.materialise("optical")
    samples = [sample for sample in reader.index().samples if sample.sensor == "optical"][::3]
    copies = [Path(shutil.copy(one.path, tmp_path / f"{n}.png")) for n, one in enumerate(samples)]
    lines = [f"{copy},{s.label},{s.subject}" for copy, s in zip(copies, samples, strict=True)]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,subject", *lines]))
    report, problems = check(capsys, tmp_path / "list.csv")
    assert "The images are simulated," in report["notes"][0] and not problems
    run = train("data=manifest", f"data.root={tmp_path / 'list.csv'}", *QUICK)
    assert metrics(run)["data"] == "simulated"

    real, saved_again = tmp_path / "real.png", tmp_path / f"{samples[0].path.stem}.bmp"
    for path in (real, saved_again):
        Image.fromarray(read_image(copies[0])).save(path)
    assert origin_of([real]) == "real"
    assert origin_of([*copies, real]) == "simulated in part"
    assert origin_of([saved_again]) == "simulated, going by the file names"
