'use strict';

const { recorder } = require('./recorder');
const { spanProcessor } = require('./opentelemetry');

/**
 * Waiting for a promise hides its rejection, so the caller gets a derived one. That must lose
 * nothing: a subclass, a thenable or a promise with methods of its own passes as a plain value.
 *
 * @param {any} value
 * @returns {value is Promise<unknown>}
 */
function isPlainPromise(value) {
  if (!(value instanceof Promise) || value.constructor !== Promise) return false;
  for (const _key in value) return false;
  return true;
}

/**
 * Derives a promise too, so that the order of jobs does not change when loopscope attaches.
 *
 * @param {() => any} fn
 */
function runUnrecorded(fn) {
  const result = fn();
  return isPlainPromise(result) ? result.then() : result;
}

/**
 * @param {number} number of a span that has started
 * @param {() => any} fn
 */
function runRecorded(number, fn) {
  const outer = recorder.enterStarted(number);
  let failed = true;
  let pending = false;
  try {
    const result = fn();
    failed = false;
    if (!isPlainPromise(result)) return result;
    pending = true;
    return result.then(
      (value) => {
        recorder.end(number, false, '');
        return value;
      },
      (error) => {
        recorder.end(number, true, '');
        throw error;
      },
    );
  } finally {
    recorder.enter(outer);
    if (!pending) recorder.end(number, failed, '');
  }
}

/**
 * @param {string} usage
 * @param {unknown} got
 */
function misuse(usage, got) {
  const kind = got instanceof Promise ? 'a promise' : typeof got;
  return new TypeError(`loopscope-sdk: the second argument must be a function, not ${kind}; write ${usage}`);
}

/** @type {typeof import('./index').trace} */
function trace(id, fn, name = 'trace') {
  if (typeof fn !== 'function') throw misuse('trace(id, () => work()), with undefined for no id', fn);
  if (!recorder.isLeased()) return runUnrecorded(fn);
  return runRecorded(recorder.startTrace(typeof id === 'number' ? String(id) : id, name), fn);
}

/** @type {typeof import('./index').span} */
function span(name, fn) {
  if (typeof fn !== 'function') throw misuse("span('name', () => work())", fn);
  if (!recorder.isRecording()) return runUnrecorded(fn);
  return runRecorded(recorder.startSpan(recorder.running(), name), fn);
}

module.exports = { trace, span, spanProcessor };
