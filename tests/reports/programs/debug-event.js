// An adapter that describes each event for a debug log which is off.
'use strict';

const util = require('node:util');
const drive = require('../drive');

const log = {
  level: 'error',
  debug(message, details) {
    if (this.level === 'debug') console.error(message, details);
  },
};

const headers = Object.fromEntries(Array.from({ length: 25 }, (_, i) => [`x-header-${i}`, [`value ${i}`]]));
const events = Array.from({ length: 4500 }, (_, id) => ({ path: `/orders/${id}`, headers, context: { id, caller: { role: 'user' } } }));

function proxy(event) {
  log.debug('event', { event: util.inspect(event, { depth: null }) }); // guilty
  return { status: 200, body: event.path };
}

drive(() => events.map(proxy));
