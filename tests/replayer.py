"""Index WARC files with pywb and replay them on loopback. Run by the Python that has pywb, in an empty folder.

The port is printed once it answers. There is no live collection, and every socket call is checked besides: one that
names anything but loopback is refused and noted in outside.log.
"""

import os
import shutil
import sys

LOOPBACK = (None, "localhost", "127.0.0.1", "::1")


def keep_inside(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        with open("outside.log", "a") as log:
            print(event, host, file=log)
        raise PermissionError(f"{event} {host}: not loopback")


def main():
    sys.addaudithook(keep_inside)
    from gevent.monkey import patch_all

    patch_all()
    from pywb.apps.frontendapp import FrontEndApp
    from pywb.manager.manager import main as manage
    from pywb.utils.geventserver import GeventServer, RequestURIWSGIHandler

    manage(["init", "crawl"])
    if sys.argv[1] == "--index":  # one that is ready, in place of pywb's own
        shutil.copy(sys.argv[2], "collections/crawl/indexes")
        for warc in sys.argv[3:]:
            shutil.copy(warc, "collections/crawl/archive")
    else:
        manage(["add", "crawl", *sys.argv[1:]])
    server = GeventServer(FrontEndApp(), port=0, hostname="127.0.0.1", handler_class=RequestURIWSGIHandler)
    os.write(1, b"%d\n" % server.port)
    server.ge.join(120)


if __name__ == "__main__":
    main()
