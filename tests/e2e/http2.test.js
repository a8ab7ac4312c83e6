// HTTP/2, gRPC and GraphQL under --requests, on connections that are older than the attach.
'use strict';

const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const path = require('node:path');
const { test } = require('node:test');

const { RpcClient, SLOW_MS, serve, sleep } = require('../services/rpc');
const { nodePath, observe, startLoopscope, startTarget } = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { unpack } = require('../support/unpack');
const { makeCertificate } = require('../support/web-client');

const SERVICE = '/shop.v1beta123.TokenService';
const SECRET = 'hunter2planted';
const HANG_MS = 3000;
const keepingAll = ['--requests', '--slow', 0, '--io-threshold', SLOW_MS / 2];

async function startService(t, { tls, ...options }) {
  const pem = tls ? makeCertificate(scratchDir(t)) : undefined;
  const upstream = await serve(pem);
  t.after(upstream.stop);
  const args = [JSON.stringify({ pem, ports: upstream.ports })];
  const target = owned(t, await startTarget(require.resolve('../services/rpc'), { args, ...options }));
  const client = new RpcClient(target.ready.ports, pem);
  t.after(() => client.close());
  await client.roundTrip();
  return { target, client, upstream };
}

/** Gives the result of `send(headers)`, with the trace id in those headers. */
async function traced(send) {
  const traceId = randomBytes(16).toString('hex');
  const headers = { traceparent: `00-${traceId}-00f067aa0ba902b7-01`, cookie: SECRET, authorization: SECRET };
  return { traceId, ...(await send(headers)) };
}

/** Records `during`, and checks that the secret is in neither the recording nor the report. */
async function record(t, target, during) {
  const dir = path.join(scratchDir(t), 'recording');
  const recorder = owned(t, startLoopscope(['record', target.pid, '-j', '-o', dir, ...keepingAll]));
  await recorder.watching();
  const measured = await during();
  await recorder.interrupt();
  const report = await recorder.report();
  assert.ok(!JSON.stringify(report).includes(SECRET) && !unpack(dir).join().includes(SECRET));
  return { report, measured, find: ({ traceId }) => report.requests.find((one) => one.traceId === traceId) };
}

/** Calls that reach one connection at different times while the loop is blocked, and so share a read. */
async function queueBehindStall(t, target, client) {
  const file = path.join(scratchDir(t), 'go-on');
  const guilty = traced((headers) => client.call('Block', { file }, headers));
  await target.message('blocking');
  const victims = [];
  for (let i = 0; i < 3; i++) {
    victims.push(traced((headers) => client.call('Get', { ms: 0 }, headers)));
    await sleep(100);
  }
  fs.writeFileSync(file, '');
  return { guilty: await guilty, victims: await Promise.all(victims) };
}

async function play(t, target, client, awaitsHang) {
  const [watch, hang] = ['Watch', 'Hang', 'Watch', 'Watch', 'Watch', 'Hang', 'Hang', 'Hang'].map((name) => client.leaveOpen(name));
  const events = client.open('/events');
  await Promise.all([once(events, 'response'), client.roundTrip()]);

  // The later that one is sent, the sooner it is answered.
  const waits = [60, 50, 40, 30, 20, 10];
  const web = await Promise.all(waits.map((ms) => traced((headers) => client.get(`/wait/${ms}?${SECRET}`, headers))));
  const rpc = await Promise.all(waits.map((ms) => traced((headers) => client.call('Get', { ms }, headers))));
  for (let i = 0; i < 9; i++) {
    web.push(await traced((headers) => client.get('/wait/5', headers)));
    rpc.push(await traced((headers) => client.call('Get', { ms: 5 }, headers)));
  }
  const relays = await Promise.all([
    traced((headers) => client.get('/relay', headers)),
    traced((headers) => client.call('Relay', {}, headers)),
  ]);
  await Promise.all([
    ...[false, true, true].map((late) => client.call('Fail', { late, secret: SECRET })),
    client.get('/fail'),
    client.get('/reset'),
    client.get('/graphql', {}, JSON.stringify({ query: `query Orders { order(id: "${SECRET}") }` })),
  ]);
  const stall = await queueBehindStall(t, target, client);
  watch.cancel();
  hang.cancel();
  events.close(http2.constants.NGHTTP2_CANCEL);
  await once(events.resume(), 'close');
  // Only the time in which the loop is free counts towards a hang.
  if (awaitsHang) await sleep(HANG_MS + 200);
  await client.roundTrip();
  return { web, rpc, relays, ...stall };
}

