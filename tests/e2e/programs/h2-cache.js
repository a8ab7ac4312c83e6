// Each "go" makes a request to its own HTTP/2 server, whose handler awaits a slow reply in Redis's
// protocol, from a peer that is also here. One call of awaitStock() never returns.
'use strict';

const { once } = require('node:events');
const http2 = require('node:http2');
const net = require('node:net');

const { onGo } = require('../../support/program');

const SLOW_MS = 400;
const HOST = '127.0.0.1';
const CACHE_PORT = 6379;
const WEB_PORT = 8081;

const cache = net.createServer((socket) => socket.on('data', () => setTimeout(() => socket.end('$2\r\n12\r\n'), SLOW_MS)));

async function readPrice() {
  const socket = net.connect(CACHE_PORT, HOST);
  await once(socket, 'connect');
  socket.write('*2\r\n$3\r\nGET\r\n$5\r\nprice\r\n');
  await once(socket, 'data');
}

const web = http2.createServer(async (request, response) => {
  await readPrice();
  response.end();
});

exports.stock = new Promise(() => {});

async function awaitStock() {
  await exports.stock; // awaitStock
}

const listen = (server, port) => once(server.listen(port, HOST), 'listening');

awaitStock();
Promise.all([listen(cache, CACHE_PORT), listen(web, WEB_PORT)]).then(() =>
  onGo(async () => {
    const session = http2.connect(`http://${HOST}:${WEB_PORT}`);
    await once(session.request({ ':path': '/prices' }).resume(), 'close');
    session.close();
  }),
);
