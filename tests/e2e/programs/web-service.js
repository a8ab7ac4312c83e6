// A web service on Express or Fastify, some of whose routes block the loop.
// Usage: web-service.js express|fastify [sdk] [tls=KEY_AND_CERTIFICATE_FILE]
// "go" is answered with the blocks so far: { blocks: [{ route, startMs, durationMs }] }.
'use strict';

const fs = require('node:fs');
const readline = require('node:readline');
const { setTimeout: delay } = require('node:timers/promises');

const { announce, cpuMs, nowMs, send } = require('../../support/program');

const [framework, ...options] = process.argv.slice(2);
const sdk = options.includes('sdk') ? require('../../../sdk') : undefined;
const pemFile = options.find((option) => option.startsWith('tls='))?.slice('tls='.length);
const pem = pemFile && { key: fs.readFileSync(pemFile), cert: fs.readFileSync(pemFile) };

const BLOCK_MS = 70;
const document = JSON.stringify(Array.from({ length: 20_000 }, (_, id) => ({ id, name: 'item' })));
const blocks = [];
let jobIsWanted = false;

/** For `ms` on a CPU, so that other load does not make the stall the machine's fault. */
function block(route, step = () => Math.sqrt(nowMs()), ms = BLOCK_MS) {
  const startMs = nowMs();
  for (let leftMs = ms, endCpuMs = cpuMs() + ms; leftMs > 1; leftMs = endCpuMs - cpuMs()) {
    for (const endMs = nowMs() + leftMs; nowMs() < endMs; ) step();
  }
  blocks.push({ route, startMs, durationMs: nowMs() - startMs });
}

const handlers = {
  'GET /ping': () => 'pong',
  'GET /users/:id': () => delay(4, 'a user'),
  'POST /import': () => {
    send('importing');
    block('/import', () => JSON.parse(document), 300);
  },
  'GET /answers-early': () => {
    process.nextTick(() => setImmediate(() => block(null, undefined, 1500)));
    block('/answers-early');
  },
  'GET /endless': () => block('/endless', undefined, Infinity),
  'GET /at-once/:id': () => block('/at-once/:id'),
  'POST /after-body': () => block('/after-body'),
  'GET /after-timer': async () => {
    await delay(2);
    block('/after-timer');
  },
  'GET /after-file': async () => {
    await fs.promises.stat(__filename);
    block('/after-file');
  },
  'GET /between-awaits': async () => {
    await delay(2);
    block('/between-awaits');
    await delay(5);
  },
  // The job is no request's, though this route waits until it has run.
  'GET /ask-for-job': async () => {
    for (jobIsWanted = true; jobIsWanted; ) await delay(3);
  },
  'GET /fail': () => Promise.reject(new Error('it failed')),
  'GET /hang': () => new Promise(() => send('hanging')),
  'GET /large': () => 'x'.repeat(20_000_000),
  'POST /echo': (request) => JSON.stringify(request.body),
};

async function runJobs() {
  for (;;) {
    await delay(3);
    if (jobIsWanted) block(null);
    jobIsWanted = false;
  }
}

function mount(add) {
  for (const [name, handler] of Object.entries(handlers)) {
    const [method, route] = name.split(' ');
    add(method.toLowerCase(), route, async (request) => {
      const work = () => handler(request);
      return (await (sdk ? sdk.trace(request.headers.traceparent, work) : work())) ?? 'done';
    });
  }
}

const servers = {
  async express() {
    const express = require('express');
    const app = express().set('env', 'test').use(express.json({ limit: '10mb' }));
    mount((method, route, handle) =>
      app[method](route, async (request, response) => response.send(await handle(request))),
    );
    app.get('/stream', async (request, response) => {
      for (let piece = 0; piece < 3; piece++) response.write(await delay(20, '0\r\n'.repeat(9000)));
      response.end();
    });
    return pem ? require('node:https').createServer(pem, app) : require('node:http').createServer(app);
  },
  async fastify() {
    const app = require('fastify')({ https: pem });
    mount((method, route, handle) => app[method](route, handle));
    await app.ready();
    return app.server;
  },
};

servers[framework]().then((server) => {
  server.on('upgrade', (request, socket) => {
    socket.write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n');
    socket.on('error', () => {}).pipe(socket);
  });
  const plain = require('node:http').createServer((_request, response) => response.end());
  plain.listen(0, '127.0.0.1', () =>
    server.listen(0, '127.0.0.1', () =>
      announce({ port: server.address().port, plainPort: plain.address().port }),
    ),
  );
  readline
    .createInterface({ input: process.stdin })
    .on('line', () => send('done', { blocks: blocks.splice(0) }))
    .on('close', () => process.exit());
  runJobs();
});
