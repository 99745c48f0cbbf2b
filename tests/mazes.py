"""The junkyard's generated sites, under a short name."""

from softstep.lab.junkyard.mazes import *  # noqa: F403
