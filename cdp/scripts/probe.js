// Runs inside the inspected thread, and must leave it as it was. Only the inspector session holds
// the probe, so it needs no global. Its timers are unref'd. It lives on a lease, which every take()
// renews: if loopscope stops asking, the probe removes itself.
//
// The inspector may call in between any two statements of the application, or of Node's own timer
// code. So whatever changes shared state waits for a microtask.
'use strict';

const { callSitesOf, captureOrigin, isApplication } = require('./call_sites');

const TICK_MS = 250;
const IDLE_ANSWER_NS = 450e6;
const LEASE_NS = 2500e6;
// After a long stall, loopscope still gets this many ticks in which to ask again.
const LEASE_TICKS = 4;
const BATCH_MAX = 200;

/**
 * @typedef {object} Settings
 * @property {number} intervalNs of the lag timer; 0 for none
 * @property {number} lagThresholdNs
 * @property {number} ioThresholdNs 0: asynchronous I/O is not watched
 * @property {boolean} closesInspector
 *
 * @typedef {{ records: object[], lost: number }} Batch
 * @typedef {(describe: () => object) => void} Report `describe` is not called for a lost record
 */

const { bigint: hrtime } = process.hrtime;
const nowNs = () => Number(hrtime());

/** inspector.close(), without loading a module. */
const closeInspector = () => Reflect.get(process, '_debugEnd')();

/** @param {Settings} settings */
module.exports = function startProbe(settings) {
  /** @type {(() => void)[]} */
  const undoings = [];
  /** @type {Batch} */
  let batch = { records: [], lost: 0 };
  /** @type {((batch: Batch) => void) | undefined} */
  let answer;
  let answeredNs = nowNs();
  let unaskedTicks = 0;
  let hasBegun = false;
  let stopped = false;

  /** @type {Report} */
  function report(describe) {
    if (batch.records.length < BATCH_MAX) batch.records.push(describe());
    else batch.lost++;
  }

  function takeBatch() {
    const full = batch;
    batch = { records: [], lost: 0 };
    return full;
  }

  function flush() {
    if (!answer) return;
    answer(takeBatch());
    answer = undefined;
    answeredNs = nowNs();
    unaskedTicks = 0;
  }

  /** @param {() => void} action which must never throw into the application */
  function attempt(action) {
    try {
      action();
    } catch (error) {
      report(() => ({ type: 'failure', message: String(error) }));
    }
  }

  function remove() {
    for (const undo of undoings.splice(0).reverse()) attempt(undo);
  }

  /**
   * @param {number} periodMs
   * @param {() => void} action
   */
  function every(periodMs, action) {
    // The globals may be a test library's fakes.
    const { setInterval, clearInterval } = require('node:timers');
    const timer = setInterval(attempt, periodMs, action).unref();
    undoings.push(() => clearInterval(timer));
  }

  function keepLease() {
    // Each opening has a URL of its own, so one that is somebody else's is told apart.
    const inspectorUrl = () => require('node:inspector').url();
    const ownUrl = settings.closesInspector && inspectorUrl();
    every(TICK_MS, () => {
      const quietNs = nowNs() - answeredNs;
      if (answer) {
        if (batch.records.length || quietNs >= IDLE_ANSWER_NS) flush();
      } else if (++unaskedTicks >= LEASE_TICKS && quietNs >= LEASE_NS) {
        stopped = true;
        remove();
        if (ownUrl && ownUrl === inspectorUrl()) closeInspector();
      }
    });
  }

  function watchLag() {
    let lastNs = nowNs();
    every(settings.intervalNs / 1e6, () => {
      const atNs = nowNs();
      const durationNs = atNs - lastNs - settings.intervalNs;
      lastNs = atNs;
      if (durationNs < settings.lagThresholdNs) return;
      report(() => ({ type: 'lag', atNs, durationNs }));
      flush();
    });
  }

  function install() {
    hasBegun = true;
    if (settings.closesInspector) {
      const context = { hasClosed: () => stopped, closeInspector, attempt };
      attempt(() => require('./signal_echo')(context));
    }
    if (stopped) return;
    const startNs = nowNs();
    attempt(keepLease);
    if (settings.ioThresholdNs) {
      const context = { thresholdNs: settings.ioThresholdNs, nowNs, report, attempt, undoings };
      attempt(() => require('./slow_io')(context));
    }
    if (settings.intervalNs) attempt(watchLag);
    const atNs = nowNs();
    report(() => ({ type: 'started', atNs, durationNs: atNs - startNs }));
  }

  /** Whether `install` still waits for the application's code to return. */
  const isKeptWaiting = () => !hasBegun && callSitesOf(captureOrigin()).some(isApplication);

  Promise.resolve().then(install);
  return {
    isKeptWaiting,

    /** Resolves once there is news, or else after half a second. Nothing, once the probe is gone. */
    take() {
      if (stopped) return undefined;
      return new Promise((resolve) => {
        answer = resolve;
        if (batch.records.length) flush();
      });
    },

    /** For when loopscope is there, but has yet to read the last answer. */
    renew() {
      answeredNs = nowNs();
    },

    /** Gives what has not been taken. */
    stop() {
      stopped = true;
      Promise.resolve().then(remove);
      if (settings.closesInspector) closeInspector();
      return takeBatch();
    },
  };
};
