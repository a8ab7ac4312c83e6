// Node acts on SIGUSR1 twice: by interrupting JavaScript, and at the loop's next poll. A port that is
// closed in between opens again, and a cluster's primary then signals its workers again, whose ports
// nobody would close.
'use strict';

const { setImmediate } = require('node:timers');

const { callSitesOf, captureOrigin } = require('./call_sites');

// Node emits this on the process as soon as the port listens. The cluster module acts on it.
const EVENT = 'internalMessage';
const OPENED = 'NODE_DEBUG_ENABLED';
// Through which the loop calls JavaScript, with async hooks and with domains.
const ENTRIES = ['callbackTrampoline', 'topLevelDomainCallback'];

/** Somebody's new signal, to a loop that is still stuck, has the code that it interrupted beneath it. */
function isNewSignal() {
  const beneath = callSitesOf(captureOrigin(process.emit));
  return beneath.some((site) => !ENTRIES.includes(site.getFunctionName() ?? ''));
}

/**
 * @param {object} context
 * @param {() => boolean} context.hasClosed
 * @param {() => void} context.closeInspector
 * @param {(action: () => void) => void} context.attempt
 */
module.exports = function undoSignalEcho({ hasClosed, closeInspector, attempt }) {
  /** @type {NodeJS.EventEmitter} */
  const emitter = process;

  /** @param {{ cmd?: string } | undefined} message */
  function undo(message) {
    if (!hasClosed() || message?.cmd !== OPENED) return;
    message.cmd = '';
    if (!isNewSignal()) closeInspector();
  }

  /** @param {{ cmd?: string } | undefined} message */
  const listener = (message) => attempt(() => undo(message));

  emitter.prependListener(EVENT, listener);
  // The poll is over by the second of two immediates.
  setImmediate(() => setImmediate(attempt, () => emitter.off(EVENT, listener)));
};
