// --otlp against the rules of OTLP/HTTP and the OTEL_* variables, with a recording as the source.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { describe, test } = require('node:test');

const { assertNear, assertRefused, root, runLoopscope } = require('../support');
const { otelEnv, responseTo, startCollector } = require('../support/collector');
const { scratchDir } = require('../support/deployed');
const { copyRecording } = require('../support/served');

// From before the parent of a request was recorded.
const recording = `${root}/tests/recordings/version-1-requests`;
const KEY = 'hunter2-of-the-team';

/** The variables of the exporter are given without their prefix. */
function envOf(variables) {
  const entries = Object.entries(variables).map(([name, value]) => [/^(OTEL|SSL)_/.test(name) ? name : `OTEL_EXPORTER_OTLP_${name}`, value]);
  return otelEnv(Object.fromEntries(entries));
}

const send = (url, variables = {}) => runLoopscope(['report', recording, '--json', '--otlp', url], { env: envOf(variables) });

async function sendWhole(url, variables) {
  const result = await send(url, variables);
  assert.equal(result.status, 0, result.stderr);
  assert.doesNotMatch(result.stderr, /cannot send/);
  return result;
}

async function sendInVain(url, variables, expected) {
  const { status, stdout, stderr } = await send(url, { OTEL_LOGS_EXPORTER: 'none', ...variables });
  assert.equal(status, 1, stderr);
  assert.ok(JSON.parse(stdout).stalls.length, 'the report is still printed');
  assert.match(stderr, expected);
  assert.ok(!stderr.includes(KEY), stderr);
}

/** A google.rpc.Status with only a short message. */
const statusOf = (message) => Buffer.concat([Buffer.from([0x12, message.length]), Buffer.from(message)]);

