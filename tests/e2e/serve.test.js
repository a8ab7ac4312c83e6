// What `loopscope serve` answers, and what it refuses.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { IN_OWN_NETWORK } = require('../accuracy/modes');
const { root, runLoopscope, startLoopscope, startTarget } = require('../support');
const { processTree, unlessGone } = require('../support/child');
const { owned, scratchDir } = require('../support/deployed');
const { eventually } = require('../support/inspected');
const { asNobody } = require('../support/rights');
const { copyRecording, startServer } = require('../support/served');

const fixture = path.join(root, 'tests', 'recordings', 'version-1');
const START_MS = Date.parse('2026-12-25T03:00:00Z');
const TOKEN = 'correct-horse-battery-staple';

/** A folder with a copy of the fixture under each name. */
function folderOf(t, ...names) {
  const dir = scratchDir(t);
  for (const name of names) copyRecording(fixture, path.join(dir, name), { startMs: START_MS });
  return dir;
}

const statesOf = (listing) =>
  Object.fromEntries(Object.values(listing).map(({ name, summary }) => [name, summary.damaged ? `${summary.state}, damaged` : summary.state]));

async function assertStatuses(server, cases) {
  for (const [expected, target, request] of cases) {
    const { status, text } = await server.get(target, request);
    assert.equal(status, expected, `${target} ${JSON.stringify(request)}: ${text}`);
  }
}

test('a report and a comparison are those of the commands', async (t) => {
  const dir = folderOf(t, 'a', 'deep/b');
  const server = owned(t, await startServer(dir));
  const ask = async (target) => JSON.parse((await server.get(target)).text);
  const print = (...args) => startLoopscope([...args, '--json'], { cwd: dir }).report();

  const { report, timeline } = await ask(`/api/report?recording=a&from=${START_MS + 5000}`);
  const expected = await print('report', 'a', '--from', '5s');
  assert.deepEqual(report.window, expected.window);
  assert.deepEqual(report.blockingPatterns, expected.blockingPatterns);
  assert.ok(timeline.loops[0].slices.length);

  const { comparison } = await ask('/api/comparison?before=a&after=deep/b');
  assert.deepEqual(comparison, await print('compare', 'a', 'deep/b'));

  const { findings } = (await server.listing()).a.summary;
  const sizes = (list) => list.map(({ type, count, totalMs }) => [type, count, totalMs]);
  assert.deepEqual(sizes(findings), sizes((await print('report', 'a')).blockingPatterns));
  assert.equal((await server.interrupt()).status, 0);
});

