import gzip
import hashlib
import io
import random
import sys

import pytest
from PIL import Image, ImageDraw
from web import Answer, page

from softstep import Crawler, UsageError
from softstep.plugins import monitor
from softstep.plugins.monitor.passages import Work, words_of
from softstep.plugins.monitor.pictures import Gallery
from softstep.plugins.monitor.terms import Terms


def prose(seed, words):
    return " ".join(f"word{n}" for n in random.Random(seed).choices(range(500), k=words))


def drawing(seed):
    image, chance = Image.new("RGB", (400, 300), "white"), random.Random(seed)
    for _ in range(8):
        x, y = chance.randrange(300), chance.randrange(200)
        ImageDraw.Draw(image).ellipse((x, y, x + 100, y + 90), fill=tuple(chance.randbytes(3)))
    return image


def encoded(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


USES = [
    *(("Acme", use) for use in ["ACME", "Ácmé", "Асmе", "АСМЕ", "Ac\u200bm\u00ade", "Ａｃｍｅ", "𝐀𝐜𝐦𝐞"]),
    *[("Apple", "AppIe"), ("Google", "G00g1e"), ("Ørsted", "orsted"), ("Straße", "STRASSE"), ("C++", "c++")],
    *[("Acme Tools", "acme-tools"), ("Яндекс", "ЯНДЕКС"), ("100%", "100%")],
]


@pytest.mark.parametrize(("term", "use"), USES)
def test_a_term_is_found_and_quoted_as_written(term, use):
    assert [each.match for each in Terms([term]).find(f"ﬁne\u200b (Buy {use}™) now")] == [use]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("Acme", "Acmes acne Tacme Acme\u00adism"),
        ("mall", "mail MAIL"),
        ("mail", "mall"),
        ("lol", "101"),
        ("modem", "modern"),
    ],
)
def test_other_words_are_not_the_term(term, text):
    assert not list(Terms([term]).find(text))


def test_terms_in_host_names():
    hosts = ["acme-shop.test", "acrne.test", "roadrunner.test", "acmeshop.test"]
    assert [host for host in hosts if list(Terms(["Acme", "Road Runner"]).find(host, in_host=True))] == hosts[:3]


def test_terms_in_scripts_without_spaces():
    assert len(list(Terms(["任天堂", "Acme"]).find("これは任天堂とAcmeです"))) == 2


def test_an_edited_passage_is_found_but_scattered_phrases_are_not():
    words = prose(1, 1000).split()
    work = Work("essay", " ".join(words))
    edited = " ".join("other" if at % 12 == 11 else word for at, word in enumerate(words[300:358]))
    edited = edited.replace("o", "о")
    text = f"{prose(2, 3000)} {edited} {prose(3, 3000)}"
    assert work.find(text, words_of(text)).evidence == edited
    for text in [" ".join(" ".join(words[at : at + 7]) + " " + prose(at + 5, 40) for at in range(0, 900, 30)), ""]:
        assert work.find(text, words_of(text)) is None


def test_copies_match_their_own_original_alone(tmp_path):
    ring = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(ring).ellipse((80, 30, 319, 269), outline="navy", width=30)
    originals = [ring, *map(drawing, range(15))]
    for n, image in enumerate(originals):
        image.save(tmp_path / f"{n}.png")
    gallery = Gallery([str(tmp_path)])
    for n, image in enumerate(originals):
        for copy in (encoded(image.resize((100, 75)), "JPEG", quality=40), encoded(image.resize((600, 500)), "WEBP")):
            assert [each.source for each in gallery.find(copy)] == [str(tmp_path / f"{n}.png")]
    assert not [seed for seed in range(100, 130) if gallery.find(encoded(drawing(seed)))]


