#!/usr/bin/env bash
# The sandbox, and the test runners and analyzers that suites are tested against.
set -euo pipefail

gradle=9.3.1
node_packages=(jest@30.5.2 vitest@5.1.2 vite@8.4.6 esbuild@0.28.2 mocha@12.0.3 pnpm@12.31.0 yarn@1.22.22
  eslint@10.17.0 @microsoft/eslint-formatter-sarif@3.1.0)
python_packages=(django==6.1.4)

tools="$PWD/.tools"
home="$tools/suites"
mkdir -p "$tools/bin" "$home"

# once NAME VERSION: runs install_NAME unless that version is there.
once() {
  if [[ "$(cat "$home/$1.version" 2>/dev/null)" != "$2" ]]; then
    rm -rf "${home:?}/$1"
    "install_$1"
    echo "$2" >"$home/$1.version"
  fi
}

install_node() {
  npm install --prefix "$home/node" --no-audit --no-fund --no-package-lock --loglevel=error "${node_packages[@]}"
  for name in pnpm yarn eslint; do
    ln -sfn "../suites/node/node_modules/.bin/$name" "$tools/bin/$name"
  done
}

install_django() {
  python3 -m venv --without-pip "$home/django"
  python3 -m pip --python "$home/django/bin/python" install --quiet --no-compile "${python_packages[@]}"
}

install_gradle() {
  micromamba create --quiet --yes --no-deps --prefix "$home/gradle" --channel conda-forge "gradle=$gradle"
  ln -sfn ../suites/gradle/bin/gradle "$tools/bin/gradle"
}

# Running one test fills Maven's cache, so that the tests download nothing.
install_java() {
  mkdir -p "$home/java/src/test/java"
  cp tests/suite/pom.xml "$home/java"
  echo 'class WarmTest { @org.junit.jupiter.api.Test void runs() {} }' >"$home/java/src/test/java/WarmTest.java"
  mvn --batch-mode --quiet --file "$home/java/pom.xml" -Ppmd,junit4 test \
    org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies -DoutputDirectory="$home/java/lib"
  cat >"$tools/bin/pmd" <<LAUNCHER
#!/bin/sh
exec java -XX:TieredStopAtLevel=1 -cp "$home/java/lib/*" net.sourceforge.pmd.cli.PmdCli "\$@"
LAUNCHER
  chmod +x "$tools/bin/pmd"
}

if ! command -v bwrap >/dev/null || ! command -v git-lfs >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get -o DPkg::Lock::Timeout=300 update -qq
  apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends bubblewrap git-lfs >/dev/null
fi

once java "$(cksum <tests/suite/pom.xml)" &
java=$!
once node "${node_packages[*]}"
once django "${python_packages[*]}"
if command -v micromamba >/dev/null; then
  once gradle "$gradle"
fi
wait "$java"
