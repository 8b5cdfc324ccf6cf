#!/usr/bin/env bash
# The MCP Inspector. Claude Code comes from agents.sh, and Gradle from suites.sh.
set -euo pipefail

inspector=2.19.0

tools="$PWD/.tools"
home="$tools/inspector"
mkdir -p "$tools/bin"

if [[ "$(cat "$home/version" 2>/dev/null)" != "$inspector" ]]; then
  npm install --prefix "$home" --no-audit --no-fund --no-package-lock --loglevel=error \
    "@modelcontextprotocol/inspector@$inspector"
  echo "$inspector" >"$home/version"
fi
ln -sfn ../inspector/node_modules/.bin/mcp-inspector "$tools/bin/mcp-inspector"
