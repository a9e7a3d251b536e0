"""LivDet, ATVS-FFp and MSU-FPAD."""

from collections import Counter

import pytest
from trees import build, touch_all

from umg.data.readers import tree
from umg.data.readers.atvs import AtvsReader
from umg.data.readers.files import Listing
from umg.data.readers.livdet import LivDetReader
from umg.data.readers.msu_fpad import MsuFpadReader
from umg.data.readers.published import PUBLISHED, compare_counts, matches_published
from umg.errors import UmgError

# For counting the path lists by position, without the readers' own tables.
SPELLED = {
    "digital": "digital_persona",
    "gelatine": "gelatin",
    "playdoh": "play_doh",
    "woodglue": "wood_glue",
    "bodydouble": "body_double",
    "ecoflex_00-50": "ecoflex",
}


def by_position(path):
    split, sensor, label, *rest = path.lower().replace(" ", "_").split("/")
    sensor = sensor.removesuffix("train").removesuffix("test")
    material = SPELLED.get(rest[0], rest[0]) if label != "live" else ""
    return SPELLED.get(sensor, sensor), split[:-3], label.replace("fake", "spoof"), material


@pytest.fixture
def listed(reference_data, tmp_path_factory):
    def lay_out(name):
        paths = (reference_data / "layouts" / name).read_text().splitlines()
        return paths, touch_all(tmp_path_factory.mktemp("set"), *paths)

    return lay_out


@pytest.fixture
def pretend(monkeypatch):
    """Stand in for the file system, where a test needs thousands of files."""

    def list_instead(paths):
        found = [(tuple(path.split("/")[:-1]), path.split("/")[-1]) for path in paths]
        monkeypatch.setattr(tree, "list_folder", lambda root: Listing(root, found))

    return list_instead


def overlap(samples, sensor):
    train, test = (
        {s.subject for s in samples if (s.sensor, s.split) == (sensor, split)}
        for split in ("train", "test")
    )
    return train & test


@pytest.mark.parametrize(
    "name", ["livdet2011-partial.txt", "livdet2013.txt", "livdet2015-partial.txt"]
)
def test_real_path_lists_are_read_whole(name, listed):
    paths, root = listed(name)
    index = LivDetReader(root=root, time_series=True).index()
    samples = index.samples
    assert (index.edition, index.unplaced) == (name[:10], [])
    assert Counter((s.sensor, s.split, s.label, s.material) for s in samples) == Counter(
        map(by_position, paths)
    )
    assert all(s.subject for s in samples)
    # Three names of 2011 lack the hand: 1557413_20090226043534_2 _1_FG04_01_05.bmp.
    assert sum(not s.finger for s in samples) == (3 if "2011" in name else 0)
    if name == "livdet2013.txt":
        assert len(samples) == 16_853
        assert matches_published(index)
        assert not overlap(samples, "biometrika")
        first_fields = [
            {path.split("/")[-1][:7] for path in paths if f"CrossMatch{split}" in path}
            for split in ("Train", "Test")
        ]
        assert overlap(samples, "crossmatch") == set.intersection(*first_fields) != set()
        subject = {s.path.name: s.subject for s in samples}
        assert subject["0083.3TrrLidxBmk.png"] == subject["083.2TrrRthbBmk.png"] == "83"


@pytest.mark.parametrize(
    ("path", "subject", "finger", "dpi"),
    [
        ("Training/SagemTrain/Live/0584586_20101214_Auth_R2_1_FG09.bmp", "0584586", "r2", 500),
        ("Training/DigitalTrain/Spoof/Silicone/0273362_R2 (3).bmp", "0273362", "r2", 500),
        ("Training/BiometrikaTrain/Spoof/Latex/088.8TrrRthbBmk.png", "88", "rthb", 569),
        ("Training/Biometrika/Fake/Latex/002_4_0.bmp", "2", "4", 1000),
        ("Training/Biometrika/Spoof/Silicone/101_17_2.tif", "train-101", "1", 569),
        ("Training/Identix/Alive/0056195_R1_3/2s.bmp", "0056195", "r1", 686),
        ("2024_01_15/testGreenBit/017_21_0/Live/Left  Ring.png", "17", "left_ring", 500),
        ("GreenBit/1_24_0/Fake/FLAT_MIDDLE_RIGHT_3.png", "1", "right_middle", 500),
    ],
)
def test_livdet_names(path, subject, finger, dpi, tmp_path):
    (sample,) = LivDetReader(root=touch_all(tmp_path, path)).index().samples
    assert (sample.subject, sample.finger, sample.dpi) == (subject, f"{subject}/{finger}", dpi)


def test_finger_numbers_that_restart_are_no_overlap(tmp_path):
    build("livdet2011", tmp_path)
    assert not overlap(LivDetReader(root=tmp_path).index().samples, "italdata")


def test_a_capture_folder_is_no_material(tmp_path):
    touch_all(tmp_path, "testGreenBit/017_21_0/Fake/pres_A_01/FLAT_THUMB_LEFT.bmp")
    assert LivDetReader(root=tmp_path).index().samples[0].material == ""