test('bad requests get a 4xx, and nothing outside the folder is reached', async (t) => {
  const outside = folderOf(t, 'secret', 'served/own', 'served/swapped');
  const dir = path.join(outside, 'served');
  const secret = path.join(outside, 'secret');
  fs.symlinkSync(secret, path.join(dir, 'link'));
  fs.symlinkSync('..', path.join(dir, 'up'));
  fs.mkdirSync(path.join(dir, 'linked-shards'));
  fs.symlinkSync(
    path.join(secret, '00000001.shard'),
    path.join(dir, 'linked-shards/00000001.shard'),
  );
  execFileSync('mkfifo', [path.join(dir, 'linked-shards/00000002.shard')]);
  const server = owned(t, await startServer(dir));
  assert.match(server.url, /^http:\/\/127\.0\.0\.1:\d+\/#token=\w{40}$/);
  const states = { own: 'blocked', swapped: 'blocked', 'linked-shards': 'damaged' };
  assert.deepEqual(statesOf(await server.listing()), states);

  fs.rmSync(path.join(dir, 'swapped'), { recursive: true });
  fs.symlinkSync(secret, path.join(dir, 'swapped'));
  const strangers = ['link', 'up/secret', '../secret', 'own/../../secret', secret, '%ff'];
  await assertStatuses(server, [
    [422, '/api/report?recording=swapped'],
    [422, '/api/report?recording=linked-shards'],
    ...strangers.map((name) => [404, `/api/report?recording=${name}`]),
    [404, '/api/comparison?before=own&after=link'],
    [404, '/../secret/00000001.shard'],
    [404, '/own/00000001.shard'],
    [400, '/api/report'],
    ...['', '?id=', `?id=${'f'.repeat(256)}`].map((query) => [400, `/api/trace${query}`]),
    [400, '/api/report?recording=own%00'],
    [400, '/api/comparison?before=own'],
    ...['x', '-1', '1e3', '9'.repeat(30), '2&to=1'].map((from) => [
      400,
      `/api/recordings?from=${from}`,
    ]),
    [422, '/api/report?recording=own&to=1'],
    ...['POST', 'PUT', 'DELETE', 'OPTIONS'].map((method) => [405, '/api/recordings', { method }]),
    [400, '/', { setHost: false }],
    ...['rebound.example', 'localhost.example', '127.0.0.1.example:80', ':80'].map((host) => [
      403,
      '/api/recordings',
      { headers: { host } },
    ]),
    [403, '/api/recordings', { headers: { 'sec-fetch-site': 'cross-site' } }],
    ...['localhost:8000', '[::1]'].map((host) => [200, '/', { headers: { host } }]),
    [200, '/api/report?recording=own'],
  ]);
  assert.match(
    (await server.get('/')).headers['content-security-policy'],
    /^default-src 'none'; script-src 'self';/,
  );
});

test('what cannot be read is listed as such, beside the rest', async (t) => {
  const dir = folderOf(t, 'sound', 'flipped', 'holed', 'headless', 'private', 'newer', 'gone');
  const edit = (name, change) => {
    const bytes = fs.readFileSync(path.join(dir, name));
    change(bytes);
    fs.writeFileSync(path.join(dir, name), bytes);
  };
  edit('flipped/00000001.shard', (bytes) => (bytes[1000] ^= 1));
  edit('headless/00000001.shard', (bytes) => bytes.fill(0, 0, 64));
  fs.rmSync(path.join(dir, 'newer/00000002.shard'));
  edit('newer/00000001.shard', (bytes) => bytes.writeUInt32LE(2 ** 31, 'LOOPSCOP'.length));
  fs.chmodSync(path.join(dir, 'private'), 0o700);
  const server = owned(t, await startServer(dir, [], { wrapper: asNobody }));
  const listing = await server.listing();
  assert.deepEqual(statesOf(listing), {
    ...{ sound: 'blocked', holed: 'blocked', gone: 'blocked', flipped: 'blocked, damaged' },
    ...{ headless: 'blocked, damaged', private: 'unreadable', newer: 'unreadable' },
  });
  assert.match(listing.private.summary.problem, /Permission denied; .*chown/);
  assert.deepEqual(listing.headless.services, listing.sound.services);

  fs.rmSync(path.join(dir, 'gone'), { recursive: true });
  edit('holed/00000001.shard', (bytes) => bytes.fill(0, 500, 600));
  await server.listing({}, ({ gone, holed }) => !gone && holed.summary.damaged);
});

test('a recording is noticed as it appears, grows and ends', async (t) => {
  const dir = scratchDir(t);
  const server = owned(t, await startServer(dir));
  assert.deepEqual(await server.listing(), {});
  const target = owned(t, await startTarget(require.resolve('./programs/odd-names')));
  const command = ['record', target.pid, '-o', path.join(dir, 'live'), '--service', 'shop'];
  const recorder = owned(t, startLoopscope(command));
  await recorder.watching();
  const { live } = await server.listing({ service: 'shop' }, (known) => known.live?.summary.toMs);
  assert.equal(live.ended, false);
  await target.run();
  await server.listing({}, (known) => known.live.summary.stallCount >= live.summary.stallCount + 3);
  await recorder.interrupt();
  await server.listing({}, (known) => known.live.ended);
});

test('a recording whose recorder is killed stops being healthy', async (t) => {
  const dir = scratchDir(t);
  const server = owned(t, await startServer(dir));
  const target = owned(t, await startTarget(require.resolve('./programs/half-stalled')));
  const recorder = owned(t, startLoopscope(['record', target.pid, '-o', `${dir}/live`, '-t', 5000]));
  await server.listing({}, ({ live }) => live?.summary.state === 'healthy');
  await recorder.kill();
  await server.listing({}, ({ live }) => live.summary.state === 'unsure');
});

test('a reading that dies costs only its own answer', async (t) => {
  const dir = folderOf(t, 'a');
  const server = owned(t, await startServer(dir));
  const [, forker] = processTree(server.process.pid);
  let answer;
  while (answer?.status !== 422) {
    answer = undefined;
    const asked = server.get('/api/comparison?before=a&after=a').then((got) => (answer = got));
    while (!answer) {
      for (const pid of processTree(forker).slice(1))
        unlessGone(() => process.kill(pid, 'SIGKILL'));
      await new Promise(setImmediate);
    }
    await asked;
  }
  assert.match(answer.text, /the reading failed/);
  await assertStatuses(server, [[200, '/api/report?recording=a']]);
});

test('a token from a file is required, and shown nowhere', async (t) => {
  const dir = folderOf(t, 'a');
  const file = path.join(scratchDir(t), 'token');
  fs.writeFileSync(file, `\ufeff${TOKEN}\r\n`);
  const server = owned(t, await startServer(dir, ['--token-file', file, '--allow-host', 'proxy']));
  const bearing = (token, more) => ({ headers: { authorization: `Bearer ${token}`, ...more } });
  const wrong = ['', TOKEN.slice(0, -1), `${TOKEN}x`, TOKEN.toUpperCase(), 'x'.repeat(1000)];
  await assertStatuses(server, [
    ...['recordings', 'report?recording=a', 'comparison', 'trace?id=a'].map((what) => [
      401,
      `/api/${what}`,
    ]),
    ...wrong.map((token) => [401, '/api/recordings', bearing(token)]),
    [200, '/api/recordings', bearing(TOKEN, { host: 'Proxy:443' })],
    [403, '/api/recordings', bearing(TOKEN, { host: 'other' })],
  ]);
  assert.ok(!server.stderr.includes(TOKEN));
});

test('on loopback too a token is required, and only standard error has it', async (t) => {
  const dir = folderOf(t, 'a');
  const [server, other] = [owned(t, await startServer(dir)), owned(t, await startServer(dir))];
  await assertStatuses(server, [
    ...['recordings', 'report?recording=a', 'comparison?before=a&after=a', 'trace?id=a'].flatMap(
      (what) => ['', other.token].map((token) => [401, `/api/${what}`, { token }]),
    ),
    [200, '/api/recordings'],
  ]);
  const shown = processTree(server.process.pid).flatMap((pid) =>
    ['cmdline', 'environ'].map((name) => unlessGone(() => fs.readFileSync(`/proc/${pid}/${name}`))),
  );
  const { text, headers } = await server.get('/', { token: '' });
  assert.ok(![...shown, text].join().includes(server.token));
  assert.equal(headers['referrer-policy'], 'no-referrer');
});

test('a token is printed into no log that other users can read', async (t) => {
  const dir = folderOf(t, 'a');
  const log = path.join(dir, 'log');
  const command = ['serve', dir, '--listen', 0];
  const logged = (script) => ({ wrapper: ['sh', '-c', `${script} exec "$@" 2>>${log}`, 'sh'] });
  const emptyLog = () => {
    fs.writeFileSync(log, '');
    fs.chmodSync(log, 0o666);
  };

  emptyLog();
  const server = owned(t, startLoopscope(command, logged('')));
  await eventually(() => assert.match(fs.readFileSync(log, 'utf8'), /#token=/));
  assert.equal(fs.statSync(log).mode & 0o777, 0o600);
  await server.kill();

  const asJournal = logged(`export JOURNAL_STREAM=$(stat -c %d:%i ${log});`);
  const asStranger = { wrapper: [...logged('').wrapper, ...asNobody] };
  for (const options of [asJournal, asStranger]) {
    emptyLog();
    assert.equal((await runLoopscope(command, options)).status, 1);
    assert.match(fs.readFileSync(log, 'utf8'), /^[^\n#]*can read.*give --token-file\n$/);
  }
});

test('a summary does not outlive damage to its recording', async (t) => {
  const dir = folderOf(t, 'a');
  const server = owned(t, await startServer(dir));
  const { bytes } = (await server.listing()).a;
  fs.truncateSync(path.join(dir, 'a/00000001.shard'), 4096);
  const { a } = await server.listing({}, (known) => known.a.bytes !== bytes);
  assert.equal(a.summary.damaged, true);
});

test('beyond loopback a token is made', async (t) => {
  const options = { wrapper: IN_OWN_NETWORK };
  const server = owned(t, await startServer(folderOf(t, 'a'), ['--listen', '0.0.0.0:0'], options));
  const [, port, token] = server.url.match(/:(\d+)\/#token=(\w{40})$/);
  const client = `(async () => {
    for (const headers of [{}, { authorization: 'Bearer ${token}' }])
      console.log((await fetch('http://127.0.0.1:${port}/api/recordings', { headers })).status);
  })()`;
  const command = ['--net', '--target', server.process.pid, process.execPath];
  assert.equal(String(execFileSync('nsenter', command, { input: client })), '401\n200\n');
});

test('bad arguments get one line, with the remedy', async (t) => {
  const dir = folderOf(t, 'a');
  const short = path.join(dir, 'token');
  fs.writeFileSync(short, 'short\n');
  fs.writeFileSync(`${short}-16`, `\ufeff${TOKEN}`, 'utf16le');
  const { port } = new URL(owned(t, await startServer(dir)).url);
  const cases = [
    [[], /takes one folder/],
    [[path.join(dir, 'none')], /No such file/],
    [[dir, '--listen', 'somewhere:80'], /--listen cannot be/],
    [[dir, '--listen', port], /already in use/],
    [[dir, '--token-file', short], /holds no token/],
    [[dir, '--token-file', `${short}-16`], /is in UTF-16/],
    [[dir, '--token', TOKEN], /^loopscope: --token is not an option, since/],
    [[dir, '--token-file', dir], /cannot read/],
    [[dir, '--allow-host', '*'], /--allow-host cannot be/],
  ];
  for (const [args, expected] of cases) {
    const { status, stderr } = await runLoopscope(['serve', ...args]);
    assert.equal(status, 1, stderr);
    assert.match(stderr, /^loopscope: [^\n]+; [^\n]+\n$/);
    assert.match(stderr, expected);
  }
});
