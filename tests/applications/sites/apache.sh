#!/bin/bash
# One Apache that serves:
#   /cgit/    cgit over this repository as it was at its second release, with links open to crawlers
#   /files/   Apache's own folder listing, with its sort links
#   /python/, /pg/, /manual/, /django/ and /sqlite/   the manuals of Python, PostgreSQL, Apache, Django and SQLite
# apt: apache2-bin apache2-doc cgit git media-types python3.11-doc postgresql-doc-15 python-django-doc sqlite3-doc
# usage: apache.sh build|serve DIR PORT
set -e
D=$(realpath -m "$2")
PORT=$3
case $1 in
build)
  mkdir -p "$D/www/files"
  git init -q --bare --initial-branch main "$D/repo.git"
  git -C "$(dirname "$0")" push -q "$D/repo.git" 5768938:refs/heads/main
  git -C "$D/repo.git" archive HEAD docs examples bench | tar -x -C "$D/www/files"
  git -C "$D/repo.git" ls-tree -r --name-only HEAD > "$D/files.txt"
  chown -R www-data "$D/repo.git"
  ln -s /usr/share/doc/python3.11/html "$D/www/python"
  ln -s /usr/share/doc/postgresql-doc-15/html "$D/www/pg"
  ln -s /usr/share/doc/apache2-doc/manual "$D/www/manual"
  ln -s /usr/share/doc/python-django-doc/html "$D/www/django"
  ln -s /usr/share/doc/sqlite3 "$D/www/sqlite"
  cat > "$D/cgitrc" <<END
robots=index, follow
css=/cgit-css/cgit.css
logo=/cgit-css/cgit.png
virtual-root=/cgit/
snapshots=tar.gz zip
repo.url=repo
repo.path=$D/repo.git
END
  for module in mpm_prefork authz_core dir mime alias autoindex cgi env; do
    echo "LoadModule ${module}_module /usr/lib/apache2/modules/mod_$module.so"
  done > "$D/httpd.conf"
  cat >> "$D/httpd.conf" <<END
ServerName localhost
Listen 127.0.0.1:$PORT
User www-data
Group www-data
PidFile $D/pid
ErrorLog $D/error.log
CustomLog $D/access.log "%{sec}t %r %>s %B"
TypesConfig /etc/mime.types
DocumentRoot $D/www
DirectoryIndex index.html
IndexOptions FancyIndexing HTMLTable
SetEnv CGIT_CONFIG $D/cgitrc
ScriptAlias /cgit/ /usr/lib/cgit/cgit.cgi/
Alias /cgit-css /usr/share/cgit
<Directory />
  Options Indexes FollowSymLinks ExecCGI
</Directory>
END
  ;;
serve)
  rm -f "$D/pid"
  exec /usr/sbin/apache2 -f "$D/httpd.conf" -DFOREGROUND
  ;;
esac
