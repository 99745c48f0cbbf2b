"""A scripted name server on loopback that keeps its own log.

    with NameServer({"a.test": Name("127.0.0.1", ttl_s=1)}) as names: ...

A name that is not in `zone` does not exist. The zone may be changed while the server runs.
"""

import threading
import time
from dataclasses import dataclass
from socketserver import BaseRequestHandler, ThreadingUDPServer
from typing import NamedTuple

from dnslib import QTYPE, RCODE, RR, A, DNSRecord


@dataclass
class Name:
    address: str = "127.0.0.1"
    ttl_s: int = 300
    broken: bool = False
    """Answer SERVFAIL."""
    held_until: threading.Event = None
    """Answer only once this is set."""


class Query(NamedTuple):
    name: str
    type: str
    at: float


class NameServer(ThreadingUDPServer):
    daemon_threads = True

    def __init__(self, zone, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.zone, self.log = zone, []
        self.flag = f"--dns=127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def asked(self, name):
        """When the name's IPv4 address was asked for."""
        return [query.at for query in self.log if (query.name, query.type) == (name, "A")]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseRequestHandler):
    def handle(self):
        data, channel = self.request
        question = DNSRecord.parse(data)
        query = Query(str(question.q.qname).lower().rstrip("."), QTYPE[question.q.qtype], time.time())
        self.server.log.append(query)
        name, reply = self.server.zone.get(query.name), question.reply()
        if name is None:
            reply.header.rcode = RCODE.NXDOMAIN
        elif name.held_until and not name.held_until.wait(30):
            return
        elif name.broken:
            reply.header.rcode = RCODE.SERVFAIL
        elif query.type == "A":
            reply.add_answer(RR(question.q.qname, rdata=A(name.address), ttl=name.ttl_s))
        if channel.fileno() >= 0:
            channel.sendto(reply.pack(), self.client_address)
