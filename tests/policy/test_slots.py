import pytest

from softstep.model.lease import Slots
from softstep.model.states import Wait
from softstep.policy.gate import Gate
from softstep.policy.pace import Gap
from softstep.policy.slots import Demand, usable

FREE = [0.25, 0.5, 0.75, 1.0, 1.25]
BOOKINGS = {
    "no host, no slot": ([], [], []),
    "a host's gap leaves slots to others": ([Demand(0, 1.0, 9, "a", 0)], [], [0.25, 1.25]),
    "no more slots than URLs": ([Demand(0, 0, 2, "a", 0)], [], [0.25, 0.75]),
    "a slot already held counts": ([Demand(0, 1.0, 9, "a", 0)], [0.1], [1.25]),
    "hosts on one server keep its gap": ([Demand(0, 9, 1, "a", 0.4)] * 2, [], [0.5, 1.0]),
    "hosts on two servers do not": ([Demand(0, 9, 1, "a", 0), Demand(0, 9, 1, "b", 0)], [], [0.25, 0.5]),
}


@pytest.mark.parametrize(("demands", "held", "booked"), BOOKINGS.values(), ids=list(BOOKINGS))
def test_a_worker_books_only_what_it_can_use(demands, held, booked):
    assert usable(demands, 0.3, held, FREE, 1) == booked


def test_a_slot_lets_one_request_through_and_is_not_saved_up():
    gate = Gate(ip_gap_s=0, per_host=1, concurrency=9, rate=4, now=0, shares_rate=True)
    for host in range(3):
        gate.line_up(gate.join(host, str(host), Gap(0, Wait.DELAY), ready_at=0, server_ready_at=0))
    assert gate.next_lane(5) is None
    gate.add_slots(Slots([6, 7, 8], 1))
    assert (gate.next_lane(5.99), gate.next_at()) == (None, 6)
    gate.admit(gate.next_lane(6), 6)
    assert [gate.next_lane(6), gate.next_lane(7.1), gate.next_at()] == [None, None, 8]