/**
 * Each begins after it was sent and before its handler, and ends after that, whatever else the machine does.
 * Gives the least difference from the client's own time, which includes the client's work and waits for a CPU.
 */
function assertTimes(t, calls, find) {
  const errorsMs = calls.map((call) => {
    const { startMs, durationMs } = find(call);
    const times = [call.sentMs, startMs, call.beganMs, call.endedMs, startMs + durationMs];
    assert.deepEqual(times, times.toSorted((a, b) => a - b));
    assert.ok(startMs + durationMs < call.gotMs + 500, 'it ends long after its client had the answer');
    return Math.abs(call.gotMs - call.sentMs - durationMs);
  });
  errorsMs.sort((a, b) => a - b);
  t.diagnostic(`off the client's time by ${errorsMs[calls.length >> 1].toFixed(2)} ms in the median`);
  return errorsMs[0];
}

for (const [version, tls] of [[18, true], [20, false], [22, true], [24, false], [26, true]]) {
  test(`HTTP/2 and gRPC are followed${tls ? ' under TLS' : ''} on Node ${version}`, async (t) => {
    const awaitsHang = version === 24;
    const { target, client, upstream } = await startService(t, { version, tls });
    const { report, measured, find } = await record(t, target, () => play(t, target, client, awaitsHang));

    const ends = {};
    for (const { method, route, status, grpcStatus, outcome, failed } of report.requests) {
      const end = [method, route.replace(SERVICE, ''), status, grpcStatus, outcome, failed && 'failed'];
      const key = end.filter(Boolean).join(' ');
      ends[key] = (ends[key] ?? 0) + 1;
    }
    assert.deepEqual(ends, {
      'GET /ping 200 answered': 2,
      'GET /wait/:id 200 answered': 15,
      'GET /relay 200 answered': 1,
      'GET /events 200 answered': 1,
      'GET /fail 503 answered failed': 1,
      'GET /reset aborted failed': 1,
      'POST /graphql (Orders) 200 answered': 1,
      'gRPC /RefreshToken 200 answered': 2,
      'gRPC /Get 200 answered': 18,
      'gRPC /Relay 200 answered': 1,
      'gRPC /Block 200 answered': 1,
      'gRPC /Fail 200 14 answered failed': 3,
      'gRPC /Watch answered': 1,
      'gRPC /Watch unfinished': 3,
      'gRPC /Hang aborted failed': 1,
      'gRPC /Hang unfinished': 3,
    });
    assert.deepEqual([report.requestTotals.lost, report.requestTotals.http2Connections], [0, 0]);
    assert.ok(report.requests.every((one) => one.tls === tls));
    const leastErrorMs = Math.min(assertTimes(t, measured.web, find), assertTimes(t, measured.rpc, find));
    assert.ok(leastErrorMs <= 5, `always ${leastErrorMs} ms off the client's time, or more`);

    const stall = report.stalls.find(({ request }) => request?.traceId === measured.guilty.traceId);
    assert.deepEqual([stall.request.route, stall.request.inferred], [`${SERVICE}/Block`, false]);
    assert.deepEqual(find(measured.guilty).causedStalls, [stall.id]);
    for (const victim of measured.victims) {
      const { startMs } = find(victim);
      assert.ok(startMs >= victim.sentMs && startMs < stall.startMs + stall.durationMs, `${startMs - victim.sentMs}`);
    }
    assert.ok(find(measured.victims[0]).waitedBehind.includes(stall.id));

    const targets = [`127.0.0.1:${upstream.ports.web}/wait/${SLOW_MS}`, `:${upstream.ports.grpc}${SERVICE}/Slow`];
    const calls = targets.map((end) => report.slowIOEvents.filter(({ target: one }) => one.endsWith(end)));
    assert.deepEqual(
      calls.flat().map(({ method, statusCode, grpcStatus }) => [method, statusCode, grpcStatus]),
      [['GET', 200, undefined], ['gRPC', 200, 5]],
    );
    assert.match(calls[0][0].stack[0], /rpc\.js/);
    for (const [i, relay] of measured.relays.map(find).entries()) {
      const waitedFor = new Set(relay.parts.filter(({ kind }) => kind === 'ioWait').map((part) => part.what));
      waitedFor.delete('the client');
      assert.deepEqual([...waitedFor].map((one) => one.match(/:\d+/)[0]), [targets[i].match(/:\d+/)[0]]);
    }

    const about = (type) => report.blockingPatterns.filter((one) => one.type === type).map(({ message }) => message);
    assert.match(about('requests-failing').join(), /^3 of 3 requests to gRPC \S+\/Fail failed, with status 14 UNAVAILABLE\.$/);
    assert.ok(about('requests-hanging').every((message) => message.includes('/Hang ')));
    if (!awaitsHang) return;
    assert.equal(about('requests-hanging').length, 1);
    const callers = report.slowIOEvents.filter((one) => one.target.endsWith('/Hang')).map(({ stack }) => stack[0]);
    assert.match(callers.join(), /services\/rpc\.js/);
  });
}

