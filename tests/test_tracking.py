"""What W&B receives, read from its offline records."""

import json
import struct

import pytest
import wandb
from commands import metrics, umg, write_folder
from wandb.proto.wandb_internal_pb2 import Record

from umg.detectors.patch_cnn import PatchCnn
from umg.runs.privacy import shareable_arm
from umg.training.hardware import Hardware

BLOCK, HEADER = 32768, 7


def records(folder):
    (file,) = folder.glob("wandb/offline-run-*/*.wandb")
    return records_in(file)


def records_in(file):
    """A .wandb file is a LevelDB log of protobuf records."""
    content, place, pending, found = file.read_bytes(), HEADER, b"", []
    while place + HEADER <= len(content):
        if (left := BLOCK - place % BLOCK) < HEADER:
            place += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, place)
        pending += content[place + HEADER : (place := place + HEADER + length)]
        if kind in (1, 4):  # a whole record, or its last part
            found.append(Record.FromString(pending))
            pending = b""
    return found


def of_kind(folder, kind):
    return [getattr(record, kind) for record in records(folder) if record.HasField(kind)]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged_keys(folder):
    return {key for row in of_kind(folder, "history") for key in values(row.item)}


def test_a_sweep_gives_one_run_a_job_and_nothing_personal(train, tmp_path, monkeypatch):
    data = write_folder(tmp_path / "clinic")
    (tmp_path / "clinic/spoof/wax/s3_jane_doe.png").write_bytes(b"corrupt")
    real_fit = PatchCnn.fit

    def fit(self, patches, val, runtime):
        if "latex" not in {sample.material for sample in patches.samples}:
            raise OSError(f"cannot read {patches.samples[0].path}")
        real_fit(self, patches, val, runtime)

    monkeypatch.setattr(PatchCnn, "fit", fit)
    sweep = train(*data, "-m", "fold=range(3)", "logger=wandb", status=1)

    (summary,) = of_kind(sweep, "run")
    ids = set()
    for material, exit_code in {"glue": 0, "latex": 1, "wax": 0}.items():
        run = of_kind(sweep / material, "run")[0]
        ids.add(run.run_id)
        assert values(run.config.update)["fold"] == material
        assert run.run_group == summary.run_group
        assert {f"held_out={material}", "generator=umg", "alpha=0.75", "data=real"} <= set(run.tags)
        assert [ending.exit_code for ending in of_kind(sweep / material, "exit")] == [exit_code]
        assert "shared_generator-loss/style" in logged_keys(sweep / material)
    assert len(ids) == 3
    reported = {
        k: v for part in of_kind(sweep / "wax", "summary") for k, v in values(part.update).items()
    }
    assert reported["ace"] == metrics(sweep / "wax")["ace"]
    assert reported["non_responses"]["spoof"]["unreadable"] == 1

    (file,) = sweep.glob("wandb/offline-run-*/files/media/table/*.json")
    table = json.loads(file.read_text())
    statuses = [row[table["columns"].index("status")] for row in table["data"]]
    assert statuses == ["finished", "failed", "finished"]

    sent = [*sweep.rglob("*.wandb"), *sweep.glob("**/offline-run-*/files/**/*.*")]
    assert sorted(file.suffix for file in sent) == [".json", *[".wandb"] * 4]
    for file in sent:
        for secret in (tmp_path.name, "clinic", "jane_doe", ".png", "s[0-9]", "safetensors"):
            assert secret.encode() not in file.read_bytes()


@pytest.mark.parametrize("simulated", [True, False])
def test_patches_go_up_for_simulated_data_or_on_request(train, tmp_path, simulated):
    asked = [] if simulated else [*write_folder(tmp_path / "data"), "logger.real_images=true"]
    assert (
        len(list(train("logger=wandb", *asked).glob("wandb/offline-*/files/media/images/*"))) == 1
    )


@pytest.mark.parametrize(
    ("logged_in", "modes"), [(False, ["offline"]), (True, ["online", "offline"])]
)
def test_without_a_login_or_a_server_it_logs_offline(train, monkeypatch, logged_in, modes):
    tried, real_init = [], wandb.init

    def login(prompt, verify):
        assert not prompt and not verify
        return logged_in

    def init(*arguments, settings, **options):
        tried.append(settings.mode)
        if settings.mode == "online":
            raise wandb.errors.CommError("timed out")
        return real_init(*arguments, settings=settings, **options)

    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(wandb, "login", login)
    monkeypatch.setattr(wandb, "init", init)
    assert "detector-train/loss" in logged_keys(train("logger=wandb", "generator=none"))
    assert tried == modes


def test_a_resumed_job_resumes_its_run_and_no_code_is_saved(train, monkeypatch):
    started, real_init = [], wandb.init

    def init(*arguments, **options):
        run = real_init(*arguments, **options)
        started.append((run.id, run.settings.resume, run.settings.save_code))
        return run

    def fail(*_):
        raise OSError("The node went down.")

    monkeypatch.setenv("WANDB_SAVE_CODE", "true")
    monkeypatch.setattr(wandb.setup().settings, "save_code", True)  # as an account may ask
    monkeypatch.setattr(wandb, "init", init)
    job = ("logger=wandb", "generator=none")
    with monkeypatch.context() as broken:
        broken.setattr(Hardware, "check_present", fail)
        train(*job, name="twin", status=1)
        train(*job, "seed=1", status=1)
        train(*job, status=1)
    run = train(*job)

    twin, other_job, first, resumed = started
    assert first == resumed == (first[0], "allow", False)
    assert len({twin, other_job, first}) == 3
    files = run.glob(f"wandb/offline-run-*/run-{first[0]}.wandb")
    endings = [r.exit.exit_code for file in files for r in records_in(file) if r.HasField("exit")]
    assert sorted(endings) == [0, 1]


def test_a_swept_path_is_withheld():
    arm = {"generator": "umg", "data.root": "'/a b/c'", "init_from": "earlier", "alpha": "0.5"}
    assert shareable_arm(arm) == arm | {"data.root": "(withheld)", "init_from": "(withheld)"}


def test_the_dashboard_shows_what_runs_log(train, monkeypatch, capsys):
    workspaces = pytest.importorskip("wandb_workspaces.workspaces", reason="needs the extra")
    saved = []
    monkeypatch.setattr(workspaces.Workspace, "save", lambda self: saved.append(self) or self)
    monkeypatch.setattr(workspaces.Workspace, "url", "the address")
    monkeypatch.setattr(wandb, "login", lambda **_: False)
    assert umg("dashboard") == 1
    assert "wandb login" in capsys.readouterr().err
    monkeypatch.setattr(wandb, "login", lambda **_: True)
    assert umg("dashboard", "--entity", "lab") == 0

    run = train("logger=wandb")
    known = logged_keys(run) | {
        key for part in of_kind(run, "summary") for key in values(part.update)
    }
    panels = [panel for section in saved[0].sections for panel in section.panels]
    curves = [panel.y for panel in panels if type(panel).__name__ == "LinePlot"]
    bars = [panel.metrics for panel in panels if type(panel).__name__ == "BarPlot"]
    assert len(curves) == 9 and len(bars) == 4
    assert {keys[0] for keys in curves + bars} <= known
    assert "detector-val/patch_auc" in saved[0]._to_model().model_dump_json()
