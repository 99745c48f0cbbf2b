"""What does a search give back? Plain text throughout: whoever shows it must escape it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    score: float
    snippet: str
    highlights: list[tuple[int, int]]
    """Where the query's words start and end in the snippet, in code points. In order, and apart."""


@dataclass(frozen=True)
class Hits:
    total: int
    hits: list[Hit]
