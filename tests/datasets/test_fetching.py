import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from paleoml.datasets import fetching

CONTENT = b"site,taxon\n" * 1000
PINNED = fetching.PinnedFile("lab/data", "abc", "my file.csv", hashlib.sha256(CONTENT).hexdigest())


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(429 if len(self.server.asked) <= self.server.busy else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Mirror)
    server.asked, server.body, server.busy = [], CONTENT, 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("PALEOML_DATA_MIRROR", f"http://ana:hunter2@127.0.0.1:{server.server_port}")
    monkeypatch.setattr(fetching.pooch, "os_cache", lambda name: tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once_from_its_pinned_address(mirror):
    assert [fetching.download_file(PINNED).read_bytes() for _ in range(2)] == [CONTENT] * 2
    assert mirror.asked == ["/lab/data/abc/my%20file.csv"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (CONTENT.upper(), "does not have its pinned checksum"),
        (CONTENT[:99], "could not be downloaded"),
    ],
    ids=["wrong checksum", "cut connection"],
)
def test_a_bad_download_leaves_nothing_and_can_be_repeated(mirror, tmp_path, body, message):
    mirror.body = body
    with pytest.raises(fetching.Unavailable, match=message) as raised:
        fetching.download_file(PINNED)
    assert "hunter2" not in str(raised.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    mirror.body = CONTENT
    assert fetching.download_file(PINNED).read_bytes() == CONTENT


def test_a_folder_mirror_is_checked_too(monkeypatch, tmp_path):
    monkeypatch.setenv("PALEOML_DATA_MIRROR", str(tmp_path))
    with pytest.raises(fetching.Unavailable, match="turkana could not be had: the mirror"):
        fetching.write_dataset("turkana", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    (tmp_path / "lab/data/abc").mkdir(parents=True)
    (tmp_path / "lab/data/abc/my file.csv").write_bytes(b"other")
    with pytest.raises(fetching.Unavailable, match="pinned checksum"):
        fetching.download_file(PINNED)


def test_a_busy_server_is_asked_again(mirror):
    mirror.busy = 1
    assert fetching.download_file(PINNED).read_bytes() == CONTENT
    assert len(mirror.asked) == 2


def test_a_mirror_may_be_a_file_address(monkeypatch, tmp_path):
    (tmp_path / "a mirror/lab/data/abc").mkdir(parents=True)
    (tmp_path / "a mirror/lab/data/abc/my file.csv").write_bytes(CONTENT)
    monkeypatch.setenv("PALEOML_DATA_MIRROR", (tmp_path / "a mirror").as_uri())
    assert fetching.download_file(PINNED).read_bytes() == CONTENT
