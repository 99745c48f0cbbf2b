import hashlib
import io

import pytest
from PIL import Image
from web import Answer, page


def picture(shade, format="PNG"):
    Image.new("L", (8, 8), shade).save(file := io.BytesIO(), format)
    return file.getvalue()


def sent(body, type="image/png"):
    return Answer(body, headers={"Content-Type": type})


def name(body, ending="png"):
    return f"{hashlib.sha256(body).hexdigest()}.{ending}"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_each_png_is_saved_once_under_a_safe_name(serve, softstep):
    odd = "/..%2f..%2fCON" + "x" * 300 + ".png"
    targets = ["/a.png", "/A.png", "/w,1.png", "/2x.png", "/source.png", "/linked.png", odd, "/bare", "/blob"]
    bodies = {target: picture(shade) for shade, target in enumerate(targets)} | {"/twin.png": picture(0)}
    html = f"""<img src=a.png><img src=A.png srcset="w,1.png 1x,2x.png 2x"><a href=linked.png>x</a><a href=more>x</a>
        <picture><source srcset="source.png, twin.png 2x"><img src="{odd}"></picture><img src=bare><img src=blob>
        <img src=photo.jpg><img src=""><img src="data:image/png;base64,AAAA">"""
    routes = {target: sent(body) for target, body in bodies.items()}
    routes["/blob"] = sent(bodies["/blob"], "application/octet-stream")
    site = serve({**routes, "/": html, "/more": "<img src=a.png>"})
    softstep.crawl(site.url(), "--plugin", "images")
    rows, folder = softstep.export("rows"), softstep.folder / "images"
    assert sorted((r["url"], r["file"]) for r in rows) == sorted((site.url(t), name(b)) for t, b in bodies.items())
    assert files(folder) == {name(body): body for body in bodies.values()}
    assert sorted(site.targets()) == sorted([*bodies, "/", "/more"])
    assert softstep("cat", softstep.folder, site.url("/bare")).raw == bodies["/bare"]

    (folder / name(picture(1))).unlink()
    (folder / name(picture(2))).write_bytes(b"damaged")
    softstep("reprocess", softstep.folder, "--plugin", "images")
    assert files(folder) == {name(body): body for body in bodies.values()}
    assert sorted(softstep.export("rows"), key=str) == sorted(rows, key=str)
    assert not site.repeats()


def test_cut_false_and_forbidden_images_are_not_saved(serve, softstep):
    images = {
        "/docs/good.png": sent(picture(1)),
        "/docs/big.png": sent(picture(2) + bytes(5000)),
        "/docs/cut.png": sent([picture(3)[:-20]]),
        "/docs/false.png": sent(b"<html>Not found"),
        "/docs/secret.png": sent(picture(4)),
        "/outside.png": sent(picture(5)),
    }
    html = "".join(f"<img src={target}>" for target in images)
    site = serve({**images, "/docs/": html, "/robots.txt": sent("User-agent: *\nDisallow: /docs/s", "text/plain")})
    softstep.crawl(site.url("/docs/"), "--plugin", "images", "--max-size", "2000")
    assert list(files(softstep.folder / "images")) == [name(picture(1))]
    assert len(softstep.export("rows")) == 1
    assert set(images) - set(site.targets()) == {"/docs/secret.png", "/outside.png"}


def test_other_types_and_another_folder(serve, softstep):
    jpeg = picture(9, "JPEG")
    site = serve({"/": page("/a.jpg", "/b.png"), "/a.jpg": sent(jpeg, "image/jpeg")})
    (softstep.cwd / "c.toml").write_text("[plugins.images]\ntypes = ['jpg']\nfolder = 'out'")
    softstep.crawl(site.url(), "--plugin", "images", "--config", "c.toml")
    assert files(softstep.cwd / "out") == {name(jpeg, "jpg"): jpeg}
    assert "/b.png" not in site.targets()


@pytest.mark.parametrize(
    ("line", "said"), [("types = 'pgn'", "choose from png"), ("folder = 'c.toml'", "not a folder")]
)
def test_bad_options(serve, softstep, line, said):
    (softstep.cwd / "c.toml").write_text(f"[plugins.images]\n{line}")
    assert said in softstep.crawl(serve({}).url(), "--plugin", "images", "--config", "c.toml", code=2).stderr
