#!/bin/bash
# django-machina, a forum: 3 boards, 75 topics and 480 posts, in pages. Truth: each post holds a word from mark0 to mark479.
# pip: django-machina
# usage: PY=python machina.sh build|serve DIR PORT
set -e
HERE=$(dirname "$(realpath "$0")")
mkdir -p "$2"
cd "$2"
case $1 in
build)
  $PY -m django startproject board .
  cat >> board/settings.py <<'P'
from machina import MACHINA_MAIN_STATIC_DIR, MACHINA_MAIN_TEMPLATE_DIR
INSTALLED_APPS += ["mptt", "haystack", "widget_tweaks", "machina"] + [f"machina.apps.forum{name}" for name in (
    "", "_conversation", "_conversation.forum_attachments", "_conversation.forum_polls", "_feeds", "_moderation",
    "_search", "_tracking", "_member", "_permission")]
TEMPLATES[0]["DIRS"] = [MACHINA_MAIN_TEMPLATE_DIR]
TEMPLATES[0]["OPTIONS"]["context_processors"].append("machina.core.context_processors.metadata")
MIDDLEWARE.append("machina.apps.forum_permission.middleware.ForumPermissionMiddleware")
STATICFILES_DIRS = [MACHINA_MAIN_STATIC_DIR]
CACHES = {name: {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"} for name in ("default", "machina_attachments")}
HAYSTACK_CONNECTIONS = {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}}
LOGIN_URL = "/admin/login/"
P
  printf 'from django.urls import include\nurlpatterns.append(path("", include("machina.urls")))\n' >> board/urls.py
  $PY manage.py migrate -v0
  PYTHONPATH=$HERE $PY manage.py shell -v0 -c '
from django.contrib.auth.models import User
from machina.apps.forum.models import Forum
from machina.apps.forum_conversation.models import Post, Topic
from machina.apps.forum_permission.models import ForumPermission, UserForumPermission
from prose import paragraphs
for name in "can_see_forum", "can_read_forum", "can_reply_to_topics", "can_start_new_topics":
    UserForumPermission.objects.create(permission=ForumPermission.objects.get(codename=name), anonymous_user=True, has_perm=True)
users = [User.objects.create(username=f"member{n}") for n in range(12)]
boards = [Forum.objects.create(name=f"Board {name}", type=0) for name in ("one", "two", "three")]
texts = enumerate(paragraphs(480))
for t in range(75):
    topic = None
    for _ in range(36 if t % 15 == 0 else 5 if t <= 21 else 4):
        n, text = next(texts)
        subject = topic.subject if topic else " ".join(text.split()[:6])
        topic = topic or Topic.objects.create(forum=boards[t % 3], poster=users[n % 12], subject=subject, type=0, status=0)
        Post.objects.create(topic=topic, poster=users[n % 12], subject=subject, content=f"{text} mark{n}")
' ;;
serve) exec $PY manage.py runserver --noreload "127.0.0.1:$3" >>access.log 2>&1 ;;
esac