def test_plain_damaged_and_huge_images_match_nothing(tmp_path):
    Image.new("RGB", (64, 64), "white").save(tmp_path / "blank.png")
    Image.linear_gradient("L").save(tmp_path / "fade.png")
    (logo := drawing(1).convert("L").point(lambda v: 255 * (v > 200), "1")).save(tmp_path / "logo.png")
    gallery = Gallery([str(tmp_path)])
    plain = [Image.new("RGBA", (1, 1)), Image.new("L", (90, 90), 255), Image.linear_gradient("L").resize((50, 9))]
    assert gallery.find(encoded(logo.resize((800, 600))))
    for data in [*map(encoded, plain), encoded(logo.resize((8400, 6300))), encoded(logo)[:200], b""]:
        assert not gallery.find(data)


@pytest.mark.parametrize("live", [True, False], ids=["live", "reprocessed"])
def test_findings_name_their_captures_and_spare_own_hosts(serve, softstep, live):
    essay, fake = prose(1, 200), "аcme".encode("idna").decode() + ".test"
    (softstep.cwd / "essay.txt").write_text(essay)
    drawing(1).save(softstep.cwd / "logo.png")
    (softstep.cwd / "c.toml").write_text(
        "[plugins.monitor]\nterms = ['Acme']\ntexts = ['essay.txt']\nimages = 'logo.png'\nown_hosts = ['own.test']"
    )
    site = serve(
        {
            "/": page("/x", title="ACME deals", text=f"Асmе {prose(2, 900)} {essay} <img src=c.jpg><img src=d.png>"),
            "/x": page(text=f"Acmes {prose(3, 900)} <script>Acme</script>"),
            "/c.jpg": Answer(encoded(drawing(1).resize((200, 150)), "JPEG"), headers={"Content-Type": "image/jpeg"}),
            "/d.png": Answer(encoded(drawing(2)), headers={"Content-Type": "image/png"}),
            f"{fake}/": page(),
        }
    )
    seeds = [site.url(host=host) for host in ("own.test", "www.own.test", "notown.test", fake)]
    plugin = ["--plugin", "monitor", "--config", "c.toml"]
    softstep.crawl(*seeds, "--resolve", "*.test=127.0.0.1", *(plugin if live else ["--assets"]))
    if not live:
        asked = len(site.log)
        softstep("reprocess", softstep.folder, *plugin)
        assert len(site.log) == asked
    rows = softstep.export("rows")
    assert sorted((row["url"], row["kind"], row.get("where", "")) for row in rows) == [
        (seeds[2], "term", "text"),
        (seeds[2], "term", "title"),
        (seeds[2], "text", ""),
        (seeds[2] + "c.jpg", "image", ""),
        (seeds[3], "term", "host"),
    ]
    archive = b"".join(gzip.decompress(path.read_bytes()) for path in softstep.folder.glob("warc/*.gz"))
    pages = softstep.pages()
    for row in rows:
        body = softstep("cat", softstep.folder, row["url"], "--at", row["fetched_at"]).raw
        assert row["digest"] == f"sha256:{hashlib.sha256(body).hexdigest()}"
        assert row["evidence"] and row["record_id"] and row["record_id"].encode() in archive
        assert (row["digest"], row["fetched_at"]) == (pages[row["url"]]["digest"], pages[row["url"]]["fetched_at"])


BAD = {
    "nothing to look for": {},
    "terms takes text": {"terms": [3]},
    "no letter": {"terms": "\u200b"},
    "cannot read .*missing.txt": {"texts": "missing.txt"},
    "put short phrases in terms": {"texts": "just do it"},
    "cannot read .*missing.png": {"images": "missing.png"},
    "damaged, or none of": {"images": __file__},
    "not a host name": {"terms": "a", "own_hosts": "a.test, b.test"},
}


@pytest.mark.parametrize(("said", "options"), BAD.items())
def test_bad_options(tmp_path, said, options):
    with pytest.raises(UsageError, match=said):
        monitor.setup(Crawler(tmp_path), **options)


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "softstep.plugins.monitor.pictures")
    monkeypatch.setitem(sys.modules, "imagehash", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[monitor\]'"):
        monitor.setup(Crawler(tmp_path), images="logo.png")
