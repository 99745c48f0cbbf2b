"""Does each site get its own cookies back, and no other's?"""

from evidence import TEST_NAMES
from web import Answer, page, redirect


def setting(*cookies, links=()):
    return Answer(page(*links), headers=[("Set-Cookie", cookie) for cookie in cookies])


def sent(site, target, host="127.0.0.1"):
    """The cookies of the last such request."""
    hit = [hit for hit in site.log if (hit.host, hit.target) == (host, target)][-1]
    return set(filter(None, hit.headers.get("cookie", "").split("; ")))


def test_cookies_come_back_by_path_until_they_are_replaced_or_expire(serve, softstep):
    cookies = [
        "kept=1",
        "changed=1; HttpOnly; SameSite=Lax",
        "dropped=1; Max-Age=3600",
        "shop=1; Path=/shop",
        "old=1; Expires=Thu, 01 Jan 1970 00:00:01 GMT",
        "secure=1; Secure",
    ]
    site = serve(
        {
            "/": setting(*cookies, links=["/shop/a", "/shopping", "/change"]),
            "/change": setting("changed=2", "dropped=; Max-Age=0", links=["/last"]),
        }
    )
    softstep.crawl(site.url(host="a.test"), TEST_NAMES)
    assert sent(site, "/shopping", "a.test") == {"kept=1", "changed=1", "dropped=1"}
    assert sent(site, "/shop/a", "a.test") == {"kept=1", "changed=1", "dropped=1", "shop=1"}
    assert sent(site, "/last", "a.test") == {"kept=1", "changed=2"}


def test_cookies_never_reach_another_site(serve, softstep):
    site, others = serve({}), ["b.test", "evila.test", "sub.a.test"]
    cookies = ["own=1", "planted=1; Domain=b.test", "suffix=1; Domain=test"]
    site.routes = {
        "a.test/": setting(*cookies, links=["/next", "/away", *(site.url("/next", host) for host in others)]),
        "a.test/away": redirect(site.url("/moved", "b.test")),
    }
    softstep.crawl(site.url(host="a.test"), TEST_NAMES, "--scope", "web")
    assert sent(site, "/next", "a.test") == {"own=1"}
    assert [sent(site, "/next", host) for host in others] == [set()] * 3
    assert sent(site, "/moved", "b.test") == set()


def test_a_domain_cookie_reaches_the_www_twin(serve, softstep):
    site = serve({"a.test/": lambda hit: redirect(site.url("/", "www.a.test"), **{"Set-Cookie": "a=1; Domain=a.test"})})
    site.routes["www.a.test/"] = page()
    softstep.crawl(site.url(host="a.test"), TEST_NAMES)
    assert sent(site, "/", "www.a.test") == {"a=1"}


def test_cookies_are_kept_across_a_resume(serve, softstep):
    site = serve({"/": setting("session=1", "lasting=1; Max-Age=3600", links=["/a"])})
    softstep.crawl(site.url(), "--max-pages", "1")
    assert site.targets() == ["/"]
    softstep.crawl("--max-pages", "none")
    assert sent(site, "/a") == {"session=1", "lasting=1"}


def gate(target, name):
    def guarded(hit):
        return page(f"/behind-{name}") if f"{name}=1" in hit.headers.get("cookie", "") else redirect(f"{target}?set=1")

    return {target: guarded, f"{target}?set=1": redirect(target, **{"Set-Cookie": f"{name}=1; Path=/"})}


def test_a_cookie_gate_is_passed_at_the_usual_pace(serve, softstep):
    itself = [redirect("/self", **{"Set-Cookie": "self=1"}), page("/behind-self")]
    site = serve({**gate("/", "seed"), "/behind-seed": page("/p", "/self"), **gate("/p", "p"), "/self": itself})
    softstep.crawl(site.url(), "--delay", "0.05")
    assert {"/behind-seed", "/behind-p", "/behind-self"} <= set(site.targets())
    assert site.repeats() == {("127.0.0.1", target): 2 for target in ("/", "/p", "/self")}
    assert min(site.host_gaps()) >= 0.05
    assert softstep.pages()[site.url("/p")]["status"] == 200


def test_a_true_loop_is_reported_even_if_it_sets_cookies(serve, softstep):
    def again(hit):
        return redirect("/p", **{"Set-Cookie": f"n={len(site.log)}"})

    site = serve({"/": page("/p"), "/p": redirect("/p?set=1"), "/p?set=1": again})
    softstep.crawl(site.url())
    assert max(site.repeats().values(), default=1) <= 2
    why = softstep.json("why", site.url("/p"))
    assert "loop" in f"{why['reason']} {why['detail']}"


def test_a_flood_of_cookies_does_not_grow_our_requests_without_bound(serve, softstep):
    def flood(hit):
        number = len(site.log)
        return setting(*(f"c{number}-{n}={'x' * 1000}" for n in range(50)), links=[f"/{number}"])

    site = serve(flood)
    softstep.crawl(site.url(), "--max-pages", "30")
    assert [row["status"] for row in softstep.export()] == [200] * 30
    assert 0 < len(site.log[-1].headers["cookie"]) < 200_000  # 180 cookies, as browsers keep, of 1,500
