"""Which links would log us out or change something, and which only lead to pages about that?"""

import pytest

from softstep.policy import actions

ACTIONS = [
    "/logout",
    "/logout/",
    "/accounts/log-out/",
    "/users/sign_out",
    "/blog/users/sign_out",
    "/logout.html",
    "/Account/LogOff",
    "/logout.php",
    "/doku.php?id=start&do=logout",
    "/index.php?title=Special:UserLogout",
    "/index.php/Spezial:Abmelden",
    "/?logout",
    "/?page=logout",
    "/d%C3%A9connexion",
    "/cerrar-sesion",
    "/%D0%B2%D1%8B%D1%85%D0%BE%D0%B4",
    "/unsubscribe?list=3",
    "/news/unsubscribe",
    "/admin/user/3/delete/",
    "/posts/delete/3",
    "/blog/delete/5",
    "/news/delete?id=3",
    "/articles/5/delete-comment",
    "/deleteUser.do?id=3",
    "/files/delete/report.pdf",
    "/files/map.png?action=delete",
    "/w?action=edit&title=Bee",
    "/w?title=Bee&action=watch",
    "/cart/add/3",
    "/cart?add=3",
    "/cart.php?action=add&id=3",
    "/?add-to-cart=12",
    "/p?id=3&_wpnonce=ab12",
    "/mod.php?sesskey=x1",
]
PAGES = [
    "/",
    "/about",
    "/blog/how-to-log-out",
    "/how-to-log-out",
    "/articles/logging-out",
    "/wiki/Logout",
    "/wiki/Log_out",
    "/docs/delete",
    "/help/delete-your-account",
    "/2021/05/delete-facebook",
    "/manual/remove.html",
    "/icons/delete.png",
    "/img/logout.svg",
    "/index.php?title=Logout",
    "/doku.php?id=logout",
    "/search?q=delete",
    "/deleted-scenes",
    "/cancellation-policy",
    "/catalog-out",
    "/admin/user/3/change/",
    "/cart",
    "/cart/address",
    "/liste?annonce=3",
    "/w?action=history",
    "/list?from=http://a.test/logout",
]


@pytest.mark.parametrize("path", ACTIONS + PAGES)
def test_by_url(path):
    assert bool(actions.by_url(path)) == (path in ACTIONS)


LABELS = [
    *("Log out", "LOGOUT (ann)", "» Sign out", "Abmelden", "Se déconnecter", "Cerrar sesión", "Sair", "Выйти"),
    *("ログアウト", "退出登录", "로그아웃", "Delete", "Delete this post", "Beitrag löschen", "Supprimer", "删除帐户"),
    *("アカウントを削除", "계정 삭제", "Unsubscribe from this list", "Add to cart", "In den Warenkorb"),
    "Click here to unsubscribe",
]


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("path", ["/x/7", "/go?k=7", "/articles/7/x"])
def test_a_label_shows_what_the_url_does_not(label, path):
    assert actions.by_label(label, path) == f"its text, {label}"


TITLES = [
    ("How to log out", "/posts/17"),
    ("Why you should log out of public computers", "/?p=17"),
    ("Logout", "/wiki/Logout"),
    ("Logout", "/index.php?title=Logout"),
    ("Log out", "/help/how-to-log-out"),
    ("delete", "/docs/delete"),
    ("Delete your account", "/help/article-12"),
    ("Remove red wine stains", "/remove-red-wine-stains"),
    ("Cancel", "/list"),
    ("Deleted items", "/x/7"),
]


@pytest.mark.parametrize(("label", "path"), TITLES)
def test_an_article_is_no_action(label, path):
    assert actions.by_label(label, path) is None


LOGINS = [
    "/login",
    "/admin/login/?next=/a",
    "/users/sign_in",
    "/wp-login.php",
    "/login/index.php",
    "/login.html",
    "/doku.php?id=a&do=login",
    "/index.php?title=Special:UserLogin&returnto=A",
    "/ucp.php?mode=login",
    "/?login",
    "/connexion",
]
NO_LOGINS = [
    "/",
    "/docs/login",
    "/docs/login.html",
    "/wiki/Login",
    "/blog-on",
    "/design-in-wood",
    "/admin/login-attempts/",
    "/search?q=login",
    "/a?next=/login",
    "/users?sort=last_login",
    "/users?o=login",
]


@pytest.mark.parametrize("path", LOGINS + NO_LOGINS)
def test_login_pages(path):
    assert actions.logs_in(path) == (path in LOGINS)
