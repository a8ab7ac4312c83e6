// A Map from a session's key to a flag, which nothing clears.
'use strict';

const { keepCalling } = require('../pace');

const ABORT_MEMORY = new Map();

function setAbortMemory(id) {
  ABORT_MEMORY.set(Buffer.alloc(200, `session:${id}:`).toString(), true);
}

keepCalling(setAbortMemory, 200);
