// Runs in the target, for heartbeat.js: reads from the application's files what V8's profile leaves
// out. It may run in the middle of a regular expression, and so uses none.
'use strict';

/**
 * @typedef {{ path: string, functionLine: number, functionColumn: number }} Definition
 * @typedef {Definition & { line: number, callee?: string }} Site A line, or the call to look for
 * @typedef {Definition & { name: string, line: number }} Frame
 */

const READ_MAX_BYTES = 4 * 2 ** 20;
const READING_MAX_US = 4e3;
const SURE_ANSWERS = 8;
const FUNCTION_LINES_MAX = 200;
const LINE_MAX = 1000;
const NEWLINE = 10;
const FRAMES_MAX = 10;
const SEEN_MAX = 1000;
const OWN_SCRIPTS = 'node:loopscope/';
const LOOP_WORDS = ['for (', 'for(', 'while (', 'while('];

const fs = require('node:fs');
const { Buffer } = require('node:buffer');
const { callSitesOf, captureOrigin } = require('./call_sites');

/** @type {Set<string>} */
const seen = new Set();
/** @type {{ callee: Frame, caller: Frame }[]} */
const calls = [];

/**
 * A file that has changed since the process started may not be what runs.
 * @param {string} path
 */
function readSource(path) {
  try {
    if (path === '[eval]') return Buffer.from(/** @type {any} */ (process)._eval);
    const stats = fs.statSync(path);
    const unchanged = stats.ctimeMs <= Date.now() - process.uptime() * 1e3 + 50;
    const readable = stats.isFile() && stats.size <= READ_MAX_BYTES;
    return unchanged && readable ? fs.readFileSync(path) : null;
  } catch {
    return null;
  }
}

/**
 * Up to `count` lines, from `first` on.
 * @param {Buffer} source
 * @param {number} first
 * @param {number} count
 */
function linesOf(source, first, count) {
  const lines = [];
  for (let line = 1, start = 0; line < first + count && start < source.length; line++) {
    const newline = source.indexOf(NEWLINE, start);
    const end = newline < 0 ? source.length : newline;
    if (line >= first) lines.push(source.toString('utf8', start, end));
    start = end + 1;
  }
  if (first === 1 && lines[0]?.startsWith('\ufeff')) lines[0] = lines[0].slice(1);
  return lines;
}

/**
 * The lines of a function, up to the first closing brace that is indented no more than its start.
 * @param {Buffer} source
 * @param {number} first
 */
function bodyOf(source, first) {
  /** @param {string} text */
  const indentOf = (text) => text.length - text.trimStart().length;
  const lines = linesOf(source, first, FUNCTION_LINES_MAX);
  const last = lines.findIndex((text, i) =>
    i === 0
      ? text.split('{').length === text.split('}').length && !text.trimEnd().endsWith('(')
      : text.trimStart()[0] === '}' && indentOf(text) <= indentOf(lines[0]),
  );
  return lines.slice(0, last + 1);
}

/**
 * The only line of a function that calls `callee`; 0 if there are none or several.
 * @param {Buffer} source
 * @param {number} first
 * @param {string} callee
 */
function lineThatCalls(source, first, callee) {
  const found = bodyOf(source, first).flatMap((text, i) =>
    text.includes(`${callee}(`) ? [first + i] : [],
  );
  return found.length === 1 ? found[0] : 0;
}

/**
 * The class that the nearest heading above a constructor extends.
 * @param {Buffer} source
 * @param {number} line
 */
function baseClassAt(source, line) {
  const first = Math.max(line - FUNCTION_LINES_MAX, 1);
  const lines = linesOf(source, first, line - first + 1).reverse();
  return lines.find((text) => text.includes('class '))?.split(' extends ')[1]?.split(' ')[0];
}

/**
 * Null unless a function starts where V8 says: a loader may have transformed the file. Of a
 * minified line, what follows that start.
 * @param {Buffer} source
 * @param {Site} site
 */
function textAt(source, site) {
  const { functionLine, functionColumn, callee } = site;
  const [head = ''] = linesOf(source, functionLine, 1);
  const rest = head.slice(functionColumn - 1, functionColumn - 1 + LINE_MAX);
  const topLevel = functionLine === 1 && functionColumn === 1;
  if (!topLevel && rest[0] !== '(' && !rest.startsWith('async') && !rest.includes('=>')) {
    return null;
  }
  const line = callee ? lineThatCalls(source, functionLine, callee) : site.line;
  const [text] = linesOf(source, line, line ? 1 : 0);
  if (text === undefined) return null;
  if (text.length > LINE_MAX) return line === functionLine ? { line, text: rest } : null;
  const base = text.includes('super(') ? baseClassAt(source, functionLine) : undefined;
  return { line, text, base, whole: true };
}

/**
 * Answers as many as it can in a moment; loopscope asks again for the rest.
 * @param {Site[]} sites
 * @param {() => number} now In microseconds
 */
function textsAt(sites, now) {
  const deadline = now() + READING_MAX_US;
  /** @type {Map<string, Buffer | null>} */
  const sources = new Map();
  const texts = [];
  for (const site of sites) {
    if (texts.length >= SURE_ANSWERS && now() > deadline) break;
    if (!sources.has(site.path)) sources.set(site.path, readSource(site.path));
    const source = sources.get(site.path);
    texts.push(source ? textAt(source, site) : null);
  }
  return texts;
}

/** @returns {Frame[]} The stack that the inspector has interrupted. */
function interruptedStack() {
  try {
    return callSitesOf(captureOrigin(captureOrigin, FRAMES_MAX))
      .filter((site) => site.getFileName() && !site.getFileName()?.startsWith(OWN_SCRIPTS))
      .map((site) => ({
        name: site.getFunctionName() ?? '',
        path: pathOf(String(site.getFileName())),
        line: site.getLineNumber() ?? 0,
        functionLine: site.getEnclosingLineNumber() ?? 0,
        functionColumn: site.getEnclosingColumnNumber() ?? 0,
      }));
  } catch {
    return [];
  }
}

/** @param {string} url */
function pathOf(url) {
  return url.startsWith('file://') ? decodeURIComponent(url.slice('file://'.length)) : url;
}

// A loop that V8 optimised while it ran, before the profiler started, is missing from the
// profile: its time goes to the line that calls its function. An Error's stack does show it.
function noteCalls() {
  const frames = interruptedStack();
  for (let i = 0; i + 1 < frames.length && seen.size < SEEN_MAX; i++) {
    const [callee, caller] = frames.slice(i);
    const key = `${callee.path}:${callee.functionLine} ${caller.path}:${caller.line}`;
    if (seen.has(key) || callee.path.startsWith('node:')) continue;
    seen.add(key);
    calls.push({ callee, caller });
  }
}

/** The calls noted since the last time whose callee has a loop, with that function's text. */
function loopsCalled() {
  return calls.splice(0, SURE_ANSWERS).flatMap(({ callee, caller }) => {
    const source = readSource(callee.path);
    const body = source ? bodyOf(source, callee.functionLine) : [];
    const text = body[callee.line - callee.functionLine];
    const loops = body.some((line) => LOOP_WORDS.some((word) => line.includes(word)));
    if (!loops || !text || body.some((line) => line.length > LINE_MAX)) return [];
    // A profile has a function start at its parameters.
    const functionColumn = body[0].indexOf('(', callee.functionColumn - 1) + 1;
    return [{ ...callee, functionColumn, text, body, caller }];
  });
}

module.exports = { textsAt, noteCalls, loopsCalled };
