// Node acts on SIGUSR1 twice: by interrupting JavaScript, and at the loop's next poll. A port that is
// closed in between opens again, and a cluster's primary then signals its workers again, whose ports
// nobody would close.
'use strict';

const { setImmediate } = require('node:timers');

const { callSitesOf, captureOrigin } = require('./call_sites');

// Node emits this on the process as soon as the port listens. The cluster module acts on it.
const EVENT = 'internalMessage';
const OPENED = 'NODE_DEBUG_ENABLED';

/** A later signal, to a loop that is still stuck, has the JavaScript that it interrupted beneath it. */
function isEmittedByLoop() {
  const beneath = callSitesOf(captureOrigin(2, process.emit));
  return beneath?.every((site) => site.getFunctionName() === 'callbackTrampoline');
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
    // The loop's next stall may come before any immediate.
    if (isEmittedByLoop()) closeInspector();
  }

  /** @param {{ cmd?: string } | undefined} message */
  const listener = (message) => attempt(() => undo(message));
  const closeAgain = () => hasClosed() && attempt(closeInspector);

  emitter.prependListener(EVENT, listener);
  // The poll is over by the second of two immediates.
  setImmediate(() => {
    closeAgain();
    setImmediate(() => {
      closeAgain();
      attempt(() => emitter.off(EVENT, listener));
    });
  });
};
