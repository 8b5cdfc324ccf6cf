// Maps the words and literals of a compiled script to their lines in the source files.
"use strict";

const { existsSync, readFileSync } = require("fs");
const { SourceMap } = require("module");
const path = require("path");
const { fileURLToPath } = require("url");

// Punctuation is omitted, because the brace after an executed condition belongs to a block that may not have run.
const TOKEN = /\/\/.*|\/\*.*?(?:\*\/|$)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`|cov_\w+\(\)\.[bfs][[\]\d]+|[\p{ID_Continue}$]+/gu;
// Comments, Istanbul's counters, Vite's exports, and keywords that V8 assigns to the block before them.
const IGNORED_TOKEN = /^(?:\/|cov_\w+\(|__vite_ssr_export|(?:else|finally)$)/;
// Jest and Vitest put a function header before the first line, which the source map does not include.
const WRAPPER = /^(?:\(\{"Object\.<anonymous>":function\([^)]*\)\{|'use strict';async \([^)]*\)=>\{\{)/;

function readSourceMap(file, source) {
  const url = [...source.matchAll(/^\/\/# sourceMappingURL=(\S+)/gm)].at(-1)?.[1];
  if (url?.startsWith("data:")) {
    return { payload: JSON.parse(Buffer.from(url.slice(url.indexOf(",") + 1), "base64")), directory: path.dirname(file) };
  }
  const mapFile = url && path.resolve(path.dirname(file), decodeURIComponent(url));
  return mapFile && existsSync(mapFile) ? { payload: JSON.parse(readFileSync(mapFile, "utf8")), directory: path.dirname(mapFile) } : null;
}

function createMapLocator(file, { payload, directory }) {
  const sources = payload.sources.map((source) => {
    const sourceFile = source?.startsWith("file:") ? fileURLToPath(source) : path.resolve(directory, payload.sourceRoot || "", source || "");
    // A transform may name its only source relative to another directory.
    return payload.sources.length === 1 && path.basename(sourceFile) === path.basename(file) && !existsSync(sourceFile) ? file : sourceFile;
  });
  const sourceMap = new SourceMap({ ...payload, sources, sourceRoot: "" });
  return (lineIndex, column) => {
    const entry = sourceMap.findEntry(lineIndex, column);
    // Generated code without a mapping of its own belongs to no source line.
    const isMapped = entry.originalSource && entry.generatedLine === lineIndex && entry.generatedColumn === column;
    return isMapped ? [entry.originalSource, entry.originalLine + 1, entry.originalColumn] : null;
  };
}

// Node's type stripping replaces types with spaces, so equal line lengths show that positions are unchanged.
function createIdentityLocator(file, scriptLines) {
  const fileLines = existsSync(file) ? readFileSync(file, "utf8").replace(/^\uFEFF/, "").trimEnd().split("\n") : [];
  const hasSameLength = (text, index) => scriptLines[index]?.replace(/^\uFEFF/, "").length === text.length;
  const isLastLineUnchanged = scriptLines[fileLines.length - 1]?.trimEnd().length <= fileLines.at(-1)?.length;
  if (!(isLastLineUnchanged && fileLines.slice(0, -1).every(hasSameLength))) return null;
  return (lineIndex, column) => (lineIndex < fileLines.length ? [file, lineIndex + 1, column] : null);
}

// Returns each token's offset in `source` and its column, by source file and line. Returns null if they are unknown.
function mapTokens(file, source) {
  let lineOffset = WRAPPER.exec(source)?.[0].length ?? 0;
  const scriptLines = source.slice(lineOffset).split("\n");
  const sourceMap = readSourceMap(file, source.slice(lineOffset));
  const locateToken = sourceMap ? createMapLocator(file, sourceMap) : createIdentityLocator(file, scriptLines);
  if (!locateToken) return null;
  const tokens = new Map();
  scriptLines.forEach((text, lineIndex) => {
    for (const match of text.matchAll(TOKEN)) {
      const location = !IGNORED_TOKEN.test(match[0]) && locateToken(lineIndex, match.index);
      if (!location) continue;
      const [sourceFile, line, column] = location;
      if (!tokens.has(sourceFile)) tokens.set(sourceFile, new Map());
      const tokensByLine = tokens.get(sourceFile);
      if (!tokensByLine.has(line)) tokensByLine.set(line, []);
      tokensByLine.get(line).push({ offset: lineOffset + match.index, column });
    }
    lineOffset += text.length + 1;
  });
  return tokens;
}

module.exports = { mapTokens };
