#!/usr/bin/env bash
# SonarQube, its scanner, and the Java 17 that this version of the server needs.
set -euo pipefail

if ! compgen -G '/usr/lib/jvm/*17*/bin/java' >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=300 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends openjdk-17-jre-headless >/dev/null
fi
.venv/bin/python -c 'from tests.support.real_sonarqube import download_archives; download_archives()'
