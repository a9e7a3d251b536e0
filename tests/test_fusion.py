import json

import numpy as np
import pytest
from commands import MINIATURE, metrics, rows, umg

from umg.cache.stages import StageCache, file_digest
from umg.data.samples import Sample
from umg.data.store import prepare_patches
from umg.detectors.fusion import fit_weights
from umg.detectors.quality import reporting
from umg.detectors.saved import load_model
from umg.errors import UmgError
from umg.runtime import Runtime
from umg.training.hardware import Hardware

IS_SPOOF = np.arange(200) % 2 == 1
NOISE = np.random.default_rng(0).uniform(size=200)
GOOD = np.where(IS_SPOOF, 0.9, 0.1)
SECOND_QUALITY = [
    "detector.members.cnn=null",
    "+detector.members.plain={_target_:umg.detectors.quality.detector.QualityLda,subset:[std]}",
]


@pytest.fixture
def fuse(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "draw_block_maps", lambda *_: None)
    small = [line.replace("detector.", "detector.members.cnn.") for line in quick]

    def run(*overrides, name="run", status=0):
        chosen = ["detector=fusion", "generator=none", "patches=grid", *MINIATURE, *overrides]
        dropped = "detector.members.cnn=null" in overrides
        sizes = [line for line in small if not (dropped and line.startswith("detector."))]
        assert umg("train", *sizes, *chosen, f"output_dir={tmp_path / name}") == status
        return tmp_path / name

    return run


def weights_of(*members, is_spoof=IS_SPOOF):
    return fit_weights(np.column_stack(members), is_spoof, 0.25)


def test_weights_follow_the_informative_member():
    assert weights_of(GOOD, NOISE)[0] > 0.85
    assert weights_of(GOOD, 1 - GOOD).tolist() == [1, 0]
    assert weights_of(1 - GOOD, 1 - GOOD).tolist() == [0.5, 0.5]


def test_separated_validation_silences_no_member():
    assert weights_of(1.0 * IS_SPOOF, 1.0 * IS_SPOOF) == pytest.approx([0.5, 0.5])
    assert weights_of(1.0 * IS_SPOOF, GOOD).min() > 0.4


def test_a_rare_class_counts_as_much_as_a_common_one():
    is_spoof = np.arange(200) < 10
    informative = 0.5 + np.where(is_spoof, 0.2, -0.2) + (NOISE - 0.5)
    assert weights_of(np.zeros(200), informative.clip(0, 1), is_spoof=is_spoof)[0] < 0.1


def test_the_cnn_and_quality_are_fused_saved_and_fine_tuned(fuse, cache_dir):
    run = fuse()
    details, listed = metrics(run)["details"], rows(run / "scores.csv")
    assert list(details["weights"]) == ["cnn", "quality"]
    assert details["validation_images"] == sum(row["split"] == "val" for row in listed) > 0
    assert rows(run / "members/quality/quality/subsets.csv")[0]["data"] == "simulated"
    assert not (run / "members/cnn").exists()
    assert {file.suffix for file in (run / "model").rglob("*.*")} == {".json", ".safetensors"}

    model, runtime = load_model(run), Runtime(Hardware(accelerator="cpu"))
    samples = [Sample(run / row["path"], row["label"], row["sensor"]) for row in listed]
    contents = [file_digest(sample.path) for sample in samples]
    data = prepare_patches(samples, contents, model.patcher, StageCache(cache_dir))
    expected = sum(
        details["weights"][name] * member.score(data, runtime).images
        for name, member in model.detector.members.items()
    )
    assert [float(row["score"]) for row in listed] == pytest.approx(model.calibrated(expected))
    assert model.detector.score(data, runtime).images == pytest.approx(expected)
    fuse(f"init_from={run}", name="tuned")

    stored = json.loads((run / "model/fusion.json").read_text())
    stored["members"]["../.."] = "fusion"
    (run / "model/fusion.json").write_text(json.dumps(stored))
    with pytest.raises(UmgError, match="no whole model"):
        load_model(run)


def test_without_validation_the_weights_are_equal(fuse):
    run = fuse("protocol=swap", *SECOND_QUALITY)
    for direction in metrics(run)["directions"]:
        assert direction["details"]["weights"] == {"quality": 0.5, "plain": 0.5}
    assert "weights are equal" in (run / "train.log").read_text()


def test_one_member_is_no_fusion(fuse, capsys):
    fuse("detector.members.quality=null", status=1)
    assert "two detectors or more" in capsys.readouterr().err


def test_two_cnns_keep_their_own_curves(fuse):
    second = "_target_:umg.detectors.patch_cnn.PatchCnn,backbone:test_resnet,size:48,steps:3"
    run = fuse("detector.members.quality=null", f"+detector.members.two={{{second},batch_size:4}}")
    curves = [rows(run / f"curves/{name}/metrics.csv") for name in ("detector", "detector_2")]
    assert [points[-1]["step"] for points in curves] == ["1", "2"]
