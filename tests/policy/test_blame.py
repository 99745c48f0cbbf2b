import pytest

from softstep.model.http import Cut, Fault, Payload, Reply, read_head
from softstep.policy.blame import Blame, blame, is_ours


def reply(answer, elapsed_s=0.0, **more):
    fault = answer if isinstance(answer, Fault) else None
    head = None if fault else read_head(f"HTTP/1.1 {answer}".encode())
    return Reply(None, 0, elapsed_s, True, head, Payload(), fault=fault, **more)


BLAMED = {
    "404 x": Blame.NOTHING,
    "401 x": Blame.NOTHING,
    "500 x": Blame.PAGE,
    Fault.PROTOCOL: Blame.PAGE,
    "403 x": Blame.FORBIDDEN,
    "402 x": Blame.FORBIDDEN,
    "999 x": Blame.FORBIDDEN,
    "503 x": Blame.GATEWAY,
    "522 x": Blame.GATEWAY,
    "503 x\r\nRetry-After: 1": Blame.HOST,
    Fault.CONNECT: Blame.HOST,
    "429 x": Blame.THROTTLE,
    "403 x\r\nRetry-After: 1": Blame.THROTTLE,
    Fault.TIMEOUT: Blame.SILENCE,
}


@pytest.mark.parametrize(("answer", "blamed"), BLAMED.items())
def test_blame(answer, blamed):
    assert blame(reply(answer)) is blamed


OURS = {
    "a body cut while we were stopped": (reply("200 x", 35, cut=Cut.TIME), 35, True),
    "a connection lost while the machine slept": (reply(Fault.DROPPED, 0.1), 600, True),
    "a whole answer needs no excuse": (reply("500 x", 35), 35, False),
    "a short stall does not explain a long wait": (reply(Fault.TIMEOUT, 30), 2, False),
    "a server that needs HTTP/1.1": (reply(Fault.PROTOCOL, mended=True), 0, True),
}


@pytest.mark.parametrize(("given", "stalled_s", "ours"), OURS.values(), ids=list(OURS))
def test_our_own_faults(given, stalled_s, ours):
    assert is_ours(given, stalled_s) is ours
