// --otlp on a live service: what is sent, and that a collector cannot hold loopscope up.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const os = require('node:os');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { markedLines, root, runLoopscope, startLoopscope, startTarget } = require('../support');
const { otelEnv, startCollector } = require('../support/collector');
const { after, favoured, nextStall, owned, scratchDir, summaryOf } = require('../support/deployed');
const { assertPromtoolAccepts, metricsUrlOf, scrapeWith, sumOf, until } = require('../support/metrics');

const program = require.resolve('./programs/gated-shop');
const read = (file) => fs.readFileSync(`${root}/${file}`, 'utf8');

const SECRET = 'sk_live_4eC39HqLyjWDarjtT1zdp7dc';
const SLOW_MS = 150;
// Their spans are over what the queue holds.
const FLOOD_COUNT = 6000;
const REMOTE_AND_SAMPLED = 0x301;

// The collector is this process, and loopscope's exit waits only two seconds for it.
os.setPriority(-15);

/** A trace whose ids are made of this digit. */
function traceOf(digit, flags = '01') {
  const [traceId, parent] = [digit.repeat(32), `${digit}0`.repeat(8)];
  return { traceId, parent, headers: { traceparent: `00-${traceId}-${parent}-${flags}` } };
}

async function listening(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return server;
}

/** A wrapper that gives a program the mounts and the names by which a pod is known. */
function inPod(dir) {
  const files = `${dir}/0b1c2d3e-1111-2222-3333-444455556666/containers/app`;
  fs.mkdirSync(files, { recursive: true });
  fs.writeFileSync(`${files}/5f3a`, 'search sales.svc.cluster.local\n');
  fs.writeFileSync(`${dir}/hosts`, '# Kubernetes-managed hosts file.\n');
  fs.writeFileSync(`${dir}/hostname`, 'orders-0\n');
  const lines = `mount --bind ${files}/5f3a /etc/resolv.conf
    mount --bind ${dir}/hosts /etc/hosts
    mount --bind ${dir}/hostname /etc/hostname`;
  return ['unshare', '--mount', ...after(lines)];
}

async function startShop(t) {
  const dir = scratchDir(t);
  const peer = await listening(t, http.createServer());
  const answerSlowly = (socket) => socket.on('error', () => {}).on('data', () => setTimeout(() => socket.write('$-1\r\n'), SLOW_MS));
  const redis = await listening(t, net.createServer(answerSlowly));
  const args = [peer.address().port, redis.address().port, `${dir}/gate`];
  const target = owned(t, await startTarget(program, { args, wrapper: [...inPod(dir), ...favoured] }));
  const ask = (path, headers) =>
    new Promise((resolve) => http.get({ host: '127.0.0.1', port: target.ready.port, path, headers, agent: false }, resolve));
  return { dir, peer, redis, target, ask, openGate: () => fs.writeFileSync(`${dir}/gate`, '') };
}

