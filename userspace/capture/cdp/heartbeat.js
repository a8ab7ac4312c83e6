// Runs in the target, for the cdp engine. It keeps V8's profiler going and cuts its profile into
// pieces, notes when the loop is held, and reads source lines. It sets no global, and removes
// itself when loopscope no longer calls. Times are microseconds of the target's monotonic clock.
//
// The inspector may run this in the middle of any JavaScript: within Node's own timer code, or a
// regular expression. So only a job or a timer of its own touches timers, and nothing here matches.

/**
 * @typedef {{ at: number, idle: number, cpu: number }} Reading
 * @typedef {{ start: number, end: number, cpu: number, first: boolean, exit?: boolean }} Hold
 * @typedef {{ path: string, functionLine: number, functionColumn: number }} Definition
 * @typedef {Definition & { line: number, callee?: string }} Site A line, or the call to look for
 * @typedef {{ title: string, beatMs: number, thresholdUs: number }} Settings
 */

(/** @param {NodeJS.Require} require @param {Settings} settings */
function startHeartbeat(require, settings) {
  'use strict';

  const LEASE_MS = 4000;
  const LIST_MAX = 1000;
  const PIECE_MIN_US = 100e3;
  const NOTABLE_PAUSE_US = 10e3;
  const READ_MAX_BYTES = 4 * 2 ** 20;
  const READING_MAX_US = 4e3;
  const SURE_ANSWERS = 8;
  const FUNCTION_LINES_MAX = 200;
  const LINE_MAX = 1000;
  const NEWLINE = 10;

  const { title, beatMs, thresholdUs } = settings;
  const process = require('node:process');
  const { hrtime, cpuUsage } = process;
  const began = now();
  const fs = require('node:fs');
  const { Buffer } = require('node:buffer');
  const { nodeTiming } = require('node:perf_hooks').performance;
  const { setInterval, clearInterval } = require('node:timers');
  const { getHeapStatistics } = require('node:v8');
  const inspector = /** @type {any} */ (require('node:inspector')).console;

  /** @type {Hold[]} */
  const holds = [];
  /** @type {{ start: number, end: number }[]} */
  const pauses = [];
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  let running = true;
  /** @type {'beating' | 'expired' | 'exited'} */
  let state = 'beating';
  let piece = 0;
  let beatsLeft = LEASE_MS / beatMs;
  let busyShare = 0;

  inspector.profile(`${title} ${piece}`);
  const firstReading = read();
  let last = firstReading;
  let lastCut = last.at;
  pauses.push({ start: began, end: last.at });

  function now() {
    const [seconds, nanoseconds] = hrtime();
    return seconds * 1e6 + Math.floor(nanoseconds / 1e3);
  }

  /** @returns {Reading} */
  function read() {
    const { user, system } = cpuUsage();
    return { at: now(), idle: nodeTiming.idleTime * 1e3, cpu: user + system };
  }

  /**
   * The time since the last beat in which the loop has not slept. Until the next beat was due, a
   * busy loop may still have been making short turns.
   * @param {Reading} reading
   * @returns {Hold}
   */
  function holdUntil(reading) {
    const idle = reading.idle - last.idle;
    const cpu = reading.cpu - last.cpu;
    // The timer only starts once a loop that was held from the beginning is free.
    if (last === firstReading && idle < 2 * beatMs * 1e3) {
      return { start: last.at, end: Math.round(reading.at - idle), cpu, first: true };
    }
    const start = last.at + idle + (Math.max(beatMs * 1e3 - idle, 0) * busyShare) / 2;
    return { start: Math.min(Math.round(start), reading.at), end: reading.at, cpu, first: false };
  }

  // Starting the profiler walks the whole heap. With the next piece begun first, it never stops.
  function cut() {
    if (!running) return;
    const start = now();
    inspector.profile(`${title} ${piece + 1}`);
    inspector.profileEnd(`${title} ${piece++}`);
    lastCut = now();
    if (lastCut - start >= NOTABLE_PAUSE_US && pauses.length < LIST_MAX) {
      pauses.push({ start, end: lastCut });
    }
  }

  function stop() {
    if (running) inspector.profileEnd(`${title} ${piece}`);
    running = false;
    process.off('exit', onExit);
  }

  // Node then waits for loopscope to let go, which is no stall.
  function onExit() {
    const hold = holdUntil(read());
    if (hold.end - hold.start >= thresholdUs) holds.push({ ...hold, exit: true });
    state = 'exited';
    stop();
  }

  function beat() {
    // Counting beats, not time, lets the lease outlast a stall.
    if (running && --beatsLeft < 0) {
      state = 'expired';
      stop();
    }
    if (!running) return clearInterval(timer);

    const reading = read();
    const hold = holdUntil(reading);
    const stalled = hold.end - hold.start >= thresholdUs;
    if (!stalled) busyShare = 1 - (reading.idle - last.idle) / Math.max(reading.at - last.at, 1);
    last = reading;
    if (!stalled) return;
    if (holds.length < LIST_MAX) holds.push(hold);
    // V8 counts lines for a whole piece, so a stall is best alone in one.
    if (reading.at - lastCut < PIECE_MIN_US) return;
    cut();
    last = read();
  }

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
   * The only line of a function that calls `callee`; 0 if there are none or several. The function
   * ends at the first closing brace that is indented no more than its start.
   * @param {Buffer} source
   * @param {number} first
   * @param {string} callee
   */
  function lineThatCalls(source, first, callee) {
    /** @param {string} text */
    const indentOf = (text) => text.length - text.trimStart().length;
    const lines = linesOf(source, first, FUNCTION_LINES_MAX);
    const length = lines.findIndex(
      (text, i) => i > 0 && text.trimStart()[0] === '}' && indentOf(text) <= indentOf(lines[0]),
    );
    const found = lines
      .slice(0, lines[0].trimEnd().endsWith(';') ? 1 : length + 1)
      .flatMap((text, i) => (text.includes(`${callee}(`) ? [first + i] : []));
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
    const line = callee && head ? lineThatCalls(source, functionLine, callee) : site.line;
    const [text] = linesOf(source, line, line ? 1 : 0);
    if (text === undefined) return null;
    if (text.length > LINE_MAX) return line === functionLine ? { line, text: rest } : null;
    const base = text.includes('super(') ? baseClassAt(source, functionLine) : undefined;
    return { line, text, base, whole: true };
  }

  /**
   * Answers as many as it can in a moment; loopscope asks again for the rest.
   * @param {Site[]} sites
   */
  function textsAt(sites) {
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

  /** @param {Site[]} sites */
  function collect(sites) {
    const reading = read();
    const heap = getHeapStatistics();
    const texts = textsAt(sites);
    const end = now();
    if (end - reading.at >= NOTABLE_PAUSE_US) pauses.push({ start: reading.at, end });
    beatsLeft = LEASE_MS / beatMs;
    return {
      holds: holds.splice(0),
      open: state === 'beating' ? holdUntil(reading) : null,
      pauses: pauses.splice(0),
      heapUsed: heap.used_heap_size,
      heapLimit: heap.heap_size_limit,
      texts,
    };
  }

  /** Says whether loopscope must start afresh. */
  function next() {
    cut();
    return state === 'expired';
  }

  process.on('exit', onExit);
  (async () => {
    await null;
    if (running) timer = setInterval(beat, beatMs).unref();
  })();
  return { next, collect, stop };
});
