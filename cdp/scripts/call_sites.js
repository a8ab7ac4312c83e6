// Stacks as V8 has them, whatever the application has made of Error's settings.
'use strict';

// fetch() is many frames deep by the time its request is made.
const CAPTURED_FRAMES = 40;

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
 * @param {Function} callee
 */
function captureOrigin(callee = captureOrigin, frameLimit = CAPTURED_FRAMES) {
  /** @type {Origin} */
  const origin = {};
  withErrorSetting('stackTraceLimit', frameLimit, () => Error.captureStackTrace(origin, callee));
  return origin;
}

/**
 * None where Error is frozen.
 * @param {Origin | undefined} origin
 * @returns {NodeJS.CallSite[]}
 */
function callSitesOf(origin) {
  /** @type {(error: Error, sites: NodeJS.CallSite[]) => unknown} */
  const asTheyAre = (_error, sites) => sites;
  // Any other formatter might run a regular expression in the middle of the application's own.
  const read = () => Error.prepareStackTrace === asTheyAre && origin?.stack;
  const sites = withErrorSetting('prepareStackTrace', asTheyAre, read);
  return Array.isArray(sites) ? sites : [];
}

/** @param {NodeJS.CallSite} site */
const isApplication = (site) => /^(?!node:)./.test(site.getFileName() ?? '');

module.exports = { callSitesOf, captureOrigin, isApplication };
