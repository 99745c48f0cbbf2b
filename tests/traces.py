"""Everywhere that a crawl could leave a secret."""

import gzip


def traces(softstep, *runs, urls=()):
    """The bytes of each place, by name: the runs' output, every file in the test's folder, and what commands tell."""
    told = [softstep("export", softstep.folder), softstep("status", softstep.folder)]
    told += [softstep("why", softstep.folder, url, "--json", code=None) for url in urls]
    places = {f"{done.args[3]} #{n}": done.raw + done.stderr.encode() for n, done in enumerate([*runs, *told])}
    for path in softstep.cwd.rglob("*"):
        if path.is_file():
            places[path.name] = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    assert "crawl.db" in places
    return places


def holding(places, *secrets):
    return sorted(name for name, data in places.items() if any(secret.encode() in data for secret in secrets))
