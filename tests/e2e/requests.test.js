// --requests on a real service: times, bad input, privacy, and the commands that read a recording.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http2 = require('node:http2');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');

const support = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { unpack } = require('../support/unpack');
const { BareClient, WebClient, favoured, makeCertificate, webService } = require('../support/web-client');

const { assertNear, assertRefused, observe, runLoopscope, startLoopscope, startTarget } = support;

const keepingAll = ['--requests', '--slow', 0];

async function startService(t, { tls = false, ...options } = {}) {
  const args = tls ? ['express', `tls=${makeCertificate(scratchDir(t))}`] : ['express'];
  const target = owned(t, await startTarget(webService, { args, wrapper: favoured, ...options }));
  const client = new WebClient(target.ready.port, tls);
  t.after(() => client.agent.destroy());
  await client.call('GET /ping');
  return { target, client };
}

const withId = (report, { traceId }) => report.requests.find((one) => one.traceId === traceId);

async function connect(target) {
  const socket = net.connect({ port: target.ready.port, host: '127.0.0.1', noDelay: true });
  await once(socket, 'connect');
  return socket;
}

/** Sends the text, and waits until the server has closed the connection. */
async function sendAndAwaitClose(target, text) {
  const socket = await connect(target);
  socket.resume().write(text);
  await once(socket, 'close');
}

/** Gives the guilty call, and one made while it blocks: on an old connection, or a new one. */
async function waitBehindImport(target, { tls = false, isNew = false } = {}) {
  const [first, second] = [1, 2].map(() => new BareClient(target.ready.port, tls));
  await Promise.all([first.call('GET /users/1'), second.call('GET /users/2')]);
  // Even at the lowest nice value, this client would wait out a time slice of the service's
  // collector before it reads its answer.
  execFileSync('chrt', ['--fifo', '--reset-on-fork', '--pid', '1', String(process.pid)]);
  try {
    const guilty = first.call('POST /import');
    await target.message('importing');
    const waiting = isNew ? new BareClient(target.ready.port, tls) : second;
    return await Promise.all([guilty, waiting.call('GET /ping')]);
  } finally {
    execFileSync('chrt', ['--other', '--pid', '0', String(process.pid)]);
  }
}

async function record(t, target, args, during) {
  const dir = path.join(scratchDir(t), 'recording');
  const recorder = owned(t, startLoopscope(['record', target.pid, '-j', '-o', dir, ...args]));
  await recorder.watching();
  const measured = await during();
  await recorder.interrupt();
  return { dir, measured, live: await recorder.report() };
}

async function output(args) {
  const { status, stdout, stderr } = await runLoopscope(args);
  assert.equal(status, 0, stderr);
  return stdout;
}

for (const [version, tls] of [[18, true], [20, false], [22, true], [24, false], [26, true]]) {
  const scheme = tls ? 'HTTPS' : 'HTTP';
  test(`a waiting ${scheme} request has its client's time on Node ${version}`, async (t) => {
    const { target } = await startService(t, { version, tls, wrapper: [] });
    // One after the other, or the client's work on a handshake would count in the other's time.
    const during = async () => [
      await waitBehindImport(target, { tls }),
      await waitBehindImport(target, { tls, isNew: true }),
    ];
    const { report, measured } = await observe(target, { args: ['--requests'], during });
    for (const calls of measured) {
      const [guilty, victim] = calls.map((call) => withId(report, call));
      const stall = report.stalls.find(({ id }) => id === guilty.causedStalls[0]);
      const clientMs = calls[1].durationMs;

      assert.deepEqual([stall.request.traceId, stall.request.inferred], [guilty.traceId, false]);
      assert.deepEqual([guilty.method, guilty.path, guilty.status], ['POST', '/import', 200]);
      assert.deepEqual(guilty.waitedBehind, []);
      assert.deepEqual(stall.heldUp.traceIds, [victim.traceId]);
      t.diagnostic(`${victim.durationMs} ms, against the client's ${clientMs.toFixed(3)}`);
      assertNear(victim.durationMs, clientMs, 5, 'the time');
      assert.deepEqual([victim.waitedBehind, victim.tls], [[stall.id], tls]);
      assert.ok(victim.breakdown.behindStallsMs > 0.8 * clientMs, victim.verdict);
      const sumMs = Object.values(victim.breakdown).reduce((sum, ms) => sum + ms);
      assertNear(sumMs, victim.durationMs, 0.01, 'the sum of the parts');
    }
  });
}

for (const tls of [false, true]) {
  test(`large and streamed messages keep their framing${tls ? ' under TLS' : ''}`, async (t) => {
    const { target, client } = await startService(t, { tls });
    const body = JSON.stringify(['GET /no HTTP/1.1\r\n\r\n'.repeat(50_000)]);
    const lines = ['GET /large', 'GET /stream', 'HEAD /ping', 'POST /echo', 'GET /fail', 'GET /no'];
    const during = async () => {
      const calls = [];
      for (const line of lines) calls.push(await client.call(line, /POST/.test(line) ? { body } : {}));
      return calls;
    };
    const { report, measured } = await observe(target, { args: keepingAll, during });
    const seen = measured.map((call) => withId(report, call));
    assert.deepEqual(
      seen.map((one) => [`${one.method} ${one.path}`, one.status, one.outcome]),
      lines.map((line, index) => [line, measured[index].status, 'answered']),
    );
    assert.ok(seen[1].durationMs > 55, `the stream ended after ${seen[1].durationMs} ms`);
    const { count, failed, lost, malformed } = report.requestTotals;
    assert.deepEqual([count, failed, lost, malformed], [lines.length, 1, 0, 0]);
  });
}

