// Knows which span runs on this thread, and writes that down while loopscope holds a lease.
// A span is only a number here, so nothing is kept alive; 0 stands for none.
'use strict';

const { createHook, executionAsyncResource } = require('node:async_hooks');
const { clearInterval, setInterval, setTimeout } = require('node:timers');

const lease = require('./lease');
const { KIND, Ring } = require('./ring');

const LEASE_CHECK_MS = 100;
const LAPSE_CHECK_MS = 250;
// A span that runs again this soon, as in a chain of promises, is taken never to have left.
const SHORTEST_GAP_MS = 0.01;
// The heap is read at a switch: always after a long stretch, and else once a millisecond on average.
const HEAP = { LONG_MS: 0.5, SHORT_MS: 0.05, EVERY_MS: 1, BURST_MS: 32, UNIT_BYTES: 16 };
const NUMBER_MAX = 2 ** 31 - 1;
const SPAN = Symbol('loopscope.span');

const { hrtime } = process;

/** @type {Ring} Made at the first lease, and kept. */
let ring;
/** @type {() => { used_heap_size: number, total_allocated_bytes?: number }} */
let heapStatistics;
/** @type {NodeJS.Timeout | undefined} */
let lapseTimer;
let recording = false;
let mayCheckLease = true;
let running = 0;
let lastNumber = 0;
/** The span that has left, while its LEAVE is the last record. */
let justLeft = 0;
/** @type {number[]} What ran outside each callback that is under way. */
const outerSpans = [];
// In an object, where V8 changes a fraction in place; in a variable, each would be allocated.
const at = { start: 0.5, switch: 0.5, heapRead: 0.5, heapCredit: 0.5 };

function nowMs() {
  const time = hrtime();
  return time[0] * 1e3 + time[1] / 1e6;
}

/** @param {number} timeMs */
function noteHeap(timeMs) {
  const mayRead = timeMs >= at.heapCredit && timeMs - at.heapRead >= HEAP.SHORT_MS;
  if (!mayRead && timeMs - at.switch < HEAP.LONG_MS) return;
  if (mayRead) at.heapCredit = Math.max(at.heapCredit, timeMs - HEAP.BURST_MS) + HEAP.EVERY_MS;
  at.heapRead = timeMs;
  const { used_heap_size: used, total_allocated_bytes: allocated } = heapStatistics();
  if (allocated) ring.put(KIND.HEAP_ALLOCATED, allocated / HEAP.UNIT_BYTES, timeMs);
  ring.put(KIND.HEAP_USED, used / HEAP.UNIT_BYTES, timeMs);
}

/**
 * @param {number} number
 * @param {number} timeMs
 */
function switchAt(number, timeMs) {
  if (number !== 0 && number === justLeft && timeMs - at.switch < SHORTEST_GAP_MS) {
    ring.retract();
  } else {
    noteHeap(timeMs);
    ring.put(number === 0 ? KIND.LEAVE : KIND.SWITCH, number, timeMs);
  }
  justLeft = number === 0 ? running : 0;
  running = number;
  at.switch = timeMs;
}

/**
 * Makes a span the running one, and gives the one that was.
 *
 * @param {number} number
 */
function enter(number) {
  const outer = running;
  if (number !== outer && recording) switchAt(number, nowMs());
  return outer;
}

const hook = createHook({
  init(_id, _type, _trigger, /** @type {any} */ resource) {
    resource[SPAN] = running;
  },
  before() {
    outerSpans.push(enter(/** @type {any} */ (executionAsyncResource())[SPAN] ?? 0));
  },
  after() {
    enter(outerSpans.pop() ?? 0);
  },
});

function stopIfLapsed() {
  try {
    if (lease.isHeld(nowMs())) return;
  } catch {
    // A lease that cannot be seen is not held.
  }
  clearInterval(lapseTimer);
  hook.disable();
  ring.put(KIND.OFF, 0, nowMs());
  recording = false;
  running = justLeft = outerSpans.length = 0;
}

function startRecording() {
  ring ??= new Ring(lease.threadId());
  heapStatistics ??= require('node:v8').getHeapStatistics;
  lapseTimer = setInterval(stopIfLapsed, LAPSE_CHECK_MS).unref();
  hook.enable();
  recording = true;
}

function checkLease() {
  mayCheckLease = false;
  try {
    if (lease.isHeld(nowMs())) startRecording();
    // Cheaper than a look at the clock in every trace.
    setTimeout(() => (mayCheckLease = true), LEASE_CHECK_MS).unref();
  } catch {
    // No /proc, no right to read it, or no WebAssembly memory: none of these will change.
  }
}

/** Looks for a lease only when a trace starts, so an idle process stays asleep. */
function isLeased() {
  if (!recording && mayCheckLease) checkLease();
  return recording;
}

/**
 * @param {number} kind
 * @param {number} parent
 * @param {unknown} name
 * @param {unknown} id
 */
function start(kind, parent, name, id) {
  lastNumber = lastNumber === NUMBER_MAX ? 1 : lastNumber + 1;
  justLeft = 0;
  at.start = nowMs();
  ring.putNamed(kind, lastNumber, at.start, parent, name, id);
  return lastNumber;
}

const own = {
  isLeased,
  isRecording: () => recording,
  running: () => running,
  enter,

  /** @type {(id: unknown, name: unknown) => number} */
  startTrace: (id, name) => start(KIND.TRACE, 0, name, id),

  /** @type {(parent: number, name: unknown) => number} */
  startSpan: (parent, name) => start(KIND.SPAN, parent, name, undefined),

  /**
   * As enter(), for the span that has just started: it saves a look at the clock.
   *
   * @param {number} number
   */
  enterStarted(number) {
    const outer = running;
    switchAt(number, at.start);
    return outer;
  },

  /**
   * @param {number} number
   * @param {boolean} failed
   * @param {unknown} newName empty to keep its name
   */
  end(number, failed, newName) {
    if (!recording) return;
    const kind = failed ? KIND.FAIL : KIND.END;
    justLeft = 0;
    if (newName) ring.putNamed(kind, number, nowMs(), 0, newName, undefined);
    else ring.put(kind, number, nowMs());
  },
};

// A thread has one buffer, however many copies of this package it loads.
const SHARED = Symbol.for('loopscope.recorder.1');
Reflect.defineProperty(globalThis, SHARED, { value: own });

/** @type {typeof own} */
const recorder = Reflect.get(globalThis, SHARED) ?? own;

module.exports = { recorder };
