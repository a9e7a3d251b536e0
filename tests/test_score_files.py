"""`umg report` on score files from anywhere."""

import json
import shutil

import numpy as np
import pytest
from commands import rows, umg
from models import trained

from umg.errors import UmgError
from umg.metrics.bootstrap import ACE, Bootstrap
from umg.metrics.results import grids
from umg.report import load_results, report_tables

PLAIN = "label,score\nlive,0.1\nlive,0.2\nlive,0.5\nlive,0.7\nspoof,0.3\nspoof,0.6\n"
OURS = (
    "path,subject,sensor,label,material,split,score,status\n"
    "a,,,live,,test,{live},ok\nb,,,spoof,,test,{spoof},ok\n"
)


def write(folder, text, name="scores.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def write_trials(file, subjects, labels, scores):
    lines = [f"{who},{label},{x}" for who, label, x in zip(subjects, labels, scores, strict=True)]
    return write(file.parent, "\n".join(["subject,label,score", *lines]), file.name)


def test_agreement_with_bob_pad(reference_data, tmp_path):
    file = reference_data / "reference/iso-scores/scores-dev.csv"
    assert umg("report", file, "-o", tmp_path) == 0
    (iso,) = rows(tmp_path / "tables/iso.csv")
    assert float(iso["BPCER20 %"]) == pytest.approx(100 * 1908 / 5000)
    assert float(iso["BPCER %"]) == float(iso["Pooled APCER %"]) == 100 * 775 / 5000
    assert round(float(iso["Largest APCER %"]), 1) == 16.9
    assert "taken from the test set, -0.148136" in iso["Caption"]
    assert "not known to be real or simulated" in iso["Caption"]

    (result,) = load_results(file, threshold=6.860790)
    assert (result.metrics["flr"], result.metrics["ffr"]) == (229 / 5000, 1908 / 5000)
    assert round(100 * result.metrics["iso"]["max_apcer"], 1) == 4.9
    assert result.metrics["eer"] == pytest.approx(775 / 5000)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeffMy scores\n\n" + PLAIN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        PLAIN.replace("live", "Bona fide").replace("spoof", "ATTACK").replace("label", "Class"),
        PLAIN.replace("0.5", "50%").replace("0.1", "1E-01").replace(",", "\t"),
    ],
)
def test_files_as_spreadsheets_save_them(tmp_path, text):
    (result,) = load_results(write(tmp_path, text))
    assert result.scores[0].score.tolist() == [0.1, 0.2, 0.5, 0.7, 0.3, 0.6]
    assert (result.metrics["ffr"], result.metrics["flr"]) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PLAIN + "spoof,nan\n", [], "line 8: the score 'nan'"),
        (PLAIN + "spoof,\n", [], "line 8: the score ''"),
        (PLAIN + "1,0.3\n", [], "could mean either class"),
        (PLAIN + "spoof,7\n", [], "outside [0, 1]"),
        ("label,score\nlive,0.9\nspoof,0.1\n", [], "--higher"),
        ("label,score\nlive,0.9\n", [], "no spoof test scores"),
        ("path,score\na.png,0.9\n", [], "no header with the columns label and score"),
        (PLAIN.replace("0.3", "-1"), ["--higher", "spoof"], "looks like a code for a failure"),
        (PLAIN, ["--threshold", "50"], "--threshold 50 does not"),
        (OURS.format(live=0.9, spoof=0.1), [], "the lives score higher than the spoofs: say"),
        (OURS.format(live=0.1, spoof=0.9), ["--higher", "live"], "would invert it"),
        ("is_bonafide,score\nTrue,-3\nFalse,4\n", [], "the spoofs score higher"),
        ("label,score,real\nlive,0,fake\nspoof,1,live\n", [], "'label' and 'real' both hold"),
        ("label,score,y\nlive,0,0\nlive,0,1\nspoof,1,1\n", [], "call the true one ground_truth"),
        (PLAIN, ["--higher", "live", "--higher", "spoof"], "give --higher once, or once for each"),
        (PLAIN, ["--fdr", "5"], "write 0.002 for 0.2%"),
        (PLAIN, ["--name", "a", "--name", "b"], "--name"),
    ],
)
def test_what_is_unclear_is_refused_in_one_line(tmp_path, capsys, text, options, message):
    assert umg("report", write(tmp_path, text), "-o", tmp_path / "out", *options) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "text",
    [
        "ground_truth,label,score\nlive,live,0.1\nlive,spoof,0.6\nspoof,spoof,0.9\n",
        "label,y_pred,y,score\nlive,live,0,0.1\nlive,spoof,0,0.6\nspoof,spoof,1,0.9\n",
        "is_spoof,score\n0,0.1\nFalse,0.6\nyes,0.9\n",
        "set,label,score\ntrain,live,0\ntest,live,0.1\ntest,live,0.6\ntest,spoof,0.9\n",
        "mode,label,score\neval,live,0\ntest,live,0.1\ntest,live,0.6\ntest_unknown,spoof,0.9\n",
        "label,score\nlive,90\nlive,40\nspoof,10\nspoof,-1000\nlive,-1000\n",
        "label,score\nlive,0.1\nlive,0.6\nspoof,0.9\nspoof,-1000\n",
    ],
)
def test_only_true_classes_test_rows_and_scores_count(tmp_path, text):
    (result,) = load_results(write(tmp_path, text))
    assert (result.metrics["ffr"], result.metrics["flr"]) == (0.5, 0)


