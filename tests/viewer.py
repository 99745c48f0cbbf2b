"""A crawl's dashboard on loopback, and a client for it."""

import http.client
import json
import socket
import threading
import time
from contextlib import closing, contextmanager
from urllib.parse import quote

from softstep import open_crawl
from softstep.results.dashboard import app


class Client:
    def __init__(self, port):
        self.port, self.origin = port, f"http://127.0.0.1:{port}"

    def __call__(self, target, method="GET", code=200, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, target, headers=headers)
            answer = connection.getresponse()
            text, self.headers = answer.read().decode(), answer.headers
        assert answer.status == code, text
        return text

    def indexed(self, query):
        deadline = time.monotonic() + 60
        while not (found := json.loads(self(f"/api/search?q={quote(query)}")))["complete"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return found


@contextmanager
def dashboard(folder):
    server = app.server(open_crawl(folder))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()
