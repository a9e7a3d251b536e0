import shutil

import numpy as np
import pytest
from commands import rows, umg, write_folder, write_print
from PIL import Image

from umg.data.simulator.reader import SimulatedReader
from umg.prints.orientation import ridge_band
from umg.prints.patches import cut_patches
from umg.prints.reading import read_image


def patch_and_content(folder, row, tmp_path):
    pose = [[float(row[f"content_{name}"]) for name in ("x", "y", "angle")]]
    content = cut_patches(read_image(tmp_path / row["content"]), np.array(pose))[0]
    return np.array(Image.open(folder / row["path"])), content


def test_a_run_synthesizes_from_its_training_images_without_its_cache(train, tmp_path):
    run = train("fold=gelatin", f"cache_dir={tmp_path / 'cache'}")
    shutil.rmtree(tmp_path / "cache")
    assert (
        umg("synthesize", f"run={run}", "count=9", "alpha=0.7", f"cache_dir={tmp_path / 'cache'}")
        == 0
    )
    made = rows(run / "synthetic/manifest.csv")
    trained = {row["path"]: row for row in rows(run / "split.csv") if row["split"] == "train"}
    assert [row["label"] for row in made] == ["live"] * 9 + ["spoof"] * 9
    for row in made:
        assert (row["alpha"], row["data"]) == ("0.7", "simulated")
        assert trained[row["content"]]["label"] == trained[row["style"]]["label"] == row["label"]
        assert row["label"] == "live" or row["content_material"] != row["style_material"]
        assert Image.open(run / "synthetic" / row["path"]).size == (96, 96)
    for picture in ("grid.png", "alpha_strip.png"):
        assert np.array(Image.open(run / "synthetic" / picture)).std() > 20


def test_alpha_0_gives_the_content_and_earlier_patches_are_kept(train, cache_dir, tmp_path):
    data = write_folder(tmp_path / "data", materials=("a", "b", "c", "d"))
    run = train(*data, "fold=a", "patches.background=keep")
    for change in ("alpha=0", "synthesis.materials=[B,d]"):
        assert umg("synthesize", f"run={run}", "count=8", change, f"cache_dir={cache_dir}") == 0
    for row in rows(run / "synthetic-1/manifest.csv"):
        assert np.array_equal(*patch_and_content(run / "synthetic-1", row, tmp_path))
    assert {row["style_material"] for row in rows(run / "synthetic/manifest.csv")} == {"", "b", "d"}


def test_a_run_without_generators_says_so(train, capsys):
    assert umg("synthesize", f"run={train('generator=none')}") == 1
    assert "generator=umg" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("swapped_for", ["os.system", "umg.data.readers.files.os.system"])
def test_someone_elses_run_does_not_choose_what_is_imported(train, capsys, swapped_for):
    file = train() / "config.yaml"
    file.write_text(
        file.read_text().replace("umg.data.simulator.reader.SimulatedReader", swapped_for)
    )
    assert umg("synthesize", f"run={file.parent}") == 1
    assert "not part of umg" in capsys.readouterr().err


def test_one_real_sensor_takes_anothers_style_and_keeps_its_ridges(
    reference_data, tmp_path, capsys
):
    content, style = (reference_data / "prints" / name for name in ("fvc2002_db1", "fvc2002_db3"))
    arguments = [f"content={content}", f"style={style}", "recipe=demo", "generator.steps=120"]
    arguments += [
        "count=32",
        "alpha=1",
        f"output_dir={tmp_path}",
        f"cache_dir={tmp_path / 'cache'}",
    ]
    assert umg("synthesize", *arguments) == 0
    made = rows(tmp_path / "synthetic/manifest.csv")
    pairs = [patch_and_content(tmp_path / "synthetic", row, tmp_path) for row in made]
    kept = [np.corrcoef(ridge_band(a).ravel(), ridge_band(b).ravel())[0, 1] for a, b in pairs]
    assert np.median(kept) > 0.7
    # The optical prints average about 170 and the capacitive ones about 80.
    assert np.mean([patch for patch, _ in pairs]) == pytest.approx(80, abs=20)
    assert {row["data"] for row in made} == {"real"}

    capsys.readouterr()
    assert umg("synthesize", *arguments, "count=4") == 0
    assert "Training" not in capsys.readouterr().err


@pytest.mark.parametrize("origin", ["simulated", "real"])
def test_only_wholly_simulated_prints_are_called_simulated(quick, cache_dir, tmp_path, origin):
    for number in range(2):
        write_print(tmp_path / f"prints/{number}_1.png")
    reader = SimulatedReader(
        cache_dir=cache_dir,
        subjects=2,
        spoofs_per_material=2,
        materials=["gelatin", "silicone"],
        prints=tmp_path / "prints" if origin == "real" else None,
    )
    sample = reader.index().samples[0]
    reader.materialise(sample.sensor)
    settings = [line for line in quick if not line.startswith(("detector", "logger"))]
    folders = [f"{side}={sample.path.parent}" for side in ("content", "style")]
    assert umg("synthesize", *settings, *folders, f"output_dir={tmp_path}") == 0
    assert {row["data"] for row in rows(tmp_path / "synthetic/manifest.csv")} == {origin}
