"""The work on one body, on the samples of one layout, or on two versions. `serve` does one job after another."""

import pickle
import resource
import signal
import sys
import warnings
from contextlib import suppress
from difflib import unified_diff
from typing import NamedTuple

from turbohtml import Document

from softstep.model.content import PageContent
from softstep.model.noise import Sketch
from softstep.model.url import stored_url
from softstep.parse.blocks import text_of
from softstep.parse.content.extract import Content, extract, learn_template, plainly
from softstep.parse.content.template import Template
from softstep.parse.html import Markup, decode, parse_tree
from softstep.parse.minhash import gist_of, sketch_of
from softstep.parse.noise import may_be_farm, noise_of
from softstep.results.language import declared_language, language_of

MAX_BYTES, MAX_TAGS = 20_000_000, 800_000
MAX_MEMORY = 1_000_000_000
_GROWTH, _ROOM_CHARS = 20, 1_000_000
"""A page's Markdown may be so many times its size, and this much more."""
_SHORT_CHARS = 3000
"""A page with more content than this is no notice."""


class SetAsideError(Exception):
    """Its words follow "the page"."""


class Source(NamedTuple):
    data: bytes
    charset: str | None

    def tree(self) -> Document:
        if len(self.data) > MAX_BYTES or self.data.count(b"<") > MAX_TAGS:
            raise SetAsideError(f"has over {MAX_BYTES // 1_000_000} MB or {MAX_TAGS:,} tags")
        return parse_tree(self.data, self.charset)


class Learn(NamedTuple):
    samples: list[Source]

    @property
    def sizes(self) -> list[int]:
        return [len(each.data) for each in self.samples]

    def run(self) -> Template | None:
        return learn_template(each.tree() for each in self.samples)


class Read(NamedTuple):
    url: str
    title: str
    source: Source
    content_language: str | None
    template: Template | None
    select: str | None = None
    problem: str | None = None
    """Why it is to be read plainly, as a stream of tags."""

    @property
    def sizes(self) -> list[int]:
        return [len(self.source.data)]

    def run(self) -> PageContent:
        if self.problem:
            return self._reading(plainly(decode(*self.source)[0]), may_be_noise=False)
        tree = self.source.tree()
        is_scattered = may_be_farm(tree)
        content = extract(tree, self.url, self.template, self.select)
        if len(content.markdown) + len(content.text) > _GROWTH * len(self.source.data) + _ROOM_CHARS:
            raise SetAsideError(f"would give text of over {_GROWTH} times its size")
        return self._reading(content, may_be_noise=is_scattered or len(content.text) < _SHORT_CHARS)

    def _reading(self, content: Content, *, may_be_noise: bool) -> PageContent:
        path = stored_url(self.url).path
        whole = text_of(Markup(*self.source)) if may_be_noise else None
        noise = whole and noise_of(whole)
        # Some hosts send their home page as a 404.
        gist = gist_of(whole, path) if whole and whole.blocks and path != "/" else None
        declared = declared_language(self.source.data[:4000].decode("latin-1"), self.content_language)
        sketch = Sketch(*sketch_of(f"{self.title} {content.heading}", content.text), gist)
        language = language_of(content.text, declared)
        return PageContent(
            self.url, content.markdown, content.text, language, noise and noise.value, sketch, self.problem
        )

    def given_up(self, problem: str) -> PageContent:
        return PageContent(self.url, "", "", None, None, Sketch(0, b"", [], None), problem)


class Compare(NamedTuple):
    old: str
    new: str
    old_label: str
    new_label: str

    @property
    def sizes(self) -> list[int]:
        return [len(self.old), len(self.new)]

    def run(self) -> str:
        old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (self.old, self.new))
        return "".join(f"{line}\n" for line in unified_diff(old, new, self.old_label, self.new_label, lineterm=""))


Job = Learn | Read | Compare


class Failure(NamedTuple):
    problem: str


def attempt(job: Job) -> Template | PageContent | str | Failure | None:
    """Whatever a page does to a parser, the other pages are still wanted."""
    try:
        return job.run()
    except SetAsideError as error:
        return Failure(str(error))
    except MemoryError:
        return Failure("takes too much memory")
    except Exception as error:
        return Failure(f"raised {type(error).__name__}: {str(error)[:200]}")


def serve(cpu_s: float) -> None:
    """A job that takes too long ends the process, even inside the parser's C code."""
    jobs, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    warnings.simplefilter("ignore")
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    pickle.dump("ready", answers)
    answers.flush()
    while jobs.peek(1):  # type: ignore[union-attr]
        job = pickle.load(jobs)
        signal.setitimer(signal.ITIMER_PROF, cpu_s)
        answer = attempt(job)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(answer, answers)
        answers.flush()
