// Stacks as V8 has them, whatever the application has made of Error's settings.
'use strict';

/**
 * Runs `action` with one of Error's settings changed. Where Error is frozen, it stays as it is.
 * @template T
 * @param {string} key
 * @param {unknown} value
 * @param {() => T} action
 */
function withErrorSetting(key, value, action) {
  const before = Object.getOwnPropertyDescriptor(Error, key);
  Reflect.defineProperty(Error, key, { value, writable: true, configurable: true });
  try {
    return action();
  } finally {
    if (before) Reflect.defineProperty(Error, key, before);
    else Reflect.deleteProperty(Error, key);
  }
}

/** @typedef {{ stack?: unknown }} Origin */

/**
 * Notes the frames that led to the call of `callee`. Their names are worked out only on demand.
 * @param {number} framesMax
 * @param {Function} callee
 */
function captureOrigin(framesMax, callee = captureOrigin) {
  /** @type {Origin} */
  const origin = {};
  withErrorSetting('stackTraceLimit', framesMax, () => Error.captureStackTrace(origin, callee));
  return origin;
}

/**
 * @param {Origin | undefined} origin
 * @returns {NodeJS.CallSite[] | undefined} nothing where Error is frozen
 */
function callSitesOf(origin) {
  /** @type {(error: Error, sites: NodeJS.CallSite[]) => unknown} */
  const asTheyAre = (_error, sites) => sites;
  const sites = withErrorSetting('prepareStackTrace', asTheyAre, () => origin?.stack);
  return Array.isArray(sites) ? sites : undefined;
}

module.exports = { callSitesOf, captureOrigin };
