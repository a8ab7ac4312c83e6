// Routes that fail or hang, those that only look so, and messages that are hard to frame.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const tls = require('node:tls');

const { observe, runLoopscope, startLoopscope, startTarget } = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { favoured, makeCertificate } = require('../support/web-client');

const program = path.join(__dirname, 'programs', 'awkward-http.js');
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const routeOf = (report, name) => report.routes.find(({ route }) => route === name);
const findingsOf = (report) =>
  report.blockingPatterns
    .filter(({ type }) => type.startsWith('requests-'))
    .map(({ type, route, count }) => `${type} ${route} ${count}`)
    .sort();

async function startServer(t, secure = false) {
  const args = secure ? [makeCertificate(scratchDir(t))] : [];
  const target = owned(t, await startTarget(program, { args, wrapper: favoured }));
  const address = { host: '127.0.0.1', port: target.ready.port, rejectUnauthorized: false };
  const scheme = secure ? https : http;
  const agent = new scheme.Agent({ keepAlive: true });
  t.after(() => agent.destroy());

  /** Resolves when the exchange is over, in whatever way. By default the connection stays open. */
  const call = (url, { leaves = false, ...options } = {}) =>
    new Promise((resolve) => {
      const request = scheme.request({ ...address, path: url, agent, maxHeaderSize: 1e6, ...options });
      request.on('response', (response) => (leaves ? request.destroy() : response.resume()));
      request.on('timeout', () => request.destroy());
      request.on('error', () => {}).on('close', resolve);
      request.end();
    });

  /** On a connection of its own, which stays open. */
  async function send(text, responseCount) {
    const socket = secure ? tls.connect(address) : net.connect(address);
    t.after(() => socket.destroy());
    socket.write(text);
    for (let got = ''; got.split('HTTP/1.1 200').length <= responseCount; ) {
      got += await once(socket, 'data');
    }
  }
  return { target, call, send };
}

for (const secure of [false, true]) {
  const scheme = secure ? 'HTTPS' : 'HTTP';

  test(`quick ${scheme} requests are answered however they are framed`, async (t) => {
    const { target, call, send } = await startServer(t, secure);
    const urls = ['/head?5000', '/head?15000', '/head?40000', '/empty?6000', '/empty?40000', '/hints?6000',
      '/trailers?10', '/trailers?9000', '/trailers?3000000', '/pieces?40', '/pieces?3000'];
    const upload = (size, more = '') =>
      `POST /upload HTTP/1.1\r\nHost: a\r\n${more}Content-Length: ${size}\r\n\r\n${'x'.repeat(size)}`;
    const next = 'GET /next HTTP/1.1\r\nHost: a\r\n\r\n';
    const during = async () => {
      await Promise.all([
        ...urls.map((url) => call(url)),
        call('/head?6000', { method: 'HEAD' }),
        call('/cookie', { headers: { cookie: 'c'.repeat(15_000) } }),
        call('/events', { leaves: true }),
        send(upload(20_000) + next, 2),
        send(upload(200_000) + next, 2),
        send(upload(20_000, 'Expect: 100-continue\r\n'), 1),
      ]);
      await call('/last');
    };
    const { report } = await observe(target, { args: ['--requests', '--slow', 0], during });
    const { count, failed, unfinished, lost, malformed } = report.requestTotals;

    const odd = report.requests.filter(({ outcome }) => outcome !== 'answered');
    assert.deepEqual(odd.map((one) => `${one.path} ${one.outcome}`), []);
    assert.deepEqual(
      { count, failed, unfinished, lost, malformed },
      { count: urls.length + 9, failed: 0, unfinished: 0, lost: 0, malformed: 0 },
    );
    assert.equal(routeOf(report, '/next').count, 2);
  });

  test(`failing and hanging ${scheme} routes are found, live and while recording`, async (t) => {
    const { target, call } = await startServer(t, secure);
    const dir = path.join(scratchDir(t), 'recording');
    const replay = async (...range) => JSON.parse((await runLoopscope(['report', dir, '-j', ...range])).stdout);
    // Long polls from before the attach, which ask again as soon as they are answered.
    for (let i = 0; i < 4; i++) call('/poll').then(() => call('/poll'));
    await call('/slow?100');
    const recorder = owned(t, startLoopscope(['record', target.pid, '-j', '-o', dir, '--requests']));
    const watcher = owned(t, startLoopscope([target.pid, '-j', '--watch', '-d', 1, '--requests']));
    await Promise.all([recorder.watching(), watcher.watching()]);
    await call('/slow?600');
    await call('/release');
    await call('/slow?300');

    times(5, () => call('/never'));
    times(3, () => call('/quiet', { headers: { accept: 'text/event-stream' } }));
    times(3, () => call('/events'));
    await Promise.all([
      times(6, () => call('/broken')),
      times(4, () => call('/dropped')),
      times(7, () => call('/timeout', { timeout: 700 })),
      times(30, (i) => call(`/stray?${i}`)),
      times(8, () => call('/events', { leaves: true })),
    ]);
    const expected = [
      'requests-failing /broken 6',
      'requests-failing /dropped 4',
      'requests-hanging /never 5',
      'requests-hanging /timeout 7',
    ];
    let growing;
    for (const end = Date.now() + 15_000; Date.now() < end; await sleep(500)) {
      growing = findingsOf(await replay());
      if (growing.some((finding) => finding.includes('/never'))) break;
    }
    assert.deepEqual(growing, expected);
    await watcher.waitForLine(/"requests-hanging".*5 requests to GET \/never/);
    times(5, () => call('/slow?9000'));
    await call('/last');
    await recorder.interrupt();

    for (const report of [await recorder.report(), await replay()]) {
      assert.deepEqual(findingsOf(report), expected);
      const [never, timeout] = [routeOf(report, '/never'), routeOf(report, '/timeout')];
      assert.deepEqual([never.count, never.unanswered, never.p50Ms], [0, 5, null]);
      assert.deepEqual([timeout.count, timeout.unanswered, timeout.p99Ms], [7, 7, null]);
      assert.equal(routeOf(report, '/events').failed, 0);
    }
    assert.deepEqual(findingsOf(await replay('--from', '-1s')), ['requests-hanging /never 5']);
    const { stdout } = await runLoopscope(['requests', dir]);
    assert.match(stdout, /5 requests to GET \/never have had no response, the\s+oldest/);
  });
}

