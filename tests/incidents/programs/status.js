// A saturated Express service whose requests are all short. It is its own client.
'use strict';

const http = require('node:http');

const express = require('express');

const { nowMs, onGo } = require('../../support/program');

const agent = new http.Agent({ keepAlive: true });
const app = express().get('/status', (request, response) => response.json({ up: true }));

function get(port) {
  return new Promise((resolve) => {
    const options = { host: '127.0.0.1', port, path: '/status', agent };
    http.get(options, (response) => response.resume().on('end', resolve));
  });
}

async function keepAsking(port, durationMs) {
  const deadlineMs = nowMs() + durationMs;
  while (nowMs() < deadlineMs) await get(port);
}

const server = app.listen(0, '127.0.0.1', async () => {
  const load = (durationMs) =>
    Promise.all([1, 2, 3, 4].map(() => keepAsking(server.address().port, durationMs)));
  await load(200);
  onGo(async () => void (await load(1000)));
});
