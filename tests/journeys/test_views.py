"""A site's views are sampled and parked, and no content goes with them. tests/applications does this on real sites."""

import secrets
from urllib.parse import parse_qsl, urlsplit

import pytest
from mazes import html, prose
from web import Answer, plain

NOINDEX = "<meta name=robots content=noindex>"
TITLES = [prose(n, 2).title().replace(" ", "_") for n in range(60)]


def query_of(hit):
    return dict(parse_qsl(urlsplit(hit.target).query))


def wiki(head=""):
    """Each article has a form, a history and a printable copy, and all are told apart by their queries alone."""

    def answer(hit):
        query = query_of(hit)
        title, action = query.get("title"), query.get("do")
        if hit.target == "/":
            return head + html("<h1>All pages</h1>", *((f"/wiki?title={each}", each) for each in TITLES), title="Index")
        if title not in TITLES:
            return None
        text, own = prose(title, 120), f"/wiki?title={title}"
        tabs = [(own, "Read"), *((f"{own}&do={each}", each) for each in ("edit", "history", "print"))]
        body = {
            "edit": f"<form method=post><textarea>{text}</textarea><input type=submit></form>",
            "history": "<ul><li>Created by the administrator, with no comment</ul>",
        }.get(action, f"<p>{text}")
        return head + NOINDEX * (action == "history") + html(f"<h1>{title}</h1>{body}", *tabs, title=title)

    return answer


def articles(site):
    return {site.url(f"/wiki?title={each}") for each in TITLES}


def views_asked(site):
    return [each for each in site.targets() if "&do=" in each]


def parked_views(softstep):
    return {trap["pattern"].partition("/")[2]: trap for trap in softstep.json("traps")["traps"]}


@pytest.mark.parametrize("head", ["", NOINDEX], ids=["open", "every page says noindex"])
def test_a_wiki_gives_its_articles_and_a_few_samples_of_each_view(serve, softstep, head):
    site = serve(wiki(head))
    softstep.crawl(site.url())
    assert len(views_asked(site)) <= 45  # of 180
    clean = set(softstep.pages("--clean"))
    assert articles(site) <= clean
    # With no word from the site, the first history cannot be told from content: its wording is new.
    assert len([url for url in clean if "&do=" in url]) <= bool(head)
    traps = parked_views(softstep)
    assert set(traps) == {f"wiki?do={each}&title=*" for each in ("edit", "history", "print")}
    assert {trap["reason"] for trap in traps.values()} == {"view"}
    assert "a form with little text" in traps["wiki?do=edit&title=*"]["evidence"]
    assert softstep.json("why", traps["wiki?do=edit&title=*"]["examples"][0])["state"] == "parked"


def test_views_stay_out_of_search_and_stay_views_after_a_recrawl(serve, softstep):
    site = serve(wiki())
    softstep.crawl(site.url())
    asked = set(views_asked(site))
    title = min(asked).partition("=")[2].partition("&")[0]
    softstep("recrawl", softstep.folder, "--all")
    assert set(views_asked(site)) == asked
    assert set(softstep.pages("--clean")) == articles(site) | {site.url()}
    hits = softstep.json("search", f'"{prose(title, 120)[:41]}"')["hits"]
    assert [hit["url"] for hit in hits] == [site.url(f"/wiki?title={title}")]


def test_an_allowed_view_is_fetched_and_is_no_noise(serve, softstep):
    site = serve(wiki())
    softstep.crawl(site.url())
    softstep.read("traps", softstep.folder, "--allow", parked_views(softstep)["wiki?do=history&title=*"]["id"])
    softstep.crawl()
    assert sum("do=history" in each for each in site.targets()) == len(TITLES)
    assert sum("do=edit" in each for each in site.targets()) <= 15
    assert not site.repeats()
    noise = [row["noise"] for url, row in softstep.pages("--fields", "url,noise").items() if "do=history" in url]
    assert "view" not in noise


@pytest.mark.parametrize("pages", [61, 75], ids=["before the first view", "among the samples"])
def test_views_are_known_beside_articles_of_an_earlier_run(serve, softstep, pages):
    site = serve(wiki())
    softstep.crawl(site.url(), "--max-pages", pages)
    softstep.crawl("--max-pages", "none")
    assert len(views_asked(site)) <= 45
    assert articles(site) <= set(softstep.pages("--clean"))


