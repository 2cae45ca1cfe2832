"""Named data sets, from a local server or placed by hand."""

import hashlib
import http.server
import threading

import pytest

import manticore as mc
from manticore.survey import datasets

CONTENT = b"galaxies"
SERVED = {"/good.txt": (200, CONTENT), "/bad.txt": (200, b"other"), "/busy.txt": (429, b"")}


class Archive(http.server.BaseHTTPRequestHandler):
    """Like Zenodo, it refuses a library's own User-Agent."""

    def do_GET(self):
        is_named = self.headers["User-Agent"].startswith("manticore-cosmo/")
        status, body = SERVED[self.path] if is_named else (403, b"")
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Archive) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        hashes = dict.fromkeys(["bad.txt", "busy.txt"], hashlib.sha256(CONTENT).hexdigest())
        hashes["good.txt"] = "md5:" + hashlib.md5(CONTENT).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/{{}}"
        monkeypatch.setattr(datasets, "DATA_SETS", {"test": datasets.DataSet("", "", url, hashes)})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MANTICORE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("MANTICORE_DATA", str(tmp_path))
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once(server, monkeypatch):
    path = datasets.locate("test:good.txt")
    assert path.read_bytes() == CONTENT
    monkeypatch.setitem(SERVED, "/good.txt", (404, b""))
    assert datasets.locate("test:good.txt") == path


@pytest.mark.parametrize(
    ("file", "cause"), [("bad.txt", "hash is wrong"), ("busy.txt", "HTTP 429 Too Many Requests")]
)
def test_a_failed_download_names_its_cause(server, file, cause):
    with pytest.raises(mc.InputError, match=cause):
        datasets.locate(f"test:{file}")
    assert datasets.find("test", file) is None


@pytest.mark.parametrize("folder", ["test", "cache/data/test"])
@pytest.mark.parametrize("file", ["good.txt", "bad.txt"])
def test_a_file_placed_by_hand_is_checked(server, manticore, tmp_path, folder, file):
    (path := tmp_path / folder / file).parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    assert datasets.locate(f"test:{file}") == path
    path.write_bytes(CONTENT[:4])
    with pytest.raises(mc.InputError, match="cut short or changed"):
        mc.Catalogue.read(f"test:{file}")
    assert f"wrong hash: {path}" in manticore("data")
    assert path.read_bytes() == CONTENT[:4]
