#!/usr/bin/env bash
# The formatters and the style and type checks that patches are tested against.
set -euo pipefail

node_packages=(prettier@3.10.3 @biomejs/biome@2.6.13 typescript@7.1.2)
black=26.12.0

home="$PWD/.tools/formatters"
version="${node_packages[*]} $black $(cksum <tests/formatting/pom.xml)"
if [[ "$(cat "$home/version" 2>/dev/null)" == "$version" ]]; then
  exit
fi
rm -rf "$home"
mkdir -p "$home/java"

cp tests/formatting/pom.xml "$home/java"
mvn --batch-mode --quiet --file "$home/java/pom.xml" validate checkstyle:check@braces \
  org.apache.maven.plugins:maven-help-plugin:3.6.0:effective-pom &
java=$!
npm install --prefix "$home" --no-audit --no-fund --no-package-lock --loglevel=error "${node_packages[@]}"
python3 -m venv --without-pip "$home/black"
python3 -m pip --python "$home/black/bin/python" install --quiet --no-compile "black==$black"
wait "$java"
echo "$version" >"$home/version"
