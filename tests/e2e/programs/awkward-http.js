// A server whose routes fail, hang, stream, or are hard to frame. An argument turns TLS on.
'use strict';

const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const { setTimeout: sleep } = require('node:timers/promises');

const body = (size) => Buffer.alloc(size, 'x');
const held = [];

function compute(ms) {
  for (const end = performance.now() + ms; performance.now() < end; );
}

function withTrailers(response, size) {
  response.write(body(size));
  response.addTrailers({ 'x-sum': 'abc', 'x-time': '1' });
  response.end();
}

const routes = {
  head: (response, size) => response.setHeader('set-cookie', 'c'.repeat(size)).end('ok'),
  empty: (response, size) => response.writeHead(204, { link: 'c'.repeat(size) }).end(),
  hints(response, size) {
    response.writeEarlyHints({ link: `</${'c'.repeat(size)}>; rel=preload` });
    response.end(body(size));
  },
  trailers: withTrailers,
  pieces(response, count) {
    for (let i = 0; i < count; i++) response.write(body(300));
    withTrailers(response, 1);
  },
  events: (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: 1\n\n'),
  quiet() {},
  never() {},
  timeout() {},
  broken: (response) => response.writeHead(500).end(),
  stray: (response, number) => response.writeHead(number ? 200 : 500).end(),
  dropped: (response) => response.destroy(),
  slow: (response, ms) => setTimeout(() => response.end(), ms),
  relay: (response, port) => http.get({ host: '127.0.0.1', port }, (reply) => reply.pipe(response)),
  poll: (response) => held.push(response),
  release(response) {
    for (const poll of [...held.splice(0), response]) poll.end();
  },
  checkout(response) {
    compute(120);
    response.end();
  },
  // Nothing in the heap leads from the timer to the request.
  async unawaited(response, ms) {
    setTimeout(() => compute(170), 5);
    await sleep(6);
    await sleep(ms);
    response.end();
  },
};

function serve(request, response) {
  const [, name, number] = request.url.split(/[/?]/);
  const route = routes[name] ?? (() => response.end('ok'));
  request.resume().on('end', () => route(response, Number(number)));
}

const pem = process.argv[2] && fs.readFileSync(process.argv[2]);
const server = pem ? https.createServer({ key: pem, cert: pem }, serve) : http.createServer(serve);
server.keepAliveTimeout = 60_000;
server.listen(0, '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`ready ${JSON.stringify({ pid: process.pid, port })}`);
});
