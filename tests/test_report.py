"""`umg report` on runs and sweeps."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml
from commands import MINIATURE, metrics, rows, umg, write_folder

from umg.report import det_figure, load_results, report_tables, results_frame, tsne_figure
from umg.report.published import TABLE_III, TABLE_IV, TABLE_V
from umg.report.tables import result_tables
from umg.report.terminal import summarise_sweep

AWKWARD = ["<b>&_%", "=1+1", "$x$", "a|b", "$\\nothing$"]


@pytest.fixture(scope="module")
def sweep(quick, tmp_path_factory):
    """Three folds, two arms and two seeds."""
    folder = tmp_path_factory.mktemp("sweep")
    swept = ["-m", "fold=0,1,2", "generator=none,umg", "seed=0,1"]
    assert umg("train", *quick, *MINIATURE, f"output_dir={folder}", *swept) == 0
    return folder


@pytest.fixture(scope="module")
def report(sweep, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    assert umg("report", sweep, "-o", folder, "--bob") == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def open_page(browser, folder):
    page, trouble, address = browser.new_page(offline=True), [], (folder / "report.html").as_uri()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda r: r.url.startswith((address, "data:")) or trouble.append(r.url))
    page.goto(address)
    return page, trouble


def all_text(folder):
    files = [file for file in folder.rglob("*.*") if file.suffix != ".pdf"]
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def test_the_report_holds_the_printed_table_with_seeds_pooled(sweep, report):
    (table,) = result_tables(load_results(sweep))
    printed = (sweep / "table.txt").read_text(encoding="utf-8")
    assert printed.startswith(table.text()) and "95% confidence intervals" in printed
    assert max(map(len, table.text().splitlines())) <= 100
    jobs = [metrics(file.parent) for file in sweep.glob("*/metrics.json")]
    assert all(job["iso"]["max_apcer"] == job["flr"] for job in jobs)
    *folds, mean = rows(report / "tables/results.csv")
    with_umg = [job for job in jobs if job["generator"] == "umg"]
    for fold in folds:
        aces = [100 * job["ace"] for job in with_umg if job["held_out"] == fold["Unknown material"]]
        assert fold["generator=umg: ACE %"] == f"{np.mean(aces):.2f} ({np.std(aces, ddof=1):.2f})"
    expected = f"{100 * np.mean([job['ace'] for job in with_umg]):.2f}"
    assert mean["generator=umg: ACE %"].startswith(expected)
    assert rows(report / "tables/seeds.csv")[-1]["Mean"] == expected
    assert rows(report / "tables/intervals.csv")[-1]["ACE %: Value"] == expected

    figures = {file.stem for file in report.glob("figures/*.pdf")}
    assert figures >= {"det", "roc", "histograms", "intervals", "tsne", "synthesis", "errors"}
    for file in report.glob("tables/*"):
        assert "Data: simulated" in file.read_text(encoding="utf-8")


def test_the_page_opens_offline_and_its_tsne_rotates(browser, report):
    page, trouble = open_page(browser, report)
    canvas = page.locator("canvas").last
    canvas.scroll_into_view_if_needed()
    green = """c => {
        const copy = new OffscreenCanvas(c.width, c.height).getContext('2d');
        copy.drawImage(c, 0, 0);
        return copy.getImageData(0, 0, c.width, c.height).data
            .filter((g, i, all) => i % 4 == 1 && g > all[i - 1] + 50).length;
    }"""
    assert canvas.evaluate(green) > 100
    before, box = canvas.evaluate("c => c.toDataURL()"), canvas.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 180, box["y"] + 120, steps=3)
    assert canvas.evaluate("c => c.toDataURL()") != before and canvas.evaluate(green) > 100
    assert "synthetic spoof" in page.locator(".legend").last.inner_text()
    assert trouble == []


def test_lacking_runs_are_shown_and_withhold_the_mean(sweep, tmp_path):
    copy = shutil.copytree(sweep, tmp_path / "sweep")
    shutil.rmtree(copy / "optical-gelatin-generator_umg-seed_0")
    (copy / "optical-latex_body_paint-generator_umg-seed_0/scores.csv").write_text("")
    for file in copy.glob("*silicone-generator_umg*/run.json"):
        failure = {"status": "failed", "reason": "cannot open /home/ann/x"}
        file.write_text(json.dumps(json.loads(file.read_text()) | failure))
    assert umg("report", copy, "--tsne", 0) == 0
    table = rows(copy / "report/tables/results.csv")
    cells = [row["generator=umg: ACE %"] for row in table]
    assert cells == ["1/2 missing", "1/2 damaged", "failed", "incomplete"]
    assert "±" in table[-1]["generator=none: ACE %"]
    assert rows(copy / "report/tables/comparison.csv")[-1]["ACE %: Change"] == "incomplete"
    assert len(rows(copy / "report/tables/problems.csv")) == 4
    assert "/home/ann" not in all_text(copy / "report")


def test_separate_runs_fall_into_arms(sweep):
    runs = sorted(file.parent for file in sweep.glob("*/run.json"))
    (together,), (apart,) = (result_tables(load_results(*x)) for x in ([sweep], runs))
    assert apart == together
    (partial,) = result_tables(load_results(*runs[:8]))
    assert "never held out: silicone" in partial.text()


def test_runs_of_other_settings_never_share_an_arm(sweep, tmp_path):
    listing = json.loads((sweep / "sweep.json").read_text())
    for job in listing["jobs"]:
        job |= {"arm": {"seed": str(job["seed"])}, "folder": str(sweep / job["folder"])}
    (tmp_path / "sweep.json").write_text(json.dumps(listing))
    assert result_tables(load_results(tmp_path)) == result_tables(load_results(sweep))


def variant(sweep, folder, generator="none", **sections):
    """A copy of one run, as if it had been trained with other settings."""
    run = shutil.copytree(sweep / "optical-gelatin-generator_none-seed_0", folder)
    config = yaml.safe_load((run / "config.yaml").read_text())
    for name, changes in sections.items():
        config[name.removesuffix("_keys")] = config.get(name.removesuffix("_keys"), {}) | changes
    (run / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (run / "metrics.json").write_text(json.dumps(metrics(run) | {"generator": generator}))
    return run


@pytest.mark.parametrize(
    ("first", "second", "key", "values"),
    [
        (
            {"trainer": {"precision": 32}},
            {"trainer": {"precision": 16}},
            "trainer.precision",
            (32, 16),
        ),
        ({}, {"trainer": {"gradient_clip_val": 1}}, "trainer.gradient_clip_val", (None, 1)),
        (
            {},
            {"callbacks": {"stop": {"_target_": "a.B"}}},
            "callbacks.stop._target_",
            (None, "a.B"),
        ),
        (
            {"detector": {"loss": {"_target_": "a.B"}}},
            {"detector": {"loss": {"_target_": "a.B", "gamma": 2}}},
            "detector.loss.gamma",
            (None, 2),
        ),
        ({}, {"trainer": {"workers": 7}, "callbacks": {"best": {"dirpath": "x"}}}, "input", (1, 2)),
        ({}, {"generator_keys": {"steps": 99}}, "input", (1, 2)),
    ],
)
def test_settings_that_shape_a_result_name_its_arm(sweep, tmp_path, first, second, key, values):
    runs = variant(sweep, tmp_path / "a", **first), variant(sweep, tmp_path / "b", **second)
    assert [result.arm for result in load_results(*runs)] == [f"{key}={x}" for x in values]


def test_any_generator_follows_the_baseline_and_shows_only_its_own_keys(sweep, tmp_path):
    runs = [
        variant(sweep, tmp_path / "a", "mine.Blur", generator_keys={"steps": 1}),
        variant(sweep, tmp_path / "b", "umg", generator_keys={"steps": 1}),
        variant(sweep, tmp_path / "c", "umg", generator_keys={"steps": 2}),
        variant(sweep, tmp_path / "d"),
    ]
    (table,) = result_tables(load_results(*runs))
    assert [row[1] for row in table.rows] == [
        "generator=none",
        "generator=mine.Blur",
        "generator=umg generator.steps=1",
        "generator=umg generator.steps=2",
    ]


def test_the_frame_has_a_line_for_each_job_and_measure(sweep, tmp_path):
    copy = shutil.copytree(sweep, tmp_path / "sweep")
    shutil.rmtree(copy / "optical-gelatin-generator_umg-seed_0")
    frame = results_frame(load_results(copy))
    assert frame["job"].nunique() == 12 and not frame.duplicated(["job", "measure"]).any()
    values = frame.set_index(["row", "arm", "seed", "measure"])["value"]
    stored = metrics(sweep / "optical-silicone-generator_umg-seed_1")
    assert values["silicone", "generator=umg", 1, "tdr_at_fdr.0.01"] == stored["tdr_at_fdr"]["0.01"]
    assert values["silicone", "generator=umg", 1, "validation.ace"] == stored["validation"]["ace"]
    missing = frame[frame["status"] == "missing"]
    assert list(missing["row"]) == ["gelatin"] and missing["value"].isna().all()


def test_a_sweeps_shareable_rows_withhold_what_its_own_table_shows(sweep, tmp_path):
    listing = json.loads((sweep / "sweep.json").read_text())
    for job in listing["jobs"]:
        job["folder"] = str(sweep / job["folder"])
        job["arm"] |= {"data.root": "secret seed=1"}
    listing["jobs"][-1]["folder"] = "never began"
    (tmp_path / "sweep.json").write_text(json.dumps(listing))
    _, shared = summarise_sweep(tmp_path, [])
    assert shared[0]["arm"] == "generator=none seed=0 data.root=(withheld)"
    assert "secret" not in json.dumps(shared, allow_nan=False)
    assert (shared[-1]["status"], shared[-1]["ace"]) == ("missing", None)
    assert rows(tmp_path / "table.csv")[0]["arm"].endswith("data.root=secret seed=1")


def test_bob_files_are_anonymous_and_give_the_same_rates(sweep, report):
    file, ours = report / "bob/1-eval.csv", load_results(sweep)[0].metrics
    assert ",".join(rows(file)[0]) == "claimed_id,test_label,is_bonafide,attack_type,score"
    assert all(re.fullmatch(r"subject_\d+", row["claimed_id"]) for row in rows(file))
    theirs = load_results(file, threshold=-0.5)[0].metrics
    for key in ("ace", "eer", "auc", "tdr_at_fdr", "iso"):
        assert theirs[key] == ours[key]


def test_real_data_stays_private_unless_asked_for(train, tmp_path):
    data = write_folder(tmp_path / "secret root")
    for name in ("secret a=1", "secret b"):
        shutil.copytree(tmp_path / "secret root", tmp_path / name)
    (tmp_path / "secret b/live/s1_0.png").unlink()
    roots = f"data.root='{tmp_path / 'secret a=1'}','{tmp_path / 'secret b'}'"
    sweep, out = train("-m", data[0], data[2], roots), tmp_path / "out"

    assert umg("report", sweep, "-o", out, "--private", "--bob", "--tsne", 0) == 0
    assert "<image" in all_text(out) and "secret" in all_text(out)
    assert (out / "figures/synthesis.pdf").exists()

    assert umg("report", sweep, "-o", out, "--bob") == 0
    text = all_text(out)
    assert "data.root=#2" in text and "Data: real" in text
    assert not re.search(r"secret|<image|data:image|\.png|\bs\d_\d|\bs\d,", text)
    assert not any(b"/Subtype /Image" in file.read_bytes() for file in out.glob("figures/*"))


def test_awkward_names_stay_text(sweep, tmp_path, request):
    run = shutil.copytree(sweep / "optical-gelatin-generator_umg-seed_0", tmp_path / "run")
    first, *others = (run / "scores.csv").read_text().splitlines()
    spoofs = [line for line in others if ",gelatin," in line]
    lines = [line for line in others if line not in spoofs]
    lines += [x.replace(",gelatin,", f",{AWKWARD[n % 5]},") for n, x in enumerate(spoofs)]
    (run / "scores.csv").write_text("\n".join([first, *lines]))
    held_out = "</script>" + "".join(AWKWARD)
    (run / "metrics.json").write_text(json.dumps(metrics(run) | {"held_out": held_out}))
    assert umg("report", run) == 0

    tables = run / "report/tables"
    species = {row["Species"] for row in rows(tables / "species.csv")}
    assert species == {*AWKWARD} - {"=1+1"} | {"'=1+1"}
    latex, markdown = ((tables / f"species.{x}").read_text() for x in ("tex", "md"))
    assert r"& \textless{}b\textgreater{}\&\_\% &" in latex and r"& \$x\$ &" in latex
    assert r"| &lt;b&gt;&amp;\_% |" in markdown and r"| a\|b |" in markdown
    page, trouble = open_page(request.getfixturevalue("browser"), run / "report")
    assert set(page.locator("td").all_inner_texts()) >= set(AWKWARD)
    assert held_out in page.locator("svg text").all_text_contents()
    assert page.locator("b").count() == 0 and trouble == []


def test_only_an_earlier_report_is_replaced(tmp_path, capsys):
    scores, out = tmp_path / "scores.csv", tmp_path / "out"
    scores.write_text("label,score\nlive,0.1\nspoof,0.9\n")
    for name in ("report.html", "tables/results.tex"):
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
        assert umg("report", scores, "-o", out) == 1
        assert "not from an earlier report" in capsys.readouterr().err
        assert all_text(out) == "mine"
        (out / name).rename(out / "notes.txt")
        if name == "report.html":
            (out / "notes.txt").unlink()
    assert umg("report", scores, "-o", out, "--bob") == umg("report", scores, "-o", out) == 0
    assert (out / "notes.txt").read_text() == "mine" and not list(out.glob("bob/*"))


@pytest.mark.parametrize(
    ("dataset", "protocol", "printed", "means"),
    [
        ("msu_fpad", "leave_one_out", TABLE_III, ["75.24 ± 15.89", "91.78 ± 9.85"]),
        ("livdet2017", "official", TABLE_IV, ["80.74 ± 10.02", "4.12 ± 1.34"]),
        ("livdet2017", "cross_sensor", TABLE_V, ["43.23 ± 28.31", "19.37 ± 12.88"]),
    ],
)
def test_published_figures_need_real_data_and_its_counts(sweep, dataset, protocol, printed, means):
    one = load_results(sweep / "optical-gelatin-generator_none-seed_0")[0]

    def published(**changes):
        about = {"dataset": dataset, "protocol": protocol, **changes}
        records = [one.record.model_copy(update=about | {"held_out": row}) for row in printed]
        results = [replace(one, record=record) for record in records]
        return report_tables(results).get("published")

    table = published(data="real", counts_as_published=True)
    assert table.rows[-1][-2:] == means and "MINDTCT" in table.text()
    assert published(data="real") is None and published(counts_as_published=True) is None


@pytest.mark.parametrize(
    ("overrides", "figure"),
    [
        (["-m", "generator=none,umg", "alpha=0.25,0.5"], "alpha"),
        (["-m", "generator=none", "sensor=optical", "target_sensor=thermal,capacitive"], "sensors"),
        (["protocol=swap", "generator=none"], "det"),
    ],
)
def test_other_kinds_of_experiment(train, capsys, overrides, figure):
    folder = train(*overrides)
    printed = capsys.readouterr().out
    assert umg("report", folder, "--tsne", 0) == 0
    assert (folder / f"report/figures/{figure}.pdf").exists()
    assert result_tables(load_results(folder))[0].text() in printed


def test_figures_for_notebooks(sweep):
    results = load_results(sweep)
    assert len(det_figure(results).axes) == 3 and len(tsne_figure(results).axes) == 2


def test_reports_start_without_torch():
    code = "import sys, umg.report, umg.cli.report; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
