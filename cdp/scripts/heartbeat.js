// Runs in the target, for the cdp engine. It keeps V8's profiler going and cuts its profile into
// pieces, and notes when the loop is held. It sets no global, and removes itself when loopscope
// no longer calls. Times are microseconds of the target's monotonic clock.
//
// The inspector may run this in the middle of any JavaScript: within Node's own timer code, or a
// regular expression. So only a job or a timer of its own touches timers, and nothing here matches.
'use strict';

/**
 * @typedef {{ at: number, idle: number, cpu: number, faults: number }} Reading
 * @typedef {{ start: number, end: number, cpu: number, ownCpu?: number, faults: number }} Span
 * @typedef {Span & { first: boolean, exit?: boolean }} Hold
 * @typedef {{ title: string, beatMs: number, thresholdUs: number }} Settings
 */

/** @param {Settings} settings */
module.exports = function startHeartbeat(settings) {
  const LEASE_MS = 4000;
  const LIST_MAX = 1000;
  const PIECE_MIN_US = 100e3;
  const HELD_US = 10e3;
  const NOTABLE_PAUSE_US = 10e3;
  const THREAD_CPU_PERIOD_US = 50e3;

  const { title, beatMs, thresholdUs } = settings;
  // The global: on Node 18, requiring it opens the standard streams, and makes pipes non-blocking.
  const { hrtime, resourceUsage } = process;
  const began = now();
  const reader = require('./source_reader');
  const { nodeTiming } = require('node:perf_hooks').performance;
  const { setInterval, clearInterval } = require('node:timers');
  const { readFileSync } = require('node:fs');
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
  let workers = false;

  inspector.profile(`${title} ${piece}`);
  const firstReading = read();
  let last = firstReading;
  let lastCut = last.at;
  let threadCpu = { at: last.at, us: readThreadCpu() };
  pauses.push({ start: began, end: last.at });

  function now() {
    const [seconds, nanoseconds] = hrtime();
    return seconds * 1e6 + Math.floor(nanoseconds / 1e3);
  }

  /** @returns {Reading} */
  function read() {
    const { userCPUTime, systemCPUTime, majorPageFault: faults } = resourceUsage();
    return { at: now(), idle: nodeTiming.idleTime * 1e3, cpu: userCPUTime + systemCPUTime, faults };
  }

  /** 0 where there is no such file, as on another system. */
  function readThreadCpu() {
    try {
      return Number.parseInt(readFileSync('/proc/thread-self/schedstat', 'latin1'), 10) / 1e3;
    } catch {
      return 0;
    }
  }

  /**
   * The process's CPU time includes that of other threads, which would make a wait look like work.
   * This thread's own is dearer to read, so it counts from a little earlier. Each is an upper bound.
   * @param {Hold} hold
   * @returns {Hold}
   */
  function withOwnCpu(hold) {
    const us = threadCpu.us && hold.end - hold.start >= thresholdUs ? readThreadCpu() : 0;
    return us ? { ...hold, ownCpu: Math.round(us - threadCpu.us) } : hold;
  }

  /**
   * The time since the last beat in which the loop has not slept. Until the next beat was due, a
   * busy loop may still have been making short turns.
   * @param {Reading} reading
   * @returns {Hold}
   */
  function holdUntil(reading) {
    const idle = reading.idle - last.idle;
    const used = { cpu: reading.cpu - last.cpu, faults: reading.faults - last.faults };
    // The timer only starts once a loop that was held from the beginning is free.
    if (last === firstReading && idle < 2 * beatMs * 1e3) {
      return { start: last.at, end: Math.round(reading.at - idle), ...used, first: true };
    }
    const start = last.at + idle + (Math.max(beatMs * 1e3 - idle, 0) * busyShare) / 2;
    return { start: Math.min(Math.round(start), reading.at), end: reading.at, ...used, first: false };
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
    process.off('worker', onWorker);
  }

  function onWorker() {
    workers = true;
  }

  // Node then waits for loopscope to let go, which is no stall.
  function onExit() {
    const hold = withOwnCpu(holdUntil(read()));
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
    const hold = withOwnCpu(holdUntil(reading));
    const stalled = hold.end - hold.start >= thresholdUs;
    if (!stalled) busyShare = 1 - (reading.idle - last.idle) / Math.max(reading.at - last.at, 1);
    last = reading;
    if (threadCpu.us && (stalled || reading.at - threadCpu.at >= THREAD_CPU_PERIOD_US)) {
      threadCpu = { at: reading.at, us: readThreadCpu() };
    }
    if (!stalled) return;
    if (holds.length < LIST_MAX) holds.push(hold);
    // V8 counts lines for a whole piece, so a stall is best alone in one.
    if (reading.at - lastCut < PIECE_MIN_US) return;
    cut();
    last = read();
  }

  /** @param {import('./source_reader').Site[]} sites */
  function collect(sites) {
    const reading = read();
    const heap = getHeapStatistics();
    const texts = reader.textsAt(sites, now);
    const loops = reader.loopsCalled();
    const end = now();
    if (end - reading.at >= NOTABLE_PAUSE_US) pauses.push({ start: reading.at, end });
    beatsLeft = LEASE_MS / beatMs;
    return {
      holds: holds.splice(0),
      open: state === 'beating' ? withOwnCpu(holdUntil(reading)) : null,
      pauses: pauses.splice(0),
      heapUsed: heap.used_heap_size,
      heapLimit: heap.heap_size_limit,
      texts,
      loops,
      workers,
    };
  }

  /**
   * Says whether loopscope must start afresh, and since when the loop is held: after a crash,
   * nothing else is known of this piece.
   * @param {boolean} cuts
   */
  function step(cuts) {
    const hold = holdUntil(read());
    if (running && hold.end - hold.start >= HELD_US) reader.noteCalls();
    if (cuts) cut();
    return { expired: state === 'expired', open: state === 'beating' ? hold : null };
  }

  process.on('exit', onExit);
  process.on('worker', onWorker);
  (async () => {
    await null;
    if (running) timer = setInterval(beat, beatMs).unref();
  })();
  return { step, collect, stop };
};