test('an agent sends each stall within the traces that it delayed', async (t) => {
  const { dir, peer, redis, target, ask, openGate } = await startShop(t);
  const collector = await startCollector(t);
  const env = otelEnv({ OTEL_SERVICE_NAME: 'shop', OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=eu%2C1,k8s.pod.name=agent' });
  const args = ['agent', target.pid, '-o', `${dir}/out`, '--requests', '--io-threshold', 100, '--metrics', 0, '--otlp', collector.url];
  const agent = owned(t, startLoopscope(args, { env, wrapper: favoured }));
  const metricsUrl = await metricsUrlOf(agent);
  await agent.watching();

  const [victim, guilty, unsampled, late] = [traceOf('a'), traceOf('b'), traceOf('c', '00'), traceOf('d')];
  const delayed = ask('/orders/7', victim.headers);
  const [, prices] = await once(peer, 'request');
  const blocking = ask('/import', guilty.headers);
  await target.message('blocking');
  prices.end();
  await sleep(SLOW_MS);
  openGate();
  await Promise.all([delayed, blocking]);
  await ask('/late', late.headers);
  await ask('/broken', unsampled.headers);
  await ask(`/broken/${SECRET}?token=${SECRET}`, { 'x-request-id': 'order-17' });
  for (let i = 0; i < 3; i++) await ask('/broken');
  target.go();
  const [, nightly] = await once(peer, 'request');
  await sleep(SLOW_MS);
  nightly.end();
  await target.done();

  // All this comes while the agent runs.
  const spansOf = ({ traceId }, spans = collector.spans) => spans.filter((span) => span.traceId === traceId);
  const isNightly = (span) => span.attributes['loopscope.io.target']?.endsWith('/nightly');
  await until(() => [victim, guilty, late].every((trace) => spansOf(trace).length) && collector.spans.some(isNightly));
  const scraped = await scrapeWith(metricsUrl, 2, 'otlp_sent_total', { signal: 'logs' });
  target.process.kill('SIGKILL');
  const { status, stderr } = await agent.wait();
  assert.equal(status, 2, stderr);

  const named = (trace, name) => spansOf(trace).find((span) => span.name === name) ?? assert.fail(`no ${name} in ${JSON.stringify(spansOf(trace))}`);
  const assertHas = ({ attributes }, expected) => assert.deepEqual(attributes, { ...attributes, ...expected });
  const [line] = markedLines(program, 'json-heavy');
  const code = { 'code.function.name': 'importOrders', 'code.file.path': program, 'code.line.number': line };
  const stallName = 'event loop stall: json-heavy';
  const log = collector.logs.findLast(({ eventName, traceId }) => eventName === 'loopscope.stall' && traceId === guilty.traceId);

  await t.test('a request is a child of its traceparent, on the wall clock', () => {
    const request = named(victim, 'GET /orders/:id');
    assert.deepEqual([request.parentSpanId, request.kind, request.flags, request.status], [victim.parent, 2, REMOTE_AND_SAMPLED, undefined]);
    assertHas(request, { 'http.request.method': 'GET', 'http.route': '/orders/:id', 'url.path': '/orders/7', 'http.response.status_code': 200 });
    assert.ok(Math.abs(request.startTimeUnixNano / 1e6 - Date.now()) < 120_000);
    assert.deepEqual(request.resource, {
      'service.name': 'shop',
      'host.name': os.hostname(),
      'process.pid': target.pid,
      'process.runtime.name': 'nodejs',
      'process.runtime.version': request.resource['process.runtime.version'].match(/^\d+\.\d+\.\d+$/)[0],
      'k8s.namespace.name': 'sales',
      'k8s.pod.name': 'orders-0',
      'k8s.container.name': 'app',
      'deployment.environment.name': 'eu,1',
    });
  });

  await t.test('the stall lies within the request that waited, and names the one that caused it', () => {
    const [request, stall] = [named(victim, 'GET /orders/:id'), named(victim, stallName)];
    assert.equal(stall.parentSpanId, request.spanId);
    assert.ok(BigInt(stall.startTimeUnixNano) >= BigInt(request.startTimeUnixNano));
    assert.ok(BigInt(stall.endTimeUnixNano) <= BigInt(request.endTimeUnixNano));
    assertHas(stall, { ...code, 'loopscope.stall.relation': 'waited', 'loopscope.stall.work': 'GET /import', 'loopscope.stall.request_id': guilty.traceId });
    assert.ok(stall.attributes['loopscope.stall.waited_ms'] > SLOW_MS / 2);
    const own = collector.spans.find(({ spanId }) => spanId === stall.links[0].spanId);
    assertHas(own, { ...code, 'loopscope.stall.key': log.attributes['loopscope.stall.key'] });
  });

  await t.test("the stall's log has the line and the fix, and names its span in the guilty trace", () => {
    const stall = named(guilty, stallName);
    assert.deepEqual([log.spanId, log.severityText], [stall.spanId, 'WARN']);
    assert.equal(stall.parentSpanId, named(guilty, 'GET /import').spanId);
    assertHas(stall, { 'loopscope.stall.relation': 'caused' });
    assert.match(log.body, /^Event loop blocked for .*: json-heavy in importOrders \(gated-shop\.js:\d+\), (probably )?for GET \/import$/);
    assertHas(log, { ...code, 'loopscope.cause': 'json-heavy', 'loopscope.evidence.operation': 'JSON.parse' });
    assert.match(log.attributes['code.stacktrace'], /at importOrders \(.*:\d+:\d+\)\n {4}at serve /);
    assert.ok(log.attributes['loopscope.fix'] && log.attributes['loopscope.stall.duration_ms'] >= 250);
  });

  await t.test('a stall that outlasts the answer is still in its trace', () => {
    assert.ok(named(late, stallName).attributes['loopscope.stall.duration_ms'] >= 250);
  });

  await t.test('calls are children of their request, or else traces of their own', () => {
    const [query, call] = [named(victim, 'GET'), named(victim, 'GET /prices/:id')];
    assertHas(query, { 'db.system.name': 'redis', 'server.address': '127.0.0.1', 'server.port': redis.address().port });
    assertHas(call, { 'url.template': '/prices/:id', 'server.port': peer.address().port, 'loopscope.call.count': 1 });
    for (const span of [query, call]) assert.deepEqual([span.kind, span.parentSpanId], [3, named(victim, 'GET /orders/:id').spanId]);
    const alone = collector.spans.filter(({ name }) => name.startsWith('slow I/O'));
    const isOfVictim = ({ attributes }) => /\/prices/.test(attributes['loopscope.io.target']) || attributes['loopscope.io.kind'] === 'reply';
    assert.deepEqual([alone.find(isNightly).parentSpanId, alone.filter(isOfVictim)], [undefined, []]);
  });

  await t.test('a failed request is an error; with no traceparent it is a root; an unsampled one is left out', () => {
    const failed = collector.spans.find(({ attributes }) => attributes['loopscope.request.id'] === 'order-17');
    assert.deepEqual([failed.status.code, failed.attributes['error.type'], failed.parentSpanId], [2, '500', undefined]);
    assert.deepEqual(spansOf(unsampled), []);
  });

  await t.test('findings and the crash are logs', () => {
    const findings = collector.logs.filter(({ eventName }) => eventName === 'loopscope.finding');
    for (const cause of ['json-heavy', 'requests-failing']) assert.ok(findings.some(({ attributes }) => attributes['loopscope.cause'] === cause), cause);
    assert.ok(collector.logs.every(({ resource }) => resource['process.pid'] === target.pid));
    assert.equal(collector.logs.find(({ eventName }) => eventName === 'loopscope.exit').body, 'The process died of SIGKILL');
  });

  await t.test('no secret leaves, ids are unique, and the last line counts it all', () => {
    assert.ok(collector.posts.every(({ body }) => !body.includes(SECRET) && !body.includes('user:7')));
    assert.equal(new Set(collector.spans.map(({ spanId }) => spanId)).size, collector.spans.length);
    assert.match(stderr, new RegExp(`^Sent ${collector.spans.length} spans and ${collector.logs.length} logs by OTLP$`, 'm'));
    assert.ok(new Set(collector.posts.map(({ socket }) => socket)).size < collector.posts.length, 'connections are kept');
  });

  await t.test('the recording gives the same spans again, and on demand the unsampled ones', async () => {
    const again = await startCollector(t);
    const result = await runLoopscope(['report', `${dir}/out`, '--otlp', again.url], { env: otelEnv({ OTEL_TRACES_SAMPLER: 'always_on' }) });
    assert.equal(result.status, 0, result.stderr);
    const outline = (spans) => spans.map(({ traceId, spanId, parentSpanId, name }) => [traceId, spanId, parentSpanId, name].join(' ')).sort();
    assert.deepEqual(outline(again.spans), outline([...collector.spans, ...spansOf(unsampled, again.spans)]));
    assert.equal(spansOf(unsampled, again.spans)[0].parentSpanId, unsampled.parent);
  });

  await t.test('the reference has every attribute, event and metric', () => {
    const reference = read('docs/reference/otlp.md');
    const all = [...collector.spans, ...collector.logs];
    const keys = all.flatMap(({ attributes, eventName }) => [...Object.keys(attributes), ...(eventName ? [eventName] : [])]);
    const isListed = (key) => reference.includes(`\`${key.replace(/(?<=\.(evidence|breakdown)\.).*/, '*')}\``);
    assert.deepEqual([...new Set(keys)].filter((key) => !isListed(key)), []);
    for (const [, name] of scraped.matchAll(/^# TYPE loopscope_(\w+)/gm)) assert.ok(read('docs/reference/metrics.md').includes(`\`${name}\``), name);
  });

  await t.test('the alert rules name only metrics and labels that the agent has', async () => {
    await assertPromtoolAccepts(['check', 'metrics'], scraped);
    for (const [, name, labels] of read('packaging/alerts.yml').matchAll(/\b(loopscope_\w+)(?:\{(.*?)\})?/g)) {
      // This one has a series only while memory grows.
      const start = name.endsWith('_time_left_seconds') ? `# TYPE ${name} ` : `${name}{`;
      assert.ok(scraped.split('\n').some((text) => text.startsWith(start) && text.includes(labels ?? '')), `${name} ${labels}`);
    }
  });
});

test('a collector that never answers holds up neither capture nor the exit, and drops are counted', async (t) => {
  const { target, ask, openGate } = await startShop(t);
  const silent = await listening(t, net.createServer((socket) => socket.on('error', () => {}).resume()));
  const env = otelEnv({ OTEL_EXPORTER_OTLP_TIMEOUT: '600000', OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' });
  const args = [target.pid, '--watch', '--json', '--requests', '--metrics', 0, '--otlp', `http://127.0.0.1:${silent.address().port}`];
  const loopscope = owned(t, startLoopscope(args, { env, wrapper: favoured }));
  const metricsUrl = await metricsUrlOf(loopscope);
  await loopscope.watching();

  const socket = net.connect(target.ready.port, '127.0.0.1');
  t.after(() => socket.destroy());
  for (let i = 0; i < FLOOD_COUNT; i++) {
    socket.write(`GET /broken/${'page/'.repeat(40)} HTTP/1.1\r\nHost: shop\r\n\r\n`);
    await once(socket, 'data');
  }
  const scraped = await scrapeWith(metricsUrl, 1, 'otlp_dropped_total', { signal: 'traces', reason: 'queue-full' });
  assert.ok(sumOf(scraped, 'otlp_queued', { signal: 'traces' }) > 1000);
  await loopscope.waitForLine(/warning: --otlp has dropped [\d,]+ spans? \(.* as the queue was full\)/, { fd: 2 });

  openGate();
  await ask('/import');
  await nextStall(loopscope, ({ cause }) => cause === 'json-heavy');
  const { status, stdout, stderr } = await loopscope.interrupt();
  assert.equal(status, 0, stderr);
  const [, dropped] = stderr.match(/warning: --otlp sent 0 spans and 0 logs, but dropped ([\d,]+) spans \(.* not delivered in time\) and /);
  assert.ok(Number(dropped.replaceAll(',', '')) >= summaryOf(stdout).requestTotals.failed);
});
