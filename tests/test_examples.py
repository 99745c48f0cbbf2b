"""The programs in examples/, run as a user would."""

import io
import subprocess
import sys
from pathlib import Path

from pypdf import PdfWriter
from pypdf.annotations import Link
from pypdf.generic import ContentStream, DictionaryObject, NameObject
from web import Answer, page

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name, site, cwd):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, site.url()], cwd=cwd, capture_output=True, text=True, timeout=90
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_the_scraper_pages_through_a_catalogue(serve, tmp_path):
    site = serve(
        {
            "/": '<article class=book><a href="/emma">Emma</a></article><a class=next href="/?page=2">next</a>',
            "/?page=2": '<article class=book><a href="/kim">Kim</a></article>',
            "/emma": "<h1>Emma</h1><p class=price>£5</p>",
            "/kim": "<h1>Kim</h1><p class=price>$7</p>",
        }
    )
    assert sorted(run("scrape_books.py", site, tmp_path)) == [
        f"Emma\t£5\t{site.url()}",
        f"Kim\t$7\t{site.url('/?page=2')}",
    ]


def test_pdf_files_are_read_and_their_links_followed(serve, tmp_path):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    site = serve({"/": page("/report.pdf"), "/cited": page()})
    writer, file, content = PdfWriter(), io.BytesIO(), ContentStream(None, None)
    sheet = writer.add_blank_page(200, 200)
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    sheet[NameObject("/Resources")] = names(Font=names(F1=font))
    content.set_data(b"BT /F1 12 Tf 10 100 Td (Annual report) Tj ET")
    sheet.replace_contents(content)
    writer.add_annotation(0, Link(rect=(0, 0, 9, 9), url=site.url("/cited")))
    writer.write(file)
    site.routes["/report.pdf"] = Answer(file.getvalue(), headers={"Content-Type": "application/pdf"})
    assert run("read_pdfs.py", site, tmp_path) == [f"{site.url('/report.pdf')} 1 'Annual report'"]
    assert "/cited" in site.targets()
    assert len((EXAMPLES / "read_pdfs.py").read_text().splitlines()) < 30


def test_the_link_filter_skips_and_prefers(serve, tmp_path):
    site = serve({"/": '<a href="/a">About</a><a href="/b">Print version</a><a href="/c">Release notes</a>'})
    run("filter_links.py", site, tmp_path)
    assert [target for target in site.targets() if len(target) < 3] == ["/", "/c", "/a"]


def test_the_async_program_reports_events_and_rows(serve, tmp_path):
    site = serve({"/": page(text="again " * 1000)})
    *events, total = run("crawl_async.py", site, tmp_path)
    assert events == [f"fetched {site.url()}"]
    assert int(total.split()[0]) > 5000


def test_the_plug_in_lists_headings(serve, softstep):
    site = serve({"/": "<h1>One</h1><h3>Three</h3>"})
    softstep.crawl(site.url(), "--plugin", EXAMPLES / "headings.py")
    assert softstep.export("rows") == [{"url": site.url(), "level": "h1", "text": "One"}]
