"""The store on an S3 server that fails now and then."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from moto.server import create_backend_app
from werkzeug import Client, Response
from werkzeug.serving import make_server

from study.store import location
from study.store.files import Files, StoreError


class FlakyS3:
    """moto's S3, behind errors that are given for a request's next attempts."""

    def __init__(self):
        self.errors = {}  # by method and key
        self._s3 = create_backend_app("s3")
        assert Client(self._s3).put("/bucket").status_code == 200

    def __call__(self, environ, start_response):
        request = environ["REQUEST_METHOD"], environ["PATH_INFO"].rpartition("/")[2]
        if not self.errors.get(request):
            return self._s3(environ, start_response)
        status, code = self.errors[request].pop()
        body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
        return Response(body, status)(environ, start_response)


@pytest.fixture
def s3(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    flaky = FlakyS3()
    server = make_server("127.0.0.1", 0, flaky, threaded=True)
    threading.Thread(target=server.serve_forever).start()
    yield flaky, Files(f"s3://bucket/runs?endpoint_override=http://127.0.0.1:{server.port}")
    server.shutdown()


def test_passing_errors_are_retried_more_often_than_pyarrow_would(s3):
    server, files = s3
    stored = {"short": b"less than an error", "long": b"more than an error" * 100}
    for name, content in stored.items():
        files.write(name, content)
    passing = [(503, "SlowDown"), (500, "InternalError"), (503, "ServiceUnavailable")]
    requests = [("PUT", "new"), ("GET", "short"), ("GET", "long")]
    server.errors = {request: [*passing] for request in requests}
    with ThreadPoolExecutor() as pool:
        written = pool.submit(files.write, "new", b"added")
        assert [*pool.map(files.read, stored)] == [*stored.values()]
    written.result()
    assert files.read("new") == b"added"
    assert not any(server.errors.values())


def test_a_refusal_is_not_retried(s3):
    server, files = s3
    server.errors = {("PUT", "new"): [(403, "AccessDenied")]}
    with pytest.raises(StoreError, match=r"ACCESS_DENIED.*the credentials"):
        files.write("new", b"added")


@pytest.mark.parametrize(
    ("endpoint", "key", "may_ask"),
    [
        ("https://s3.example", None, True),
        ("https://s3.example", "key", False),
        ("http://127.0.0.1:9000", None, False),
    ],
)
def test_an_address_keeps_its_options_and_an_instances_credentials(
    monkeypatch, endpoint, key, may_ask
):
    monkeypatch.setattr(location.fs, "S3FileSystem", dict)  # so that nothing is contacted
    monkeypatch.setattr(location.os, "environ", {"AWS_ACCESS_KEY_ID": key} if key else {})
    address = f"s3://b/runs?endpoint_override={endpoint}&force_virtual_addressing=true"
    options, _ = location.open_location(location.complete(address))
    assert (options["endpoint_override"], options["force_virtual_addressing"]) == (endpoint, True)
    assert ("AWS_EC2_METADATA_DISABLED" not in location.os.environ) == may_ask
