import os
import signal

import pytest
import torch
from commands import rows

from umg.cache.stages import StageCache, digest, file_digest
from umg.files import atomic_path, unescape_cell, write_csv
from umg.metrics.summary import average
from umg.runtime import Runtime
from umg.training.hardware import Hardware
from umg.training.module import CosineDecay, Losses, PatchModule


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_path(tmp_path / "a") as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


def test_an_entry_is_built_once_and_again_when_damaged(tmp_path):
    cache, builds = StageCache(tmp_path), []

    def get():
        folder = cache.get("stage", "key", lambda f: builds.append((f / "x").write_text("whole")))
        return folder / "x"

    get()
    get().write_text("who")
    assert len(builds) == 1
    assert (get().read_text(), len(builds)) == ("whole", 2)


def test_an_edit_that_keeps_size_and_date_still_changes_the_digest(tmp_path):
    file = tmp_path / "a"
    file.write_text("one")
    before, status = file_digest(file), file.stat()
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_text("two")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_digest(file) != before


def test_digests_ignore_key_order_but_not_structure():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    assert digest(["ab", "c"]) != digest(["a", "bc"])


def test_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    texts = ["=1+1", "@x", "-2", "'=kept", "plain"]
    write_csv(tmp_path / "a.csv", ["text"], [[text] for text in texts])
    cells = [row["text"] for row in rows(tmp_path / "a.csv")]
    assert not any(cell[0] in "=@-" for cell in cells)
    assert list(map(unescape_cell, cells)) == texts


def test_sigterm_does_not_look_like_success():
    class Terminated(PatchModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

        def losses(self, batch):
            signal.raise_signal(signal.SIGTERM)
            return Losses(self.weight.sum(), {})

    with pytest.raises(SystemExit) as stopped:
        Runtime(Hardware()).fit(
            "detector", Terminated(), torch.utils.data.DataLoader([[0], [1], [2]]), 1
        )
    assert stopped.value.code == 143


def test_every_parameter_group_trains_at_its_own_rate():
    slow, quick = (torch.nn.Parameter(torch.zeros(())) for _ in range(2))
    optimizer = torch.optim.SGD([{"params": [slow], "lr": 0.1}, {"params": [quick]}], lr=1.0)
    schedule = CosineDecay(optimizer, 4)
    slow.grad, quick.grad = torch.ones(()), torch.ones(())
    for _ in range(4):
        optimizer.step()
        schedule.step()
    assert [slow.item(), quick.item()] == pytest.approx([-0.25, -2.5])


def test_a_figure_that_one_direction_lacks_has_no_mean():
    directions = [{"ace": 0.1, "line": {"slope": 2.0}}, {"ace": 0.3, "line": None}]
    for order in (directions, directions[::-1]):
        assert average(order) == {"ace": pytest.approx(0.2), "line": None}
