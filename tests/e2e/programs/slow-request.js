// Each "go" makes a request to its own server, whose handler opens a named pipe and then waits for a
// slow peer, which is also here. The pipe is made in the current folder.
'use strict';

const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');

const { onGo } = require('../../support/program');

const SLOW_MS = 600;
const PIPE = 'pipe';
const HOST = '127.0.0.1';
const PEER_PORT = 5000;
const WEB_PORT = 8080;

const peer = net.createServer((socket) => socket.on('data', () => setTimeout(() => socket.end('rows'), SLOW_MS)));

async function askPeer() {
  const socket = net.connect(PEER_PORT, HOST);
  await once(socket, 'connect');
  socket.write('query');
  await once(socket, 'data');
}

async function serve(request, response) {
  setTimeout(fs.openSync, SLOW_MS, PIPE, 'r+');
  await new Promise((resolve) => fs.open(PIPE, resolve));
  await askPeer();
  response.end();
}

const web = http.createServer(serve);
const listen = (server, port) => once(server.listen(port, HOST), 'listening');

execFileSync('mkfifo', [PIPE]);
Promise.all([listen(peer, PEER_PORT), listen(web, WEB_PORT)]).then(() =>
  onGo(async () => {
    const socket = net.connect(WEB_PORT, HOST);
    socket.write('GET /orders HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n');
    await once(socket.resume(), 'close');
  }),
);
