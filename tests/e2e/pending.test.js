// What a process waits for: the second half of `loopscope dump`, and the pools that --requests records.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');

const esbuild = require('esbuild');

const { RpcClient, serve } = require('../services/rpc');
const { markedLines, majorOf, root, runLoopscope, startLoopscope, startTarget, versions } = require('../support');
const { missingDatabase, startDatabase } = require('../support/databases');
const { owned, scratchDir } = require('../support/deployed');
const { withPtraceOnly } = require('../support/rights');
const { makeCertificate } = require('../support/web-client');

const hung = require.resolve('./programs/pending/hung');
const pools = require.resolve('./programs/pending/pools');
const orders = path.join(__dirname, 'programs/pending/orders.ts');

const HOUR_MS = 3_600_000;
const CLOCK_ERROR_MS = 20;
const MIB = 2 ** 20;

const dump = (pid) => startLoopscope(['dump', pid, '--json'], { wrapper: withPtraceOnly }).report();
const routesOf = ({ requests }) => requests.map(({ count, method, route }) => `${count} ${method} ${route}`);

/** The one item that fits. */
function only(pending, fits) {
  const found = pending.filter(fits);
  assert.equal(found.length, 1, `${fits} in ${JSON.stringify(pending.map(({ count, message, frame }) => [count, message, frame?.lineNumber]))}`);
  return found[0];
}

const at = (file, mark) => ({ frame, kind }) => kind !== 'timer' && frame?.url === file && frame.lineNumber === markedLines(file, mark)[0];

function assertSuspended(pending, pid) {
  const summary = (mark) => {
    const item = only(pending, at(hung, mark));
    return [item.count, item.awaits, item.reachable, ...routesOf(item)];
  };
  assert.deepEqual(summary('findOrder'), [55, 'lock.take()', true, '55 GET /orders/:id']);
  assert.deepEqual(summary('findBoth'), [2, 'Promise.all()', true, '2 GET /both']);
  assert.deepEqual(summary('awaitWarmUp'), [3, 'warmedUp', true, '3 GET /cold']);
  assert.deepEqual(summary('forget'), [1, 'new Promise()', false, '1 GET /lost']);
  assert.deepEqual(summary('backOff'), [1, 'sleep()', true]);
  assert.deepEqual(summary('takeJob'), [1, 'once()', true]);
  assert.notEqual(only(pending, at(hung, 'takeJob')).tid, pid);
  assert.deepEqual(pending[0].stack.map(({ functionName }) => functionName), ['findOrder', 'handle']);
  assert.equal(pending.filter(({ kind }) => kind === 'async-function').length, 6);
}

const isOfUnixSocket = ({ name }) => Boolean(name?.endsWith('/fifo.sock'));

function assertUnixSocket(pending) {
  const items = pending.filter(isOfUnixSocket);
  assert.deepEqual(items.map(({ kind }) => kind), ['pool', 'server', 'incoming-socket', 'socket']);
  assert.match(items[2].message, /whose response has begun/);
  assert.deepEqual(routesOf(items[2]), ['1 GET /events']);
}

function assertHandles(pending, { port, deafPort, childPid, timerStartMs }) {
  const ofKind = (wanted) => pending.filter((item) => item.kind === wanted && !isOfUnixSocket(item));
  const timers = ofKind('timer').map(({ frame, delayMs, repeats }) => [frame.functionName, frame.lineNumber, delayMs, repeats]);
  assert.deepEqual(timers.sort(), [
    ['backOff', markedLines(hung, 'backOff')[0], HOUR_MS, false],
    ['refresh', markedLines(hung, 'refresh')[0], HOUR_MS, true],
  ]);
  const { ageMs } = only(pending, ({ repeats }) => repeats);
  assert.ok(ageMs > 0 && ageMs <= Date.now() - timerStartMs + CLOCK_ERROR_MS, `${ageMs}`);
  assert.deepEqual(ofKind('server').map(({ name }) => name), [`127.0.0.1:${port}`]);
  assert.deepEqual(ofKind('incoming-socket').map((item) => [item.count, routesOf(item)[0]]), [[61, '55 GET /orders/:id']]);
  assert.deepEqual(ofKind('socket').map(({ name, queuedBytes }) => [name, queuedBytes > 16 * MIB]), [[`127.0.0.1:${deafPort}`, true]]);
  assert.deepEqual(ofKind('child').map((item) => [item.name, item.childPid]), [['cat', childPid]]);
  const work = ofKind('thread-pool').map(({ count, message }) => [count, message.replace(/\S+\/fifo/, 'FIFO')]);
  assert.deepEqual(work, [
    [4, 'work in the thread pool: file open FIFO'],
    [2, 'work in the thread pool: file open FIFO, waiting for a free thread'],
  ]);
}

