import asyncio

import pytest
from authorities import Certificate

from softstep.model.http import Request
from softstep.model.url import parse_url
from softstep.net.fetch import Fetcher
from softstep.net.issuers import issuers_in


class Client:
    """Drives a fetcher as the scheduler does. Every name is at 127.0.0.1."""

    def __init__(self, loop, ca_file, spool):
        self._loop, self._waiting = loop, []
        self.replies, self.needed = [], []

        async def make():
            return Fetcher(
                timeout_s=30,
                ca_file=ca_file,
                connections=16,
                spool=spool,
                sent=lambda: None,
                freed=lambda: None,
                failed=self._failed,
            )

        self.fetcher = loop.run_until_complete(make())

    def _failed(self, error):
        for future in self._waiting:
            if not future.done():
                future.set_exception(error)

    def together(self, urls, proxy="", **more):
        self._waiting = [self._loop.create_future() for _ in urls]
        for url, future in zip(urls, self._waiting, strict=True):
            request = Request(parse_url(url), "" if proxy else "127.0.0.1", [], 1 << 20, proxy=proxy, **more)
            self.fetcher.start(request, lambda: True, future.set_result)
        replies = self._loop.run_until_complete(asyncio.gather(*self._waiting))
        for reply in replies:
            assert not (reply.mended and reply.needs) and (reply.fault or not (reply.mended or reply.needs))
        self.replies += replies
        return replies

    def once(self, url, **more):
        return self.together([url], **more)[0]

    def get(self, url, issuers=None, **more):
        """The last reply, after asking again as often as the fetcher says. `issuers` has the file at each URL."""
        for _ in range(12):
            reply = self.once(url, **more)
            if reply.needs:
                assert reply.needs not in self.needed
                self.needed.append(reply.needs)
                self.fetcher.supply(reply.needs, issuers_in((issuers or {}).get(reply.needs, b"")))
            elif not reply.mended:
                return reply
        raise AssertionError("the fetcher never gave up")


@pytest.fixture
def root():
    return Certificate("Root")


@pytest.fixture
def new_client(tmp_path, monkeypatch):
    for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    loop, clients = asyncio.new_event_loop(), []

    def start(ca_file=None):
        clients.append(Client(loop, ca_file, str(tmp_path)))
        return clients[-1]

    yield start
    for client in clients:
        client.fetcher.close()
    loop.close()


@pytest.fixture
def client(new_client, root, tmp_path):
    """It trusts `root`."""
    return new_client(root.saved(tmp_path / "root.pem"))