test('a build without the symbols says that HTTP/2 was not followed', async (t) => {
  const node = path.join(scratchDir(t), 'node');
  const image = fs.readFileSync(nodePath(18));
  for (let at; (at = image.indexOf('Http2Session14OnFrameReceive', at)) >= 0;) image.write('X', at);
  fs.writeFileSync(node, image, { mode: 0o755 });
  const { target, client } = await startService(t, { node });
  const { report, stderr } = await observe(target, { args: ['--requests'], during: () => client.roundTrip() });
  assert.match(stderr, /HTTP\/2 and gRPC are not seen/);
  assert.equal(report.requestTotals.http2Connections, 2);
  assert.notEqual(report.state, 'healthy');
});

/** The head and the body go in writes of their own. */
async function ask(port, where, body) {
  const headers = { 'content-type': 'application/json' };
  const request = http.request({ port, host: '127.0.0.1', path: where, method: body ? 'POST' : 'GET', headers, agent: false });
  request.flushHeaders();
  const [response] = await once(request.end(JSON.stringify(body)), 'response');
  await once(response.resume(), 'end');
  assert.equal(response.statusCode, 200, where);
}

test('GraphQL operations are routes of their own', async (t) => {
  const target = owned(t, await startTarget(require.resolve('../services/graphql-servers'), { version: 22 }));
  const { ports } = target.ready;
  const both = 'query Order($id: String) { order(id: $id) } mutation ResetPassword { reset(to: "x") }';
  const { report } = await record(t, target, async () => {
    for (const [name, port] of Object.entries(ports)) {
      await ask(port, `/${name}`, { query: both, variables: { id: SECRET }, operationName: 'Order' });
      await ask(port, `/${name}`, { query: `query Order { order(id: "${SECRET}") }` });
      await ask(port, `/${name}`, { query: both, operationName: 'ResetPassword' });
      await ask(port, `/${name}`, { query: `{ order(id: "${SECRET}") }` });
      await ask(port, `/${name}?${new URLSearchParams({ query: `query Order { order(id: "${SECRET}") }` })}`);
    }
    const until = path.join(scratchDir(t), 'go-on');
    const answered = ask(ports.mercurius, '/mercurius', { query: `query Monthly { report(until: "${until}") }` });
    await target.message('blocking');
    fs.writeFileSync(until, '');
    await answered;
  });
  const expected = Object.keys(ports).flatMap((name) => [
    `2 POST /${name} (Order)`,
    `1 POST /${name} (ResetPassword)`,
    `1 POST /${name}`,
    `1 GET /${name} (Order)`,
  ]);
  assert.deepEqual(
    report.routes.filter(({ count }) => count).map(({ count, method, route }) => `${count} ${method} ${route}`).sort(),
    [...expected, '1 POST /mercurius (Monthly)'].sort(),
  );
  assert.equal(report.routes.find(({ route }) => route === '/mercurius (Monthly)').causedStalls, 1);
});