for (const [index, version] of versions.latest.entries()) {
  const age = index % 2 ? 'old' : 'young';
  test(`dump tells what a hung service waits for, from ${age} objects, on Node ${majorOf(version)}`, async (t) => {
    const fifo = path.join(scratchDir(t), 'fifo');
    execFileSync('mkfifo', [fifo]);
    const flags = ['--expose-gc', '--no-memory-reducer', '--no-incremental-marking', '--min-semi-space-size=16'];
    const { pid, ready } = owned(t, await startTarget(hung, { version, flags, args: [age, fifo] }));
    const { pending, unreachableFunctions, warnings } = await dump(pid);

    assert.deepEqual(warnings, []);
    assertSuspended(pending, pid);
    assertHandles(pending, ready);
    assertUnixSocket(pending);
    assert.equal(unreachableFunctions, 9);
    assert.doesNotMatch(JSON.stringify(pending.map(({ awaits, message }) => [awaits, message])), /hunter2/);
    if (index) return;
    const { stdout } = await runLoopscope(['dump', pid]);
    const firstScreen = stdout.split('\n').slice(0, 24).join('\n');
    assert.match(firstScreen, /idle in its event loop[^]*^ +55 × findOrder\s+\S+hung\.js:\d+:\d+\n +awaiting lock\.take\(\)\n/m);
    assert.match(firstScreen, /for 55 × GET \/orders\/:id/);
  });
}

for (const [version, tls] of [[18, true], [26, false]]) {
  test(`dump lists the gRPC calls that no handler answers${tls ? ' under TLS' : ''}, and no stream, on Node ${version}`, async (t) => {
    const pem = tls ? makeCertificate(scratchDir(t)) : undefined;
    const upstream = await serve(pem);
    t.after(upstream.stop);
    const args = [JSON.stringify({ pem, ports: upstream.ports })];
    const { pid, ready } = owned(t, await startTarget(require.resolve('../services/rpc'), { version, args }));
    const client = new RpcClient(ready.ports, pem);
    t.after(() => client.close());
    await client.roundTrip();
    for (const name of ['Hang', 'Watch', 'Hang']) client.leaveOpen(name);
    await client.roundTrip();

    const { requests } = only((await dump(pid)).pending, (item) => item.kind === 'incoming-socket' && item.requests.length);
    assert.deepEqual(requests.map(({ count, route }) => [count, path.basename(route)]), [[2, 'Hang']]);
  });
}

async function startUpstream(t) {
  const server = net.createServer((socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return { port: server.address().port, url: `http://127.0.0.1:${server.address().port}` };
}

async function startServer(t, kind) {
  if (kind === 'upstream') return startUpstream(t);
  const server = await startDatabase(kind);
  t.after(server.stop);
  return server;
}

// By server: a Node, and for each pool what its connections do and the lines that wait in it.
const POOLS = {
  postgres: [18, { pg: ['unused', 'pgConnect', 'pgQuery', 'pgCallback'], tarn: ['unused', 'knex'], sequelize: ['unused', 'sequelize'] }],
  mariadb: [22, { mysql2: ['unused', 'mysqlQuery', 'mysqlCallback'] }],
  mongodb: [24, { mongodb: ['busy', 'mongodb'] }],
  upstream: [26, { 'generic-pool': [null, 'generic'], 'http.Agent': ['busy', 'agentCallback'], undici: ['busy', 'undiciRequest', 'undiciFetch'] }],
};

for (const [kind, [version, expected]] of Object.entries(POOLS)) {
  const skip = kind !== 'upstream' && missingDatabase(kind);
  test(`dump names the full pools of ${Object.keys(expected).join(', ')}, and who waits in them`, { skip }, async (t) => {
    const { url, port } = await startServer(t, kind);
    const { pid } = owned(t, await startTarget(pools, { version, args: [JSON.stringify({ [kind]: url })] }));
    const { pending } = await dump(pid);

    for (const [name, [state, ...marks]] of Object.entries(expected)) {
      const { pool } = only(pending, (item) => item.kind === 'pool' && item.pool.name === name);
      const states = { busy: 0, unused: 0, opening: 0, ...(state && { [state]: 2 }) };
      const target = state && `127.0.0.1:${port}`;
      assert.deepEqual(pool, { name, target, limit: 2, inUse: 2, free: 0, waiting: 3 * marks.length, ...states });
      for (const mark of marks) {
        const item = only(pending, at(pools, mark));
        const kindOfWaiter = mark.endsWith('Callback') ? 'callback' : 'async-function';
        assert.deepEqual([item.kind, item.count, item.pool?.name, routesOf(item)], [kindOfWaiter, 3, name, [`3 GET /${mark}`]]);
      }
    }
  });
}

test('dump sees through a minified bundle whose async functions are compiled to generators', async (t) => {
  const outfile = path.join(scratchDir(t), 'bundle.js');
  const nodePaths = [path.join(root, 'tests/services/node_modules')];
  esbuild.buildSync({ entryPoints: [orders], outfile, nodePaths, bundle: true, minify: true, sourcemap: true, platform: 'node', target: 'es2016' });
  const { pid } = owned(t, await startTarget(outfile, { version: 20 }));
  const { count, awaits, pool } = only((await dump(pid)).pending, at(orders, 'findOrder'));

  assert.deepEqual([count, awaits, pool.name, pool.waiting], [4, 'pool.acquire()', 'generic-pool', 4]);
});
