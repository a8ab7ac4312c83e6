// Calls whose answer never comes stay suspended.
'use strict';

const { keepCalling } = require('../pace');

const pendingRequests = new Map();

const send = (id) => new Promise((resolve) => pendingRequests.set(id, resolve));

async function callTool(id) {
  const input = new Array(100).fill(id);
  await send(id);
  return input;
}

keepCalling(callTool, 50);
