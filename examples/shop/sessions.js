'use strict';

const { randomUUID } = require('node:crypto');

const HISTORY_LENGTH = 100;

class Session {
  startedAt = Date.now();
  history = new Array(HISTORY_LENGTH).fill(0);
}

/** @type {Map<string, Session>} */
const sessions = new Map();

/**
 * Fault: every visitor gets a session, and nothing ever removes one.
 * @returns {string} its id
 */
function startSession() {
  const id = randomUUID();
  sessions.set(id, new Session());
  return id;
}

module.exports = { startSession };
