import http.client
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import rows, umg
from models import as_first_release, trained
from test_report import browser  # noqa: F401

from umg import api
from umg.inference.viewer.server import create_app

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>&amp;'.png"
BYTES = {"Content-Type": "application/octet-stream"}


@pytest.fixture(scope="module")
def run(quick):
    return trained("grid", quick)


@pytest.fixture(scope="module")
def good(run):
    return rows(run / "scores.csv")[0]


@pytest.fixture(scope="module")
def port(run, tmp_path_factory):
    """Of the real command, which must stop at Ctrl+C and leave no file."""
    home = tmp_path_factory.mktemp("view")
    code = "import sys; from umg.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "view", run, "--port", "0"]
    environment = os.environ | {"TMPDIR": str(home)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=home, env=environment) as server:
        try:
            yield int(re.search(rb"http://127\.0\.0\.1:(\d+)/", server.stdout.readline())[1])
            server.send_signal(signal.SIGINT)
            assert server.wait(20) == 0
        finally:
            server.kill()
    assert not [path for path in home.rglob("*") if path.is_file()]


def status(port, method, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def test_the_page_with_good_corrupt_and_oddly_named_files(browser, port, good):  # noqa: F811
    page, trouble, address = browser.new_page(), [], f"http://127.0.0.1:{port}/"
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda r: r.url.startswith((address, "data:")) or trouble.append(r.url))
    page.goto(address)
    image = Path(good["path"]).read_bytes()
    files = {"good.png": image, "corrupt.png": image[:200], MARKUP: image}
    page.set_input_files(
        "#files", [{"name": n, "mimeType": "image/png", "buffer": b} for n, b in files.items()]
    )
    cards = page.locator("article[data-decision]")
    cards.nth(2).wait_for()

    def texts(selector):
        return cards.locator(selector).all_text_contents()

    score = float(good["score"])
    decision = "spoof" if score >= 0.5 else "live"
    assert texts("h3") == list(files) and not page.locator("main b, main img").count()
    assert texts(".decision") == [decision, "unreadable", decision]
    assert texts(".score") == [f"{score:.3f}", "", f"{score:.3f}"]
    assert "damaged" in texts(".remark")[1]
    assert cards.first.locator("circle").count() == 6
    assert cards.first.locator(".overlay image").is_visible()

    for key, verdict, share in (("Home", "spoof", "(100.0%)"), ("End", "live", "(0.0%)")):
        page.press("#threshold", key)
        assert texts(".decision") == [verdict, "unreadable", verdict]
        assert page.text_content("#lives").endswith(share)
    page.click("#reset")
    assert texts(".decision")[0] == decision

    page.click("#clear")
    stripes = np.tile(128 + 100 * np.cos(0.7 * np.arange(300)), (300, 1)).astype(np.uint8)
    drawing = cv2.imencode(".png", stripes)[1].tobytes()
    page.set_input_files("#files", {"name": "a.png", "mimeType": "image/png", "buffer": drawing})
    cards.wait_for()
    page.press("#threshold", "End")
    assert texts(".decision") == ["unfamiliar"] and texts(".score") != [""]
    assert "no fingerprint" in texts(".remark")[0]

    page.click("#clear")
    page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(21e6)], "huge.png"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }""")
    cards.wait_for()
    assert texts(".remark") == ["larger than the limit of 20 MB"]
    assert page.title() != "run" and not trouble


def test_it_serves_only_its_own_page(port):
    assert status(port, "GET", "/", {"Host": f"localhost:{port}"}) == 200
    assert status(port, "GET", "/", {"Host": "elsewhere.invalid"}) == 400
    assert status(port, "POST", "/predict", BYTES | {"Host": "elsewhere.invalid"}) == 400
    assert status(port, "POST", "/predict", {"Content-Type": "multipart/form-data"}) == 415
    assert status(port, "POST", "/predict", BYTES | {"Content-Length": "20000001"}) == 413


@pytest.mark.parametrize("kind", ["quality", "fusion", "first release"])
def test_every_kind_answers_without_the_disk(kind, quick, run, good, tmp_path, monkeypatch):
    old = kind == "first release"
    predictor = api.Predictor(
        as_first_release(run, tmp_path / "a") if old else trained(kind, quick)
    )
    client = create_app(predictor).test_client()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert client.get("/").headers["Cache-Control"] == "no-store"
    answer = client.post("/predict", data=Path(good["path"]).read_bytes(), headers=BYTES).json
    assert answer["score"] == predictor.predict(good["path"]).score
    assert ("quality" in answer, "heat" in answer) == (not old, kind != "quality")


def test_a_taken_port_is_named(run, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert umg("view", run, "--port", taken.getsockname()[1]) == 1
    assert "is taken" in capsys.readouterr().err
