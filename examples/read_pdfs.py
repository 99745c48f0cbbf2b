"""Read a site's PDF files and follow the links in them: pip install pypdf; python read_pdfs.py URL"""

import io
import sys

from pypdf import PdfReader

import softstep

crawler = softstep.Crawler("pdfs.crawl", delay=0.5)


@crawler.on_page(type="application/pdf")
def pdf(page: softstep.Page):
    for number, sheet in enumerate(PdfReader(io.BytesIO(page.body)).pages, 1):
        yield {"url": page.url, "page": number, "text": sheet.extract_text()}
        for note in sheet.annotations or ():
            if "/A" in note.get_object():
                yield page.follow(note.get_object()["/A"].get("/URI"))


crawler.run(sys.argv[1])
for row in softstep.open_crawl("pdfs.crawl").rows():
    print(row["url"], row["page"], repr(row["text"][:80]))