@pytest.mark.slow
def test_views_are_parked_by_two_workers_on_postgresql(serve, softstep, postgres):
    site = serve(wiki())
    softstep.crawl(site.url(), "--db", postgres.new_database(), "--workers", 2)
    assert len(views_asked(site)) <= 45
    assert set(softstep.pages("--clean")) == articles(site) | {site.url()}


def test_with_traps_only_reported_every_view_is_fetched(serve, softstep):
    site = serve(wiki())
    softstep.crawl(site.url(), "--traps", "report")
    assert len(views_asked(site)) == 3 * len(TITLES)
    assert len(parked_views(softstep)) == 3


def with_early_pages(early, pages):
    """Each of the early pages is fetched before any of the others. The host has shown that noindex is not its habit."""
    plain_pages = {f"/about{n}": html(prose(("about", n)), ("/feed", "Changes")) for n in range(4)}
    return {
        "/": html(prose("home"), *((each, "about") for each in plain_pages)),
        "/feed": html(prose("feed"), *((each, "change") for each in early), ("/index", "Index")),
        "/index": html(prose("index"), *((each, "page") for each in pages)),
        **plain_pages,
        **early,
        **pages,
    }


def noise_in(softstep, site, targets):
    rows = softstep.pages("--fields", "url,noise")
    return {rows[site.url(each)]["noise"] for each in targets}


@pytest.mark.parametrize("article", ["/wiki?title={}", "/wiki/{}", "/{}.html"])
@pytest.mark.parametrize("count", [3, 60])
def test_a_view_that_comes_before_its_article_is_a_view_once_the_article_comes(serve, softstep, article, count):
    def text(title):
        return f"<h1>{title}</h1><img src=/{title}.png><p>{prose(title, 120)}"

    titles = TITLES[:count]
    diffs = {f"/w?title={each}&rev=1704067200&do=diff": NOINDEX + html(text(each), title=each) for each in titles}
    pages = {article.format(each): html(text(each), title=each) for each in titles}
    site = serve(with_early_pages(diffs, pages))
    softstep.crawl(site.url(), "--order", "bfs")
    assert site.targets()[-count:] == list(pages)
    assert noise_in(softstep, site, diffs) == {"view"}
    assert noise_in(softstep, site, pages) == {None}
    assert [each.partition("?")[2] for each in parked_views(softstep)] == ["do=diff&rev=*&title=*"] * (count > 3)


NOT_THEIR_SUBJECTS = {
    "the first page of a thread": lambda n: prose(("first", n), 120),
    "a list that shows it among others": lambda n: "".join(f"<p>{prose((n, post), 120)}" for post in range(4)),
}


@pytest.mark.parametrize("show", NOT_THEIR_SUBJECTS.values(), ids=list(NOT_THEIR_SUBJECTS))
def test_a_page_that_says_noindex_keeps_its_text_from_a_simpler_url_with_other_text(serve, softstep, show):
    posts = {f"/t?topic={n}&post=7{n}": NOINDEX + html(prose((n, 0), 120)) for n in range(10, 22)}
    topics = {f"/t?topic={n}": html(show(n)) for n in range(10, 22)}
    site = serve(with_early_pages(posts, topics))
    softstep.crawl(site.url(), "--order", "bfs")
    assert site.targets()[-len(topics) :] == list(topics)
    assert "view" not in noise_in(softstep, site, posts | topics)


def test_a_view_whose_shape_is_not_parked_stays_one_until_it_changes(serve, softstep):
    texts = {"/wiki?title=Heron&do=print": prose("Heron", 120), "/wiki?title=Egret&do=print": prose("Egret", 120)}
    pages = {each.partition("&")[0]: html(text) for each, text in texts.items()}

    def printed(target):
        return lambda hit: f"{NOINDEX}<!-- {secrets.token_hex()} -->{html(texts[target])}"

    site = serve(with_early_pages(pages, {each: printed(each) for each in texts}))
    softstep.crawl(site.url(), "--order", "bfs")
    assert noise_in(softstep, site, texts) == {"view"}
    same, changed = texts
    texts[changed] = prose("a page of its own", 120)
    softstep("recrawl", softstep.folder, "--all")
    assert noise_in(softstep, site, [same]) == {"view"}
    assert noise_in(softstep, site, [changed]) == {None}