def test_time_series_is_left_out_unless_asked_for(tmp_path):
    touch_all(
        tmp_path,
        "Training/CrossMatch/Live/0310542_R3_2.bmp",
        "Training/Time_Series/Live/0310542_L2_1_1.bmp",
    )
    index = LivDetReader(root=tmp_path).index()
    assert (len(index.samples), index.unplaced, index.edition) == (1, [], "livdet2015")
    assert len(LivDetReader(root=tmp_path, time_series=True).index().samples) == 2


@pytest.mark.parametrize("folder", ["LivDet-{}", "{}"])
def test_several_editions_need_a_year(folder, tmp_path):
    build("livdet2011", tmp_path / folder.format(2011))
    entries = build("livdet2013", tmp_path / folder.format(2013))
    with pytest.raises(UmgError, match=r"several editions.*2011 or 2013"):
        LivDetReader(root=tmp_path).index()
    with pytest.raises(UmgError, match=r"data\.year=2015 is not in"):
        LivDetReader(root=tmp_path, year=2015).index()
    index = LivDetReader(root=tmp_path, year=2013).index()
    assert (len(index.samples), index.unplaced) == (len(entries), [])


def test_a_wrong_year_is_refused(tmp_path):
    build("livdet2013", tmp_path)
    with pytest.raises(UmgError, match=r"does not fit.*set it to 2013"):
        LivDetReader(root=tmp_path, year=2017).index()
    with pytest.raises(UmgError, match="no edition"):
        LivDetReader(root=tmp_path, year=2016)


def test_a_year_is_needed_only_where_it_changes_the_reading(tmp_path):
    touch_all(tmp_path, "a/Biometrika/Train/Live/1_2_3.png", "b/Dermalog/1_0_9/LIVE/LEFT_RING.jpg")
    with pytest.raises(UmgError, match=r"set data\.year to 2009 or 2015"):
        LivDetReader(root=tmp_path / "a").index()
    index = LivDetReader(root=tmp_path / "b").index()
    assert index.edition == "" and "2021 or 2023" in index.notes[0]


def test_the_root_may_be_one_sensor_of_an_edition(tmp_path):
    build("livdet2015_rearranged", tmp_path)
    samples = LivDetReader(root=tmp_path / "downloads/Hi_Scan").index().samples
    assert {(s.sensor, s.dpi) for s in samples} == {("hi_scan", 1000)}


def test_atvs_trusts_folders_over_file_names(tmp_path):
    touch_all(tmp_path, "DS_WithCooperation/u02/original/u01_f_fc_ri_01.bmp")
    (sample,) = AtvsReader(root=tmp_path).index().samples
    assert (sample.label, sample.finger, sample.sensor) == ("live", "u02/ri", "precise")


def test_atvs_keeps_halves_that_the_user_made(tmp_path):
    touch_all(
        tmp_path, "Yubee/Test/Live/u01_o_ft_li_01.bmp", "Yubee/Train/Spoof/u02_f_ft_li_01.bmp"
    )
    found = [(s.subject, s.split) for s in AtvsReader(root=tmp_path).index().samples]
    assert found == [("u01", "test"), ("u02", "train")]


def test_msu_fpad_joins_roots_and_maps_folders(tmp_path):
    touch_all(
        tmp_path,
        "a/Live/1.png",
        "a/Spoof/2D Print (Matte Paper)/1.png",
        "b/Guardian 200/Model Magic/1.png",
        "b/Lumidigm/Gelatine/1.png",
    )
    roots = [tmp_path / "b", tmp_path / "a", tmp_path / "a"]
    materials = MsuFpadReader(root=roots).materials | {"model_magic": "PlayDoh"}
    samples = MsuFpadReader(root=roots, materials=materials).index().samples
    assert [(s.sensor, s.label, s.material) for s in samples] == [
        ("crossmatch", "live", ""),
        ("crossmatch", "spoof", "2d_printed_paper"),
        ("crossmatch", "spoof", "play_doh"),
        ("lumidigm", "spoof", "gelatin"),
    ]


def test_published_counts_add_up_to_the_papers_totals():
    totals = {name: sum(published.counts.values()) for name, published in PUBLISHED.items()}
    assert totals["msu_fpad"] == 5743 + 4912
    assert totals["atvs"] == 3 * 4 * 255
    assert totals["livdet2009"] == 520 * 2 + 1473 + 1480 + 8000 + 6000


def test_counts_are_compared_by_sensor(pretend, tmp_path):
    sizes = {"train/Live": 1000, "train/Fake/Ecoflex": 700, "train/Fake/Wood Glue": 500}
    sizes |= {"test/Live": 1700, "test/Fake/Latex": 2040}
    paths = [f"GreenBit/{folder}/{n}.png" for folder, size in sizes.items() for n in range(size)]
    pretend([*paths, "Orcanthus/train/Live/1.png"])
    index = LivDetReader(root=tmp_path, year=2017).index()
    verdicts = [matches_published(index, name) for name in ("greenbit", "orcanthus", "x", None)]
    assert verdicts == [True, False, None, False]
    assert matches_published(LivDetReader(root=tmp_path, year=2019).index()) is None


def test_a_material_that_was_not_published_is_a_difference(tmp_path):
    index = MsuFpadReader(root=touch_all(tmp_path, "train/Spoof/Clay/1.png")).index()
    rows = {row.material: (row.images, row.published) for row in compare_counts(index)}
    assert (rows["clay"], rows["silicone"], rows[""]) == ((1, 0), (0, 1160), (0, 5743))
