#!/usr/bin/env bash
# The agent CLIs that the adapters are tested against, and two real packages for the ruff fixer to work on.
set -euo pipefail

claude=2.1.361
codex=0.182.0
packages=(schema==0.7.8 toolz==1.2.0)

tools="$PWD/.tools"
clis="$tools/agents"
mkdir -p "$tools/bin" "$clis" "$tools/sdists"

if [[ "$(cat "$clis/versions" 2>/dev/null)" != "$claude $codex" ]]; then
  npm install --prefix "$clis" --no-audit --no-fund --no-package-lock --loglevel=error \
    "@anthropic-ai/claude-code@$claude" "@openai/codex@$codex"
  echo "$claude $codex" >"$clis/versions"
fi
for name in claude codex; do
  ln -sfn "../agents/node_modules/.bin/$name" "$tools/bin/$name"
done

for package in "${packages[@]}"; do
  if [[ ! -f "$tools/sdists/${package/==/-}.tar.gz" ]]; then
    python3 -m pip download --quiet --disable-pip-version-check --no-deps --no-binary "${package%==*}" \
      --dest "$tools/sdists" "$package"
  fi
done