test('TLS is followed again after much plain HTTP has sent its probe away', async (t) => {
  const args = ['express', `tls=${makeCertificate(scratchDir(t))}`];
  const target = owned(t, await startTarget(webService, { args }));
  const during = async () => {
    execFileSync('wrk', ['-t1', '-c4', '-d1', `http://127.0.0.1:${target.ready.plainPort}/`]);
    const client = new BareClient(target.ready.port, true);
    const calls = [];
    while (calls.length < 3) calls.push(await client.call('POST /import'));
    return calls.at(-1);
  };
  const { report, measured } = await observe(target, { args: ['--requests'], during });
  assert.ok(report.requestTotals.count > 1000);
  assert.equal(withId(report, measured).tls, true);
});

test('bad input is counted, and charged to no other request', async (t) => {
  const { target } = await startService(t);
  const head = (line, more = '') => `${line} HTTP/1.1\r\nHost: x\r\n${more}\r\n`;
  const during = async () => {
    await sendAndAwaitClose(target, '\0\x01 no HTTP\r\n\r\n');
    await sendAndAwaitClose(target, head('GET /ping', 'Content-Length: minus\r\n'));

    const session = http2.connect(`http://127.0.0.1:${target.ready.port}`).on('error', () => {});
    await new Promise((resolve) => session.on('close', resolve));

    const upgraded = await connect(target);
    upgraded.write(head('GET /socket', 'Connection: Upgrade\r\nUpgrade: websocket\r\n'));
    await once(upgraded, 'data');
    upgraded.write(head('GET /within-the-socket'));
    await once(upgraded, 'data');
    upgraded.destroy();

    const aborted = await connect(target);
    aborted.write(head('GET /hang', 'X-Request-Id: aborted\r\n'));
    await target.message('hanging');
    await once(aborted.resume().end(), 'close');

    const split = await connect(target);
    split.resume().write(`${head('GET /users/5', 'X-Request-Id: first\r\n')}GE`);
    await once(split, 'data');
    split.write(head('T /fail', 'X-Request-Id: second\r\n') + head('GET /ping', 'Connection: close\r\n'));
    await once(split, 'close');

    (await connect(target)).on('error', () => {}).write(head('GET /hang', 'X-Request-Id: open\r\n'));
    await target.message('hanging');
  };
  const { report } = await observe(target, { args: keepingAll, during });
  const seen = report.requests
    .toSorted((a, b) => a.startMs - b.startMs || a.path.localeCompare(b.path))
    .map((one) => `${one.traceId.replace(/^[\da-f]{32}$/, 'ours')} ${one.route} ${one.status} ${one.outcome}`);
  assert.deepEqual(seen, [
    'aborted /hang null aborted',
    'second /fail 500 answered',
    'first /users/:id 200 answered',
    'ours /ping 200 answered',
    'open /hang null unfinished',
  ]);
  const { malformed, http2Connections, upgrades, aborted, unfinished, lost } = report.requestTotals;
  assert.deepEqual(
    { malformed, http2Connections, upgrades, aborted, unfinished, lost },
    { malformed: 2, http2Connections: 1, upgrades: 1, aborted: 1, unfinished: 1, lost: 0 },
  );
});

for (const tls of [false, true]) {
  test(`no planted secret is stored or shown${tls ? ' under TLS' : ''}`, async (t) => {
    const { target, client } = await startService(t, { tls });
    const headers = {
      'x-request-id': 'the-visible-id',
      traceparent: `00-${'ab'.repeat(16)}-00f067aa0ba902b7-01`,
      authorization: 'Bearer PLANTED',
      cookie: 'session=PLANTED',
      host: 'PLANTED.example',
      'content-type': 'application/json',
    };
    const { dir, live } = await record(t, target, keepingAll, async () => {
      for (const route of ['/echo', '/after-body', '/gone;key=PLANTED', 'http://a:PLANTED@b/echo']) {
        await client.call(`POST ${route}?key=PLANTED`, { headers, body: '{"key":"PLANTED"}' });
      }
    });
    assert.equal(live.requests.length, 4);
    const page = path.join(scratchDir(t), 'report.html');
    const texts = [
      unpack(dir).join(),
      JSON.stringify(live),
      await output(['trace', dir, 'The-Visible-Id', '--json']),
      await output(['trace', dir, 'ab'.repeat(16), '--json']),
    ];
    assert.equal(live.requests[0].requestId, 'the-visible-id');
    await assertRefused(['trace', dir, 'another'], /though it was made with --slow 0; check/);
    for (const text of texts) assert.match(text, /the-visible-id/);
    texts.push(await output(['report', dir, '--html', page]), await output(['trace', dir, 'the-visible-id']));
    for (const text of texts) assert.doesNotMatch(text, /planted/i);
    assert.doesNotMatch(fs.readFileSync(page, 'utf8'), /PLANTED/);
  });
}