test('a final response in one read with an interim one ends an outgoing call', async (t) => {
  const peer = net.createServer((socket) =>
    socket.on('error', () => {}).on('data', () => socket.write('HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 No\r\n\r\n')),
  );
  await once(peer.listen(0, '127.0.0.1'), 'listening');
  t.after(() => peer.close());
  const { target, call } = await startServer(t);
  const during = async () => {
    await call(`/relay?${/** @type {net.AddressInfo} */ (peer.address()).port}`);
    await call('/slow?500');
  };
  const { report } = await observe(target, { args: ['--requests', '--io-threshold', 300], during });

  assert.equal(routeOf(report, '/relay').count, 1);
  assert.deepEqual(report.slowIOEvents, []);
});

test('a request that is open at the end names the peer that it waits for', async (t) => {
  const peer = net.createServer((socket) => socket.on('error', () => {}));
  await once(peer.listen(0, '127.0.0.1'), 'listening');
  t.after(() => peer.close());
  const { port } = /** @type {net.AddressInfo} */ (peer.address());
  const { target, call } = await startServer(t);
  const during = async () => {
    call(`/relay?${port}`);
    await once(peer, 'connection');
    await sleep(300);
  };
  const { report } = await observe(target, { args: ['--requests'], during });

  const { verdict } = report.requests.find(({ route }) => route === '/relay');
  assert.match(verdict, new RegExp(`\\d{3} ms waiting for 127.0.0.1:${port}`));
});

test('routes keep their names among thousands of slugs', async (t) => {
  const { target, call } = await startServer(t);
  const word = (i) => i.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[Number(digit)]);
  const during = async () => {
    for (let i = 0; i < 1500; i++) await Promise.all([call(`/red-${word(i)}`), call(`/z${word(i)}`)]);
    await call('/checkout');
  };
  const { report } = await observe(target, { args: ['--requests'], during });

  assert.deepEqual([routeOf(report, '/checkout')?.count, routeOf(report, '/checkout')?.causedStalls], [1, 1]);
  assert.equal(routeOf(report, '/:id').count, 3000);
});

test('a request that blocks in a timer which it does not await is not cleared', async (t) => {
  const { target, call } = await startServer(t);
  const during = async () => {
    for (const ms of [1, 60]) await call(`/unawaited?${ms}`);
  };
  const { report } = await observe(target, { args: ['--requests'], during });

  assert.equal(report.requests.length, 2);
  for (const { verdict, mayHaveCaused, parts } of report.requests) {
    assert.match(verdict, /at least \d+ ms in its own code; .*during .* that may be its own or another's/);
    assert.deepEqual(mayHaveCaused, [parts.find(({ mayBeOwn }) => mayBeOwn).stallId]);
  }
});
