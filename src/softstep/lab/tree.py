"""What is the junkyard's tree? Node N has the children 2N+1 and 2N+2, and its rank is its distance from node 0."""

import re

NODES = 1_048_579
NODE_PATH = re.compile(r"/node_(0|[1-9][0-9]{0,8})\.html$", re.ASCII)
"""Search with it: behind a proxy, the tree may be under a prefix."""
MAX_NODES = 10**9


def path_of(node: int) -> str:
    return f"/node_{node}.html"


def children(node: int, nodes: int) -> range:
    return range(2 * node + 1, min(2 * node + 3, nodes))


def rank(node: int) -> int:
    return (node + 1).bit_length() - 1