def test_files_that_were_once_misread(reference_data, tmp_path):
    names = ["two_label_columns", "set_column", "spoofness", "liveness", "liveness_in_our_columns"]
    files = [reference_data / f"cases/scores/{name}.csv" for name in names]
    aces = [result.metrics["ace"] for result in load_results(*files, higher="live")]
    assert aces == pytest.approx([0.075] * 5)
    (result,) = load_results(reference_data / "cases/scores/livdet_failures.csv")
    failed = [count["unreadable"] for count in result.metrics["non_responses"].values()]
    assert sum(failed) == 40 and result.metrics["ace"] < 0.1


def test_an_option_for_several_files_spares_those_that_it_cannot_mean(tmp_path, capsys):
    ours = write(tmp_path, OURS.format(live=0.1, spoof=0.9), "ours.csv")
    liveness = write(tmp_path, "label,score\nlive,80\nspoof,20\n", "liveness.csv")
    logits = write(tmp_path, "label,score\nlive,-2\nspoof,3\n", "logits.csv")
    results = load_results(ours, liveness, higher="live", threshold=50)
    assert [result.metrics["ace"] for result in results] == [0, 0]

    command = ["report", liveness, logits, "-o", tmp_path / "out", "--higher", "live"]
    assert umg(*command) == 1
    assert "logits.csv the spoofs score higher" in capsys.readouterr().err
    assert umg(*command, "--higher", "spoof", "--threshold", 50, "--threshold", 0) == 0
    assert [float(row["ACE %"]) for row in rows(tmp_path / "out/tables/rates.csv")] == [0, 0]


def test_a_direction_stated_for_one_file_holds_with_a_doubt(tmp_path):
    (result,) = load_results(write(tmp_path, "label,score\nlive,0.9\nspoof,0.1\n"), higher="spoof")
    assert result.metrics["ace"] == 1 and "worse than chance" in result.notes[0]


def test_a_run_that_lost_rows_or_its_threshold_is_refused(quick, tmp_path, capsys):
    run = shutil.copytree(trained("grid", quick), tmp_path / "run")

    def refusal(*arguments):
        assert umg(*arguments) == 1
        return capsys.readouterr().err.splitlines()[-1]

    whole = (run / "scores.csv").read_text()
    header, *lines = whole.splitlines(keepends=True)
    for kept in (lines[:-1], lines[1:]):
        (run / "scores.csv").write_text("".join([header, *kept]))
        for source in (run, run / "scores.csv"):
            assert "but the run wrote" in refusal("report", source, "-o", tmp_path / "out")
    (run / "scores.csv").write_text(whole)

    for threshold in (50, None, "0.5"):
        for file in (run / "metrics.json", run / "model/model.json"):
            file.write_text(json.dumps(json.loads(file.read_text()) | {"threshold": threshold}))
        assert f"records the threshold {threshold}" in refusal("report", run)
        assert f"has threshold={threshold!r}" in refusal("predict", run, run / "scores.csv")


def test_liveness_scores_with_a_stated_direction_and_threshold(tmp_path):
    file = write(tmp_path, "label,score\nlive,50\nlive,90\nspoof,49\nspoof,50\n")
    (result,) = load_results(file, higher="live", threshold=50, fdr=0.5)
    assert (result.metrics["ffr"], result.metrics["flr"]) == (0, 0.5)
    assert "TDR % at FDR 50%" in report_tables([result])["results"].header


