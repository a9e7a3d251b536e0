import pytest
from trees import touch_all

from umg.data.readers.manifest import ManifestReader
from umg.data.samples import COLUMNS, Sample
from umg.errors import UmgError
from umg.files import write_csv

PLAIN = "path,label,subject,material\nimg/a.png,live,007,\nimg/é b.png,spoof,7,wood_glue\n"


@pytest.fixture
def read(tmp_path):
    touch_all(tmp_path, "img/a.png", "img/é b.png")

    def read_text(text, encoding="utf-8", **settings):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return ManifestReader(root=tmp_path / "list.csv", **settings).index().samples

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace(",", ";").replace("\n", "\r\n"),
        PLAIN.replace(",", "\t").replace("\n", "\r"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("/", "\\"),
        PLAIN.replace("img/a", "./img/../img/a"),
        PLAIN.replace("live", "Bona Fide").replace("spoof", "FAKE").replace("wood_g", "WoodG"),
        PLAIN.replace("path,label,subject", "File Name,CLASS,Subject ID"),
        PLAIN.replace("007,", "007,none").replace("\n", ",,\n"),
        PLAIN.replace("007,", "007"),
        "sep=,\nMy prints; May,,,\n\n" + PLAIN.replace("\n", "\n,,,\n\n"),
        PLAIN.replace("é", "e\u0301"),
        PLAIN + PLAIN,
    ],
)
def test_forms_that_spreadsheets_save_read_alike(text, read, tmp_path):
    assert read(text) == [
        Sample(tmp_path / "img/a.png", "live", subject="007"),
        Sample(tmp_path / "img/é b.png", "spoof", material="wood_glue", subject="7"),
    ]


def test_a_runs_own_files_are_manifests(tmp_path):
    touch_all(tmp_path, "a.png", "b.png")
    samples = [
        Sample(tmp_path / "a.png", "live", "hi_scan", subject="-1", split="val", dpi=1000),
        Sample(tmp_path / "b.png", "spoof", "@home", "=1+1", "'x", split="test"),
    ]
    rows = [(*sample.row(), 0.5, "ok") for sample in samples]
    write_csv(tmp_path / "run/scores.csv", (*COLUMNS, "score", "status"), rows)
    assert ManifestReader(root=tmp_path / "run").index().samples == samples


def test_optional_columns_and_settings(read):
    text = "path;label;subject;finger;dpi\nimg/a.png;live;1;L1;569,0\n"
    assert [(s.finger, s.dpi) for s in read(text)] == [("1/L1", 569)]
    (sample,) = read(text, dpi=1000, subject_pattern=r"^img/(\w)")
    assert (sample.subject, sample.dpi) == ("a", 1000)


def test_spellings_of_an_unknown_material_are_merged(read):
    text = "path,label,material\nimg/a.png,fake,HotWax\nimg/é b.png,fake,hot wax\n"
    assert {sample.material for sample in read(text)} == {"hot_wax"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("img/a.png,live\n", "no header with the columns path and label"),
        ("path,label\n", "lists no images"),
        ("path,label\n\nimg/a.png,1\n", "line 3: the label '1' could mean either class: write"),
        ("path,label\nimg/a.png,lvie\n", "line 2: the label 'lvie'"),
        ("path,label\n,live\n", "line 2: the path is empty"),
        ("path,label\nimg/c.png,live\n", "line 2: there is no file .*c.png"),
        ("path,label\nimg/a.png,live\nimg\\a.png,fake\n", "line 3: .*'spoof' here .* on line 2"),
        ("path,label,split\nimg/a.png,live,fold1\n", "line 2: the split 'fold1'"),
        ("path;label;dpi\nimg/a.png;live;1.000\n", "line 2: the dpi '1.000'"),
        ("path,label,Label\nimg/a.png,live,fake\n", "line 1: both 'label' and 'Label'"),
        ("path,label,material\nimg/a.png,fake,glue, wood\n", "line 2: 'wood' lies beyond"),
        ('path,label,notes\nimg/a.png,fake,"wet\nimg/é b.png,live,\n', "line 2.*quotes"),
        ('path,label,material\nimg/a.png,fake,"glue\nimg/é b.png,live,"\n', "line 2.*quotes"),
    ],
)
def test_doubt_is_refused_in_one_line(text, message, read):
    with pytest.raises(UmgError, match=message) as refusal:
        read(text)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_fix(encoding, read):
    with pytest.raises(UmgError, match="CSV UTF-8"):
        read(PLAIN, encoding)


def test_a_folder_must_hold_exactly_one_manifest(tmp_path):
    with pytest.raises(UmgError, match="holds no CSV file"):
        ManifestReader(root=tmp_path).index()
    with pytest.raises(UmgError, match=r"holds a\.csv, b\.CSV: set"):
        ManifestReader(root=touch_all(tmp_path, "a.csv", "b.CSV", "._a.csv")).index()
