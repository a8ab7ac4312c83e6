// Listens on port 9229 and is no inspector. Its argument names the way in which it fails to be one.
'use strict';

const net = require('node:net');

const { announce } = require('../../support/program');

const LIST = JSON.stringify([{ webSocketDebuggerUrl: 'ws://127.0.0.1:9229/id' }]);
const UPGRADE = 'HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n';

const page = (body) => `HTTP/1.1 200 OK\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
const frame = (text) => Buffer.from([0x81, text.length, ...Buffer.from(text)]);

function flood(socket, start, chunk) {
  const more = () => socket.write(chunk, (error) => error || setImmediate(more));
  socket.write(start, more);
}

/** Gets as far as the WebSocket. */
const afterHandshake = (misbehave) => (socket, request) => {
  if (request.includes('/json/list')) socket.end(page(LIST));
  else socket.write(UPGRADE, () => misbehave(socket));
};

const manners = {
  silent() {},
  'hangs-up': (socket) => socket.end(),
  'not-http': (socket) => socket.end('SSH-2.0-OpenSSH\r\n'),
  'not-found': (socket) => socket.end('HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n'),
  'web-page': (socket) => socket.end(page('<html>\x1b[2J</html>')),
  'endless-page': (socket) => flood(socket, 'HTTP/1.1 200 OK\r\n\r\n', Buffer.alloc(65536, '[')),
  'no-upgrade': (socket) => socket.end(page(LIST)),
  'not-frames': afterHandshake((socket) => socket.write(Buffer.alloc(64, 0xff))),
  'not-json': afterHandshake((socket) => socket.write(frame('hello'))),
  'endless-message': afterHandshake((socket) =>
    flood(socket, Buffer.from([0x81, 127, 0, 0, 1, 0, 0, 0, 0, 0]), Buffer.alloc(65536, ' ')),
  ),
  'half-message': afterHandshake((socket) => socket.write(frame('{"id":1}').subarray(0, 5))),
  'endless-chatter': afterHandshake((socket) => {
    setInterval(() => socket.write(frame('{"method":"Log.entryAdded"}')), 1);
  }),
  'not-node': afterHandshake((socket) => {
    socket.once('data', () => [1, 2].forEach((id) => socket.write(frame(`{"id":${id},"result":{}}`))));
  }),
};

net
  .createServer((socket) => {
    socket.on('error', () => {});
    socket.once('data', (request) => manners[process.argv[2]](socket, String(request)));
  })
  .listen(9229, '127.0.0.1', () => announce());
process.stdin.on('end', () => process.exit()).resume();