SELECTORS = {
    "short pages": lambda n: html(f"<h1>Item {n}</h1><p>{prose(n, 4)}"),
    "pages under one title": lambda n: html(prose(n, 60), title="Shop"),
    "pages that name the list as canonical": lambda n: "<link rel=canonical href=/list>" + html(prose(n, 60)),
    "pages with a form for comments": lambda n: html(f"{prose(n, 60)}<form><textarea></textarea></form>"),
    "pages that say noindex": lambda n: NOINDEX + html(prose(n, 60)),
    "pictures": lambda n: html(f"<img src=/p/{n}.jpg>", title="Gallery"),
    "thirty dead items first": lambda n: html(prose(n, 60)) if n >= 30 else None,
    "thirty empty items first": lambda n: html(prose(n, 60) if n >= 30 else "Nobody has written this yet."),
}


@pytest.mark.parametrize("show", SELECTORS.values(), ids=list(SELECTORS))
def test_a_parameter_that_selects_content_is_never_lost(serve, softstep, show):
    items = {f"/list?id={n}": show(n) for n in range(80)}
    site = serve({"/list": html(prose("list"), *((each, "item") for each in items)), **items})
    softstep.crawl(site.url("/list"))
    assert set(site.targets()) >= set(items)
    noise = softstep.pages("--fields", "url,noise")
    assert "view" not in [noise[site.url(f"/list?id={n}")]["noise"] for n in range(30, 80)]


def test_the_later_pages_of_a_list_are_followed_though_they_say_noindex(serve, softstep):
    def answer(hit):
        if hit.target.startswith("/post/"):
            return html(prose(hit.target), title=prose(hit.target, 3))
        number = int(query_of(hit).get("page", 0))
        posts = [(f"/post/{n}", prose(f"/post/{n}", 3)) for n in range(3 * number, 3 * number + 3)]
        return NOINDEX * bool(number) + html("", *posts, *[(f"/?page={number + 1}", "Older")] * (number < 49))

    site = serve(lambda hit: None if hit.target == "/robots.txt" else answer(hit))
    softstep.crawl(site.url())
    assert sum(each.startswith("/post/") for each in site.targets()) == 150


def test_an_item_that_is_linked_only_with_a_query_is_fetched_though_others_were_views_with_it(serve, softstep):
    def listing(name, items, query, onward):
        return html(prose(name), *((f"/item/{n}/{query}", "item") for n in items), *((each, "on") for each in onward))

    lists = {
        "/item/": listing("first", range(100, 130), "", ["/sorted"]),
        "/sorted": listing("sorted", range(100, 130), "?from=sorted1", ["/more"]),
        "/more": listing("more", range(130, 160), "?from=more2", []),
    }
    items = {f"/item/{n}/": html(prose(n, 60), title=prose(n, 2)) for n in range(100, 160)}
    site = serve(lambda hit: (lists | items).get(urlsplit(hit.target).path))
    softstep.crawl(site.url("/item/"), "--order", "bfs", "--scope", "host")
    before_more = site.targets()[: site.targets().index("/more")]
    assert 0 < sum("from=sorted" in each for each in before_more) < 30  # so the shape was parked
    assert {urlsplit(url).path for url in softstep.pages("--clean")} == {*lists, *items}


@pytest.mark.parametrize("spelling", ["/list?p={}", "/list/page/{}"])
def test_a_list_that_has_run_out_is_left(serve, softstep, spelling):
    def listing(n):
        body = "".join(f"<p>{prose((n, item), 12)}" for item in range(10)) if n <= 3 else "<p>No results."
        return html(
            f"<h1>Results, page {n}</h1>{body}", (spelling.format(n - 1), "Back"), (spelling.format(n + 1), "On")
        )

    site = serve({spelling.format(n): listing(n) for n in range(1, 1000)})
    softstep.crawl(site.url(spelling.format(1)), "--scope", "host")
    assert len(site.log) <= 300
    assert softstep.json("status")["parked"] == 1


