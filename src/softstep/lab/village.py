"""What does the demo crawl? Six hosts on one address, with the things that real sites do."""

from html import escape

from softstep.lab.server import Request, Response

DOMAIN = "village.test"
HOME = f"www.{DOMAIN}/"
FORBIDDEN = f"library.{DOMAIN}/staff/loans"
COPY = f"bakery.{DOMAIN}/print/rye"
DISALLOWED = {f"library.{DOMAIN}": "/staff/"}
"""The path that a host's robots.txt keeps crawlers out of."""
TRAP = f"library.{DOMAIN}/cellar/"
STAIRS = "down/" * 12
"""Every page of the trap links to this, below itself. It is so steep because a short crawl cannot judge a trap by its
pages: that takes fifty or more. This one soon meets the limit on a URL's depth."""
_ALIAS, _MIRROR = f"old.{DOMAIN}", f"allotments.{DOMAIN}"

# Each page's title, text and links. A link that starts with no slash names a host of the village.
_PAGES = {
    "www/": ("The village", "Four doors on one street.", "garden/ library/ bakery/ /news /history /fair"),
    "www/news": ("News", "The footbridge is open again.", "/ /history#bridge /map.pdf garden/pond"),
    "www/history": ("History", "First a ford, then a mill, then a bridge.", "/news?utm_source=history /mill"),
    "www/mill": ("The mill", "It still grinds the bakery's rye.", "bakery/rye"),
    "www/summer-fair": ("Summer fair", "On the green, on the longest day.", "/ bakery/buns"),
    "bakery/": ("Bakery", "The oven is lit at four.", "/rye /buns /hours www/"),
    "bakery/rye": ("Rye bread", "Flour, water, salt and two days.", "/ /print/rye www/mill"),
    "bakery/buns": ("Cardamom buns", "Saturdays only.", "/ /hours old/ old/news old/history old/mill old/summer-fair"),
    "bakery/hours": ("Opening hours", "From seven until the shelves are bare.", "/"),
    "library/": ("Library", "One room and a stove.", "/novels /atlases /staff/loans /poems /cellar/ www/"),
    "library/novels": ("Novels", "Shelved by the weight of the book.", "/ /atlases"),
    "library/atlases": ("Atlases", "Some of the coasts have moved.", "/ www/history"),
    "library/staff/loans": ("Loans", "No crawler should be reading this.", "/"),
    "garden/": (
        "Garden",
        "Please shut the gate.",
        "/beans /pond /bees /roses /shed /compost /orchard /herbs allotments/",
    ),
    "garden/beans": ("Beans", "Sown in May, after the last frost.", "/ /bees"),
    "garden/pond": ("The pond", "Newts were seen in March.", "/ library/atlases"),
    "garden/bees": ("Bees", "Three hives behind the hedge.", "/ bakery/buns"),
    "garden/roses": ("Roses", "Pruned hard before the buds break.", "/"),
    "garden/shed": ("The shed", "Bring back whatever you borrow.", "/"),
    "garden/compost": ("Compost", "Peelings and leaves, but no bones.", "/"),
    "garden/orchard": ("Orchard", "Windfalls belong to whoever finds them.", "/"),
    "garden/herbs": ("Herbs", "Mint has escaped its pot.", "/"),
}
_COPIES = {"bakery/print/rye": "bakery/rye"}
_REDIRECTS = {"www/fair": "/summer-fair"}


def url_of(place: str, port: int) -> str:
    """`place` is a host name and a path."""
    return "http://" + place.replace("/", f":{port}/", 1)


def answer(request: Request, port: int) -> Response:
    if request.target == "/robots.txt":
        rules = f"User-agent: *\nDisallow: {DISALLOWED.get(request.host, '')}\n"
        return Response(body=rules.encode(), content_type="text/plain")
    if request.host == _ALIAS:
        return Response(301, headers=(("Location", url_of(f"www.{DOMAIN}{request.target}", port)),))
    if (request.host + request.target).startswith(TRAP):
        return Response(body=f'<!doctype html>\n<title>Cellar</title>\n<a href="{STAIRS}">More stairs</a>\n'.encode())
    name = "garden" if request.host == _MIRROR else request.host.removesuffix(f".{DOMAIN}")
    place = name + request.target.partition("?")[0]
    if place in _REDIRECTS:
        return Response(301, headers=(("Location", _REDIRECTS[place]),))
    if not (page := _PAGES.get(_COPIES.get(place, place))):
        return Response(404, b"<!doctype html><title>Not found</title>\n")
    title, text, links = page
    items = "".join(f'<li><a href="{escape(_href(link, port))}">{escape(link)}</a>\n' for link in links.split())
    html = f"<!doctype html>\n<title>{title}</title>\n<h1>{title}</h1>\n<p>{text}</p>\n<ul>\n{items}</ul>\n"
    return Response(body=html.encode())


def _href(link: str, port: int) -> str:
    return link if link.startswith("/") else url_of(link.replace("/", f".{DOMAIN}/", 1), port)