test('a recording lists its requests, finds one, and compares routes', async (t) => {
  const { target, client } = await startService(t);
  const before = await record(t, target, ['--requests'], () => client.call('GET /ping'));
  const { dir, live, measured } = await record(t, target, ['--requests', '--slow', 100], async () => {
    const quick = await client.call('GET /users/3');
    return [quick, await client.call('GET /fail'), ...(await waitBehindImport(target))];
  });
  const [quick, failed, guilty, victim] = measured;

  const replayed = JSON.parse(await output(['requests', dir, '--json']));
  for (const key of ['requests', 'routes', 'requestTotals', 'stalls']) {
    assert.deepEqual(replayed[key], live[key], key);
  }
  assert.equal(replayed.routes.find(({ route }) => route === '/users/:id').count, 3);
  assert.match(
    await output(['requests', dir]),
    new RegExp(`Slowest requests[^]*${guilty.traceId}[^]*Failed requests[^]*${failed.traceId}`),
  );
  assert.match(await output(['report', dir]), /For +POST \/import/);

  const listed = async (...args) => JSON.parse(await output(['requests', dir, '--json', ...args]));
  const ids = (requests) => requests.map(({ traceId }) => traceId).sort();
  const ofStall = await listed('--stall', withId(live, guilty).causedStalls[0]);
  assert.deepEqual(ids(ofStall.requests), ids(measured.slice(2)));
  assert.deepEqual([ofStall.requestTotals.count, ofStall.requestTotals.heldUp], [2, 1]);
  const ofRoute = await listed('--route', 'GET /fa');
  assert.deepEqual([ids(ofRoute.requests), ofRoute.routes.length], [[failed.traceId], 1]);
  await assertRefused(['requests', dir, '--route', '/none'], /no route contains/);

  const header = `TraceParent: 00-${victim.traceId.toUpperCase()}-00f067aa0ba902b7-01`;
  assert.match(
    await output(['trace', dir, header]),
    /^\d+ ms: \d+ ms in its own code; \d+ ms waiting while the loop was blocked by a JSON\.parse of POST \/import[^]*web-service\.js:\d+/m,
  );
  const found = JSON.parse(await output(['trace', dir, victim.traceId, '--json']));
  assert.deepEqual(found.requests, [withId(live, victim)]);
  await assertRefused(['trace', dir, quick.traceId], /only slow and failed ones are kept/);
  await assertRefused(['trace', dir, victim.traceId.slice(0, 8)], /give the whole/);

  const { routes } = JSON.parse(await output(['compare', before.dir, dir, '--json']));
  assert.deepEqual([routes[0].route, routes[0].status], ['/ping', 'regressed']);
  assert.match(await output(['compare', before.dir, dir]), /GET \/ping +P50 .* P95 .* P99/s);

  // As if the recorder had been killed: the last shard has no index.
  const shard = path.join(dir, fs.readdirSync(dir).sort().at(-1));
  fs.truncateSync(shard, fs.statSync(shard).size - 50);
  assert.match(await output(['trace', dir, guilty.traceId]), /its own code \(a JSON\.parse\)/);
});

test('a trace tells of the whole of a stall that outlasts its request', async (t) => {
  const { target, client } = await startService(t);
  const { dir, live, measured } = await record(t, target, ['--requests'], async () => {
    const early = await client.call('GET /answers-early');
    await client.call('GET /ping');
    return early;
  });
  const { stalls } = JSON.parse(await output(['trace', dir, measured.traceId, '--json']));
  const gist = ({ id, cause, durationMs, ongoing }) => ({ id, cause, durationMs, ongoing });
  assert.ok(stalls.at(-1).durationMs > 1500);
  assert.deepEqual(gist(stalls.at(-1)), gist(live.stalls.at(-1)));
});

test('a loop that a request has blocked for good names that request', async (t) => {
  const { target, client } = await startService(t);
  const loopscope = owned(t, startLoopscope([target.pid, '--watch', '--json', '--requests']));
  await loopscope.watching();
  client.call('GET /endless').catch(() => {});
  const stall = JSON.parse(await loopscope.waitForLine(/"ongoing":true/));
  assert.equal(stall.request.route, '/endless');
});

test('--requests and its commands refuse what cannot work', async (t) => {
  const old = path.join(__dirname, '..', 'recordings', 'version-1');
  await assertRefused([process.pid, '--requests', '--engine', 'ptrace'], /only the eBPF engine/);
  await assertRefused([process.pid, '--slow', 5], /add --requests/);
  await assertRefused(['record', process.pid, '-o', scratchDir(t), '--io-threshold', 5], /add --requests/);
  await assertRefused(['requests', old], /record with --requests/);
  await assertRefused(['trace', old, 'any'], /holds no requests at all; record with --requests/);
  await assertRefused(['trace', old], /a trace id/);
});