NAMES = ["home", "about", "news", "contact"]
TOKENS = {
    "in the query": lambda name: f"/{name}?s={secrets.token_hex(16)}",
    "beside a parameter": lambda name: f"/view?zx=1{secrets.token_hex(5)}&name={name}",
    "in the path": lambda name: f"/app/{secrets.token_hex(16)}/{name}",
}


@pytest.mark.parametrize("link", TOKENS.values(), ids=list(TOKENS))
def test_a_token_is_learned_from_its_behaviour(serve, softstep, link):
    def answer(hit):
        name = next((each for each in NAMES if each in hit.target), "home")
        return html(f"<h1>{name}</h1>{prose(name)}", *((link(each), each) for each in NAMES), title=name)

    site = serve(lambda hit: None if hit.target == "/robots.txt" else answer(hit))
    softstep.crawl(site.url(), "--max-pages", 100)
    assert len(site.log) <= 25
    assert {row["title"] for row in softstep.export()} == set(NAMES)
    assert "token" in [trap["reason"] for trap in softstep.json("traps")["traps"]]


@pytest.mark.parametrize("spelling", ["section{}", "v{}_2024_notes"])
def test_the_name_of_a_wikis_page_is_no_token_though_its_views_are_all_alike(serve, softstep, spelling):
    names = [spelling.format(n) for n in range(12)]

    def answer(hit):
        name = hit.target.partition("id=")[2].partition("&")[0]
        if "do=login" in hit.target:
            later = names[names.index(name) + 1 :][:1]
            return html("Please log in.", *((f"/wiki?id={each}&do=login", "Log in") for each in later))
        onward = {"start": [f"id={names[0]}&do=login", "id=n1"], "n9": [f"id={each}" for each in names]}
        links = onward.get(name) or ([f"id=n{int(name[1:]) + 1}"] if name.startswith("n") else [])
        return html(prose(name), *((f"/wiki?{each}", "more") for each in links), title=name)

    site = serve(lambda hit: answer(hit) if "id=" in hit.target else None)
    softstep.crawl(site.url("/wiki?id=start"), "--order", "bfs")
    assert {f"/wiki?id={each}" for each in names} <= set(site.targets())


def test_a_hash_that_selects_content_is_no_token(serve, softstep):
    keys = [f"/doc?s={secrets.token_hex(16)}" for _ in range(40)]
    site = serve(
        {key: html(prose(key), *((each, "more") for each in keys[n + 1 : n + 3])) for n, key in enumerate(keys)}
    )
    softstep.crawl(site.url(keys[0]))
    assert set(site.targets()) >= set(keys)


def test_a_files_name_is_no_bar_where_such_names_have_led_to_pages(serve, softstep):
    names = ["a.py", "b.py", "c.txt", "logo.png", "site.css"]
    routes = {f"/tree/{name}": html(f"<h1>{name}</h1>{prose(name)}") for name in names}
    files = {f"/raw/{name}": plain(name) for name in names}
    site = serve({"/": html("", *((each, "file") for each in routes | files)), **routes, **files})
    softstep.crawl(site.url())
    assert set(site.targets()) == {"/", *routes, "/raw/a.py", "/raw/b.py", "/raw/c.txt"}


def test_text_that_a_reply_form_showed_first_is_still_its_pages_own(serve, softstep):
    post, comments = prose("post", 60), prose("comments", 200)
    form = "<form><textarea></textarea></form>"
    cancel = "<a rel=nofollow href='/?p=1&cpage=2'>Cancel reply</a>"
    site = serve(
        {
            "/": html(prose("home"), ("/?p=1", "A post")),
            "/?p=1": html(post + form, ("/?p=1&cpage=2&reply=7", "Reply"), title="A post"),
            "/?p=1&cpage=2&reply=7": html(post + comments + form + cancel, ("/", "Home"), title="A post"),
            "/?p=1&cpage=2": html(post + comments + form, title="A post"),
        }
    )
    softstep.crawl(site.url())
    assert softstep.pages("--fields", "url,noise")[site.url("/?p=1&cpage=2")]["noise"] is None


def test_a_link_header_that_names_another_type_is_not_followed(serve, softstep):
    links = '</api/1>; rel="alternate"; type="application/json", </de>; rel=alternate; type="text/html"'
    site = serve({"/": Answer(html("Hello"), headers={"Link": links})})
    softstep.crawl(site.url())
    assert site.targets() == ["/", "/de"]
