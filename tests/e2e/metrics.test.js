// --metrics, scraped by a real Prometheus and by clients that misbehave.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const { Cgroup, assertNear, assertRefused, root, startLoopscope, startTarget } = require('../support');
const { bothPrinted, favoured, orders, owned, scratchDir, summaryOf } = require('../support/deployed');
const metrics = require('../support/metrics');

const { Prometheus, assertPromtoolAccepts, scrape, scrapeWith, sumOf, until } = metrics;

const endless = require.resolve('../incidents/programs/pagination');
const manual = fs.readFileSync(path.join(root, 'docs', 'reference', 'metrics.md'), 'utf8');

const ODD_NAME = 'a"b\\c\nd} é';
// Over twice what the listener keeps.
const SLOW_CLIENTS = 150;

/** The manual's queries, by their headings. */
const queries = new Map(
  [...manual.matchAll(/^### (.+)\n(?:(?!^#)[^])*?```promql\n([^`]+)```/gm)].map((found) => found.slice(1)),
);

async function startServing(t, args) {
  const loopscope = owned(t, startLoopscope([...args, '--metrics', 0], { wrapper: favoured }));
  loopscope.url = await metrics.metricsUrlOf(loopscope);
  await loopscope.watching();
  return loopscope;
}

const startOrders = async (t) => owned(t, await startTarget(orders, { wrapper: favoured }));

test('Prometheus scrapes three instances, and the queries of the manual find the faults', async (t) => {
  const dir = scratchDir(t);
  const group = new Cgroup('cpu');
  t.after(() => group.remove());
  const [stalling, idle] = [await startOrders(t), await startOrders(t)];
  const stuck = owned(t, await startTarget(endless));
  group.add(stuck.pid);
  group.setQuota(20, 100);
  const instances = await Promise.all([
    startServing(t, ['agent', stalling.pid, '-o', `${dir}/shop`, '--service', 'shop']),
    startServing(t, ['agent', '--cgroup', group.dir, '-o', `${dir}/jobs`, '--service', 'jobs']),
    startServing(t, [idle.pid, '--watch', '--engine', 'ptrace', '--service', ODD_NAME]),
  ]);
  const urls = instances.map(({ url }) => url);
  const prometheus = owned(t, new Prometheus(dir, urls));
  await prometheus.ready();
  await until(async () => (await prometheus.query('up == 1')).length === 3);

  const measured = await stalling.run();
  stuck.go();
  const unasked = new Set(queries.keys());
  const answer = (heading, isWhole = (series) => series.length > 0) => {
    unasked.delete(heading);
    return until(async () => {
      const series = await prometheus.query(queries.get(heading));
      return isWhole(series) && series;
    }, heading);
  };
  const servicesOf = (series) => series.map(({ labels }) => labels.service).sort();

  await t.test('a stall, with its cause, though it is the first', async () => {
    const isParse = ({ labels }) => labels.cause === 'json-heavy';
    const series = await answer('Where loops are blocked, and why', (all) => all.some(isParse));
    assert.deepEqual(series.find(isParse).labels, {
      service: 'shop',
      host: os.hostname(),
      cause: 'json-heavy',
    });
    const [sum] = await prometheus.query('loopscope_stall_seconds_sum{cause="json-heavy"} > 0');
    assertNear(sum.value * 1000, measured['json-heavy'].durationMs, 20, 'the sum of stalls');
    const lengths = await answer('How long the long stalls are');
    assert.ok(lengths.find(({ labels }) => labels.service === 'shop').value > 0.15);
  });

  await t.test('a loop that is stuck, and its quota', async () => {
    assert.deepEqual(servicesOf(await answer('Loops that are stuck now')), ['jobs']);
    assert.ok(servicesOf(await answer('Services that a quota holds back')).includes('jobs'));
  });

  await t.test('utilisation, collections and its own cost', async () => {
    const loops = await answer('Utilisation of the main loops', (all) => all.length === 3);
    const busiestFirst = loops.sort((a, b) => b.value - a.value);
    assert.deepEqual(
      busiestFirst.map(({ labels }) => labels.service),
      ['jobs', 'shop', ODD_NAME],
    );
    assert.ok(loops.every(({ value }) => value >= 0 && value <= 1.001));
    await answer('The busiest main loop of each service', (all) => all.length === 3);
    const collects = ({ labels, value }) => labels.service === 'shop' && value > 0;
    const shares = await answer('The share of time in garbage collection', (all) => all.some(collects));
    assert.deepEqual(servicesOf(shares), ['jobs', 'shop']);
    await answer('What loopscope itself takes', (all) => all.filter(({ value }) => value > 0).length === 3);
  });

  await t.test('stalls that passed while an instance was suspended, as blind time', async () => {
    instances[2].process.kill('SIGSTOP');
    await idle.run();
    instances[2].process.kill('SIGCONT');
    const isOdd = ({ labels }) => labels.service === ODD_NAME;
    await answer('Services that were not fully seen', (all) => all.some(isOdd));
  });

  await t.test('no service will run out of memory, and each has its sizes', async () => {
    const sizes = await prometheus.query('loopscope_memory_max_bytes{area="rss"} > 0');
    assert.equal(sizes.length, 3);
    assert.deepEqual(await answer('Services that will run out of memory', () => true), []);
  });

  await t.test('every query of the manual has been asked', () => {
    assert.deepEqual([...unasked], []);
    assert.equal(queries.size, manual.split('```promql').length - 1);
  });

  await t.test('promtool accepts each instance, and the manual has every metric', async () => {
    for (const url of urls) {
      const text = await scrape(url);
      await assertPromtoolAccepts(['check', 'metrics'], text);
      for (const [, name] of text.matchAll(/^# TYPE loopscope_(\w+)/gm)) {
        assert.ok(manual.includes(`\`${name}\``), `docs/reference/metrics.md lacks ${name}`);
      }
    }
  });

  await t.test('a process that dies ends its stall, and leaves its series', async () => {
    const seriesIn = (text) => text.replace(/^loopscope_(heap_used|heap_survived|memory_max).*\n| \S+$/gm, '');
    const before = await scrape(urls[1]);
    await stuck.kill();
    const text = await until(async () => {
      const now = await scrape(urls[1]);
      return sumOf(now, 'processes') === 0 && now;
    });
    assert.equal(sumOf(text, 'ongoing_stall_seconds'), 0);
    assert.ok(sumOf(text, 'stall_seconds_sum') > 1);
    assert.equal(seriesIn(text), seriesIn(before));
  });
});

/** Sends `text`, and reads nothing until it is resumed. */
async function connect(t, url, text) {
  const { hostname, port } = new URL(url);
  const socket = net.connect(port, hostname).pause();
  socket.on('error', () => {});
  t.after(() => socket.destroy());
  await once(socket, 'connect');
  socket.write(text);
  return socket;
}

test('clients that misbehave', async (t) => {
  const target = await startOrders(t);
  const loopscope = await startServing(t, [target.pid, '--watch', '--json']);
  const { url } = loopscope;

  await t.test('cannot reach it but on loopback', () => {
    assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/metrics$/);
  });

  await t.test('get a 4xx for a bad request', async () => {
    for (const [request, status] of [
      ['GET /etc/passwd HTTP/1.1\r\nHost: a\r\n\r\n', 404],
      ['POST /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n', 405],
      ['GET /metrics?= HTTP/1.1\r\nHost: a\r\n\r\n', 400],
      ['nonsense\r\n\r\n', 400],
    ]) {
      const [reply] = await once((await connect(t, url, request)).resume(), 'data');
      assert.match(String(reply), new RegExp(`^HTTP/1\\.\\d ${status} `), request);
    }
  });

  await t.test('hold up neither capture, nor a scrape, nor the end', async () => {
    const habits = ['', 'GET /metrics HTTP/1.1\r\nHo', 'GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n'];
    for (let i = 0; i < SLOW_CLIENTS; i++) await connect(t, url, habits[i % habits.length]);

    await bothPrinted(loopscope, await target.run());
    const text = await scrapeWith(url, 2, 'stall_seconds_count');
    assert.equal((await loopscope.interrupt()).status, 0);
    assert.equal(sumOf(text, 'lost_events_total'), 0);
    assert.equal(summaryOf(loopscope.stdout).quality.unnamedJsFrames, 0);
  });
});

test('--metrics is refused where it cannot work', async (t) => {
  const { pid } = await startOrders(t);
  const taken = net.createServer().listen(0, '127.0.0.1');
  t.after(() => taken.close());
  await once(taken, 'listening');

  await assertRefused([pid, '--metrics', 0], /add --watch/);
  await assertRefused([pid, '--watch', '--metrics', taken.address().port], /cannot listen on/);
});
