// A service whose requests the test can line up, however busy the machine is.
// Arguments: the port of an HTTP peer, that of a Redis, and a file whose arrival ends a stall.
'use strict';

const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');

const { cpuMs, onGo, send } = require('../../support/program');

const [peerPort, redisPort, gate] = process.argv.slice(2);
const HOST = '127.0.0.1';
const WORK_MS = 300;
const text = JSON.stringify(Array.from({ length: 40_000 }, (_, id) => ({ id, name: `item ${id}` })));

function importOrders() {
  const endMs = cpuMs() + WORK_MS;
  send('blocking');
  while (cpuMs() < endMs || !fs.existsSync(gate)) {
    JSON.parse(text); // json-heavy
  }
}

async function readCache() {
  const socket = net.connect(redisPort, HOST);
  await once(socket, 'connect');
  socket.write('*2\r\n$3\r\nGET\r\n$6\r\nuser:7\r\n');
  await once(socket, 'data');
  socket.end();
}

const askPeer = (path) => new Promise((resolve) => http.get({ host: HOST, port: peerPort, path }, resolve));

async function serve(request, response) {
  if (request.url.startsWith('/import')) {
    importOrders();
  } else if (request.url.startsWith('/late')) {
    response.end();
    process.nextTick(importOrders);
    return;
  } else if (request.url.startsWith('/orders')) {
    await readCache();
    await once((await askPeer('/prices/7')).resume(), 'end');
  } else {
    response.statusCode = 500;
  }
  response.end();
}

const server = http.createServer(serve).listen(0, HOST, () => {
  onGo(async () => void (await askPeer('/nightly')).resume(), { port: server.address().port });
});