function makeIdentity(dir, name, ...extensions) {
  const [key, cert] = [`${dir}/${name}.key`, `${dir}/${name}.pem`];
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`;
  execFileSync('openssl', [...request.split(' '), ...extensions, '-keyout', key, '-out', cert], { stdio: 'pipe' });
  return { keyFile: key, certFile: cert, key: fs.readFileSync(key), cert: fs.readFileSync(cert) };
}

// Most of these only wait.
describe('--otlp', { concurrency: true }, () => {
  test('sends all of an old recording, the same in protobuf and in JSON', async (t) => {
    const [binary, json] = [await startCollector(t), await startCollector(t)];
    const report = JSON.parse((await sendWhole(binary.url)).stdout);
    await sendWhole(json.url, { PROTOCOL: 'HTTP/JSON', COMPRESSION: 'none' });

    const formOf = ({ posts: [{ headers }] }) => [headers['content-type'], headers['content-encoding']];
    assert.deepEqual([formOf(binary), formOf(json)], [['application/x-protobuf', 'gzip'], ['application/json', undefined]]);
    assert.deepEqual([...new Set(binary.posts.map(({ url }) => url))].sort(), ['/v1/logs', '/v1/traces']);
    assert.match(binary.posts[0].headers['user-agent'], /^loopscope\/\d/);
    const timeless = (logs) => logs.map((log) => ({ ...log, observedTimeUnixNano: 0 }));
    assert.deepEqual([json.spans, timeless(json.logs)], [binary.spans, timeless(binary.logs)]);

    const stalls = binary.logs.filter(({ eventName }) => eventName === 'loopscope.stall');
    assert.deepEqual(stalls.map(({ attributes }) => attributes['loopscope.cause']), report.stalls.map(({ cause }) => cause));
    const offsetMs = report.stalls[0].startMs - report.window.startMs;
    assertNear(stalls[0].timeUnixNano / 1e6, Date.parse(report.window.wallStart) + offsetMs, 2, 'its time');
    const requests = binary.spans.filter(({ attributes }) => attributes['loopscope.request.outcome']);
    assert.equal(requests.length, report.requests.length);
    assert.ok(requests.length && requests.every(({ parentSpanId }) => !parentSpanId));
    assert.deepEqual(report, JSON.parse((await runLoopscope(['report', recording, '--json'])).stdout));
  });

  test('a finding of several processes and hosts is sent as that of none of them', async (t) => {
    const [dir, collector] = [scratchDir(t), await startCollector(t)];
    const withoutHost = `${root}/tests/recordings/version-1`;
    for (const host of ['alpha', 'beta']) copyRecording(withoutHost, `${dir}/${host}`, { startMs: Date.now(), host });
    const { status, stderr } = await runLoopscope(['report', dir, '--otlp', collector.url], { env: envOf({}) });
    assert.equal(status, 0, stderr);
    const shared = collector.logs.filter(({ body }) => body.includes('in 2 processes'));
    assert.ok(shared.length > 0);
    for (const { resource, attributes } of shared) {
      assert.deepEqual([resource['host.name'], resource['process.pid'], attributes['thread.id']], [undefined, undefined, undefined]);
    }
  });

  test('takes endpoints and headers from the variables, but only if it is given', async (t) => {
    const collector = await startCollector(t);
    const variables = {
      ENDPOINT: ` "${collector.url}/base/"\r`,
      LOGS_ENDPOINT: `${collector.url}/own-logs?tenant=7`,
      HEADERS: ` Authorization = Bearer%20a+b= , x-team=shop,`,
      LOGS_HEADERS: 'x-team=logs',
    };
    await runLoopscope(['report', recording], { env: envOf(variables) });
    assert.equal(collector.posts.length, 0);
    const postsOf = async (url) => {
      await sendWhole(url, variables);
      return [...new Set(collector.posts.splice(0).map((post) => [post.url, post.headers.authorization, post.headers['x-team']].join(' ')))].sort();
    };
    assert.deepEqual(await postsOf('env'), ['/base/v1/traces Bearer a+b= shop', '/own-logs?tenant=7  logs']);
    assert.deepEqual(await postsOf(`HTTP://localhost:${collector.port}/v1/traces`), ['/v1/logs  logs', '/v1/traces Bearer a+b= shop']);
  });

  test('retries the statuses that pass, and a connection that is cut', async (t) => {
    const retried = async (fail) => {
      const collector = await startCollector(t, { answer: (post, response) => post.tryNumber === 1 && fail(response) });
      await sendWhole(collector.url, { OTEL_LOGS_EXPORTER: 'none', TIMEOUT: '60000' });
      assert.deepEqual([collector.posts.length, collector.spans], [2, collector.posts[0].records]);
      return collector.posts[1].atMs - collector.posts[0].atMs;
    };
    const answering = (status, wait) => retried((response) => response.writeHead(status, wait && { 'retry-after': wait() }).end());
    const [afterSeconds, afterDate, ...backoffs] = await Promise.all([
      answering(429, () => '2'),
      answering(503, () => new Date(Date.now() + 3000).toUTCString()),
      answering(502),
      answering(504),
      retried((response) => response.destroy()),
    ]);
    assert.ok(afterSeconds >= 1990 && afterDate >= 1990, `${afterSeconds} ${afterDate}`);
    assert.ok(backoffs.every((ms) => ms >= 240), String(backoffs));
  });

  test('retries no other status, and shows why, but no secret', async (t) => {
    for (const [status, body, expected] of [
      [400, statusOf('bad \x1b[2Jspan'), /it answered 400: bad \S+2Jspan; /],
      [401, statusOf(`no such key: ${KEY}`), /it answered 401: \(not shown.*OTEL_EXPORTER_OTLP_HEADERS/],
      [404, '<html>', /it answered 404; check the URL/],
      [500, '{"message":"disk full"}', /it answered 500: disk full/],
    ]) {
      const collector = await startCollector(t, { answer: (_, response) => response.writeHead(status).end(body) });
      await sendInVain(`${collector.url}?key=${KEY}`, { HEADERS: `authorization=Bearer ${KEY}` }, expected);
      assert.equal(collector.posts.length, 1);
    }
  });

  test('counts a partial success, and does not send it again', async (t) => {
    const partialSuccess = { rejectedSpans: '2', errorMessage: 'too old' };
    for (const PROTOCOL of ['http/protobuf', 'http/json']) {
      const collector = await startCollector(t, { answer: (post, response) => response.end(responseTo(post, { partialSuccess })) });
      await sendInVain(collector.url, { PROTOCOL }, /rejected a part of a batch: too old\n.*sent \d+ spans, but dropped 2 spans \(2 rejected\)/);
      assert.equal(collector.posts.length, 1);
    }
  });

  test('gives up on a collector that is silent or gone', async (t) => {
    const silent = await startCollector(t, { answer: () => true });
    await sendInVain(silent.url, { TRACES_TIMEOUT: '300' }, /no answer came in 300 ms[^]*not delivered in time/);
    // The local end of a connection has a port that nobody else can take, and that nobody listens on.
    const socket = net.connect(silent.port, '127.0.0.1');
    t.after(() => socket.destroy());
    await once(socket, 'connect');
    await sendInVain(`http://127.0.0.1:${socket.localPort}`, { TIMEOUT: '1000' }, /no connection could be made; check that it runs/);
  });

  test("checks the collector's certificate and name, and shows its own", async (t) => {
    const dir = scratchDir(t);
    const server = makeIdentity(dir, 'collector', '-addext', 'subjectAltName=DNS:localhost');
    const client = makeIdentity(dir, 'agent');
    const tls = { key: server.key, cert: server.cert, ca: client.cert, requestCert: true };
    // A connection that has been closed must begin TLS afresh.
    const answer = (post, response) => post.tryNumber === 1 && response.writeHead(503, { connection: 'close' }).end();
    const collector = await startCollector(t, { tls, answer });
    const url = `https://localhost:${collector.port}`;
    const own = { CLIENT_CERTIFICATE: client.certFile, CLIENT_KEY: client.keyFile };
    const trusting = { CERTIFICATE: server.certFile };

    await Promise.all([
      sendInVain(url, own, /certificate is not trusted: self-signed/),
      sendInVain(collector.url, { ...own, ...trusting }, /certificate is not trusted: IP address mismatch/),
      sendInVain(url, { ...trusting, TIMEOUT: '1500' }, /cannot send to https:/),
    ]);
    assert.equal(collector.posts.length, 0);
    await sendWhole(url, { ...own, ...trusting });
    assert.equal(collector.posts[0].socket.servername, 'localhost');
    await sendWhole(url, { ...own, SSL_CERT_FILE: server.certFile });
    await assertRefused(['report', recording, '--otlp', url], /cannot use the client key/, { env: envOf({ ...own, CLIENT_KEY: server.keyFile }) });
  });

  test('refuses what cannot work, before it sends anything', async (t) => {
    const { url, port, posts } = await startCollector(t);
    const secure = url.replace('http', 'https');
    for (const [args, variables, expected] of [
      [[`127.0.0.1:${port}`], {}, /no URL that starts with http/],
      [[url.replace('//', `//me:${KEY}@`)], {}, /^(?!.*hunter2).*has a user or a password/],
      [['env'], {}, /nowhere to send/],
      [[url, '--unmasked'], {}, /only masked text/],
      [[url], { PROTOCOL: 'grpc' }, /OTEL_EXPORTER_OTLP_PROTOCOL is 'grpc'.*4318/],
      [[url], { LOGS_TIMEOUT: 'soon' }, /OTEL_EXPORTER_OTLP_LOGS_TIMEOUT/],
      [[url], { HEADERS: `a=1,Authorization: ${KEY}` }, /^(?!.*hunter2).*item 2 of OTEL_EXPORTER_OTLP_HEADERS/],
      [[url], { HEADERS: 'a=1%0D%0Ab: 2' }, /item 1 of/],
      [[secure], { CERTIFICATE: `${recording}/none.pem` }, /cannot use the certificate .*No such file/],
      [[secure], { CLIENT_KEY: `${recording}/none.pem` }, /go together/],
    ]) {
      await assertRefused(['report', recording, '--otlp', ...args], expected, { env: envOf(variables) });
    }
    assert.equal(posts.length, 0);
  });
});