def test_a_threshold_comes_from_validation_where_there_is_one(tmp_path):
    text = "label,score,split\nlive,-4,val\nspoof,8,val\nlive,3,test\nspoof,5,test\nlive,9,train\n"
    (result,) = load_results(write(tmp_path, text), higher="spoof")
    assert (result.metrics["threshold"], result.metrics["ace"]) == (2, 0.5)
    assert "validation's EER threshold" in result.threshold_note


def test_non_responses_stand_beside_the_rates(tmp_path):
    text = "label,score,status\nlive,0.1,ok\nlive,,unreadable\nspoof,0.9,ok\nspoof,,no_fingerprint"
    (result,) = load_results(write(tmp_path, text))
    table = report_tables([result])["rates"]
    cells = dict(zip(table.header, table.rows[0], strict=True))
    assert (cells["ACE %"], cells["ACE %, unscored rejected"]) == ("0.00", "25.00")
    assert (cells["Unscored lives"], cells["Unscored spoofs"]) == ("1", "1")
    assert result.metrics["with_non_responses_rejected"]["tdr_at_fdr"]["0.01"] == 0


def test_intervals_follow_subjects_not_images(tmp_path):
    """Each subject's images are all right or all wrong, so only the subjects count."""
    subjects = np.arange(200).repeat(20)
    labels = np.where(subjects < 100, "live", "spoof")
    scores = np.where((labels == "spoof") != (subjects % 5 == 0), 0.9, 0.1)
    for names, units, words in [(subjects, 200, "of subjects"), ([""] * 4000, 4000, "of images")]:
        results = load_results(write_trials(tmp_path / "scores.csv", names, labels, scores))
        low, high = Bootstrap(*grids(results)).estimate("all images", "").interval(ACE)
        assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.2 * 0.8 / units), rel=0.12)
        table = report_tables(results)["intervals"]
        assert words in table.notes[0] and table == report_tables(results)["intervals"]


def test_arms_are_compared_on_the_same_resamples(tmp_path):
    rng = np.random.default_rng(0)
    subjects, labels = np.arange(300) // 6, np.array(["live", "spoof"] * 150)
    scores = rng.uniform(0, 0.7, 300) + 0.3 * (labels == "spoof")
    files = [
        write_trials(tmp_path / "a.csv", subjects, labels, scores),
        write_trials(tmp_path / "b.csv", subjects[::-1], labels[::-1], scores[::-1]),
        write_trials(tmp_path / "c.csv", subjects + 1000, labels, scores),
    ]
    same, strangers = report_tables(load_results(*files))["comparison"].rows
    assert same[1:] == ["file 2", *["0.00"] * 9]
    assert strangers[2] == "not paired"


def test_one_subject_gives_no_interval(tmp_path):
    file = write_trials(tmp_path / "a.csv", "aaaa", ["live", "spoof"] * 2, [0.1, 0.9, 0.6, 0.8])
    assert report_tables(load_results(file))["intervals"].rows[0][2:4] == ["n/a", "n/a"]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UmgError, match="There is no"):
        load_results(tmp_path / "nothing.csv")


def test_files_that_name_no_images_are_not_paired_by_row(tmp_path):
    lines = [f"{label},{score}" for label, score in [("live", 0.1), ("live", 0.6), ("spoof", 0.9)]]
    files = [write(tmp_path, "\n".join(["label,score", *lines * 9]), name) for name in ("a", "b")]
    assert umg("report", *files, "-o", tmp_path / "report") == 0
    assert "not paired" in rows(tmp_path / "report/tables/comparison.csv")[0].values()


@pytest.mark.parametrize("heading", ["is_genuine", "Attack", "live flag"])
def test_a_flag_of_any_class_word_beside_a_differing_label_is_refused(heading, tmp_path, capsys):
    lines = [f"{heading},label,score", "1,live,0.1", "0,live,0.2", "0,spoof,0.8", "1,spoof,0.9"]
    (tmp_path / "scores.csv").write_text("\n".join(lines))
    assert umg("report", tmp_path / "scores.csv", "-o", tmp_path / "report") == 1
    assert "ground_truth" in capsys.readouterr().err
