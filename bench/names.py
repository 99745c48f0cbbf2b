"""Answer DNS queries on loopback, for the hosts of a generated web and no others."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from dnslib import QTYPE, RCODE, RR, A, DNSRecord

TTL_S = 300


@contextmanager
def serve(places: Mapping[str, str]) -> Iterator[str]:
    """Gives the server's ADDRESS:PORT."""
    done = threading.Event()

    def answer() -> None:
        while not done.is_set():
            with suppress(TimeoutError):
                packet, client = server.recvfrom(4096)
                reply = DNSRecord.parse(packet).reply()
                if not (address := places.get(str(reply.q.qname).lower().rstrip("."))):
                    reply.header.rcode = RCODE.NXDOMAIN
                elif reply.q.qtype == QTYPE.A:
                    reply.add_answer(RR(reply.q.qname, rdata=A(address), ttl=TTL_S))
                server.sendto(reply.pack(), client)

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)  # look-ups come by the hundred
        server.bind(("127.0.0.1", 0))
        server.settimeout(0.2)
        thread = threading.Thread(target=answer)
        thread.start()
        try:
            yield f"127.0.0.1:{server.getsockname()[1]}"
        finally:
            done.set()
            thread.join()
