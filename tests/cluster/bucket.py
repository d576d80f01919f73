"""An S3 emulator on loopback, whose writes a test can count, fail and delay."""

import contextlib
import io
import logging
import os
import threading
import uuid

import pytest


class Bucket:
    """`before_write(path)` may return a status to answer with, in place of the write.

    `refusal(request)` may return a status and S3's code for it.
    """

    def __init__(self):
        from moto.server import DomainDispatcherApplication, create_backend_app

        self.store = DomainDispatcherApplication(lambda _: create_backend_app("s3"))
        self.before_write = self.after_write = lambda path: None
        self.refusal = lambda request: None
        self.name, self._one_at_a_time = uuid.uuid4().hex, threading.Lock()

    def __call__(self, request, respond):
        path, writes = request["PATH_INFO"], request["REQUEST_METHOD"] in ("PUT", "POST", "DELETE")
        if length := int(request.get("CONTENT_LENGTH") or 0):
            request["wsgi.input"] = io.BytesIO(request["wsgi.input"].read(length))
        if refusal := self.refusal(request):
            respond(f"{refusal[0]} Refused", [])
            return [f"<Error><Code>{refusal[1]}</Code><Message>no</Message></Error>".encode()]
        status, answer = writes and self.before_write(path), []
        if not status:
            with self._one_at_a_time:  # a real store's conditional write is atomic
                body = list(self.store(request, lambda *head: answer.extend(head)))
            status = writes and self.after_write(path)
        if status:
            respond(f"{status} Failed", [])
            return [b"<Error><Code>Failed</Code><Message>on purpose</Message></Error>"]
        respond(*answer)
        return body

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"


@contextlib.contextmanager
def serving():
    s3fs = pytest.importorskip("s3fs")
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, bucket := Bucket(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [x for x in os.environ if x.startswith("AWS_") or "proxy" in x.lower()]:
            patch.delenv(name)
        for name, value in {
            "ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "ACCESS_KEY_ID": "test",
            "SECRET_ACCESS_KEY": "test",
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(f"AWS_{name}", value)
        patch.setattr(s3fs.S3FileSystem, "read_timeout", 2)
        s3fs.S3FileSystem.clear_instance_cache()
        bucket.files = s3fs.S3FileSystem(use_listings_cache=False)
        bucket.files.mkdir(bucket.name)
        try:
            yield bucket
        finally:
            server.shutdown()
