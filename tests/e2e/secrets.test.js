// Planted secrets are found in no output, its compressed data included.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { gunzipSync } = require('node:zlib');

const { root, runLoopscope, startLoopscope, withTarget } = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { metricsUrlOf, scrapeWith } = require('../support/metrics');
const { startServer } = require('../support/served');
const { unpack } = require('../support/unpack');

const PLANTED = /.{0,80}(planted|FAKE\w|fake\.).{0,80}/i;
const JWT = 'eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.PLANTEDsignature';
const EXPORTS = ['html', 'save-profile', 'folded', 'pprof', 'trace'];
const older = `${root}/tests/recordings/version-1-requests`;

function assertClean(what, text) {
  assert.ok(text.length, `${what} is empty`);
  assert.equal(text.match(PLANTED)?.[0], undefined, `in ${what}`);
}

/** Gives the standard output. */
async function runClean(args) {
  const { status, stdout, stderr } = await runLoopscope(args);
  assert.equal(status, 0, stderr);
  assertClean(args[0], stdout + stderr);
  return stdout;
}

const exportsTo = (dir) => EXPORTS.flatMap((flag) => [`--${flag}`, `${dir}/out.${flag}`]);

function assertExportsClean(dir) {
  for (const flag of EXPORTS) {
    const bytes = fs.readFileSync(`${dir}/out.${flag}`);
    let text = String(flag === 'pprof' ? gunzipSync(bytes) : bytes);
    if (flag === 'html') {
      const [packed] = text.match(/H4sI[\w+/=]{100,}/);
      text = text.replace(packed, '') + gunzipSync(Buffer.from(packed, 'base64'));
    }
    assertClean(flag, text);
  }
}

/** Runs every command that reads a recording. Gives its report. */
async function assertReadsClean(t, recording) {
  const dir = scratchDir(t);
  const report = await runClean(['report', recording, '--json', ...exportsTo(dir)]);
  assertExportsClean(dir);
  const { requests } = JSON.parse(await runClean(['requests', recording, '--json']));
  for (const args of [
    ['report', recording],
    ['requests', recording],
    ['compare', recording, recording],
    ['compare', recording, recording, '--json'],
    ...requests.map(({ traceId }) => ['trace', recording, traceId, '--json']),
  ]) {
    await runClean(args);
  }

  fs.cpSync(recording, `${dir}/served/one`, { recursive: true });
  const server = owned(t, await startServer(`${dir}/served`));
  assertClean('the listing', JSON.stringify(await server.listing()));
  const { status, text } = await server.get('/api/report?recording=one');
  assert.equal(status, 200, text);
  assertClean('the served report', text);
  return JSON.parse(report);
}

function withLeaky(t, env, use) {
  const options = {
    flags: [`--max-old-space-size=${'0'.repeat(150)}512`],
    args: ['--db=postgres://app:planted@db/x', '--token', 'planted', 'planted'],
    env: { SCRATCH: scratchDir(t), ...env },
  };
  return withTarget(`${__dirname}/programs/leaky.js`, options, use);
}

test('a live run shows no secret', (t) =>
  withLeaky(t, {}, async (target) => {
    const dir = scratchDir(t);
    const flags = ['--requests', '--io-threshold', 50, '--watch', '--json', '--metrics', 0];
    const loopscope = owned(t, startLoopscope([target.pid, ...flags]));
    const url = await metricsUrlOf(loopscope);
    const exporter = owned(t, startLoopscope([target.pid, '-d', 60, ...exportsTo(dir)]));
    await exporter.watching();
    await target.run();
    assertClean('the metrics', await scrapeWith(url, 1, 'stall_seconds_count'));
    for (const { stdout, stderr } of [await loopscope.interrupt(), await exporter.interrupt()]) {
      assertClean('the report', stdout + stderr);
      assert.match(stdout, /pbkdf2Sync\('\*\*\*', '\*\*\*', 600_000, 64, 'sha512'\)/);
    }
    assertExportsClean(dir);
  }));

test('the agent stores no secret, and a request is found by an id that is one', (t) =>
  withLeaky(t, {}, async (target) => {
    const dir = scratchDir(t);
    const flags = ['--requests', '--slow', 0, '--io-threshold', 50];
    const agent = owned(t, startLoopscope(['agent', target.pid, '-o', dir, ...flags]));
    await agent.waitForLine(/recording process/, { fd: 2 });
    await target.run();
    const { stdout, stderr } = await agent.interrupt();
    const [name] = fs.readdirSync(dir);
    const stored = unpack(`${dir}/${name}`).join('');
    assertClean("the agent's log", stdout + stderr + name);
    assertClean('the recording', stored);
    for (const masked of [
      '/leaky.js --db=*** --token *** ***',
      '/users/42/reset/***',
      '/hooks/***/***',
      '/verify/:id',
      'mail ***',
      'data:text/javascript,***',
      '^(a+)+$|***',
    ]) {
      assert.ok(stored.includes(masked), masked);
    }
    await assertReadsClean(t, `${dir}/${name}`);
    assert.match(await runClean(['trace', `${dir}/${name}`, JWT]), /GET \/users\/42\/reset/);
  }));

test('the commands that take one look show no secret', (t) =>
  withLeaky(t, { HANG: '1' }, async (target) => {
    target.go();
    await target.message('blocking');
    for (const format of [[], ['--json']]) {
      assert.match(await runClean(['ps', target.pid, ...format]), /node \S+leaky\.js --db=\*/);
      assert.match(await runClean(['dump', target.pid, ...format]), /\bhang\b/);
      await runClean(['threads', target.pid, '-d', 0.3, ...format]);
      await runClean(['doctor', target.pid, ...format]);
    }
  }));

test('an older recording shows its secrets only with --unmasked', async (t) => {
  const { targets } = await assertReadsClean(t, older);
  assert.equal(targets[0].title, 'node shop.js --db=***');

  const unmasked = async (...args) => (await runLoopscope([...args, '--unmasked'])).stdout;
  const report = await unmasked('report', older, '--json');
  assert.match(report, /FAKEhunter2[^]*FAKEsource/);
  assert.match(await unmasked('requests', older, '--json'), /fake\.alice@/);
  assert.match(await unmasked('trace', older, `${'a'.repeat(31)}6`), /FAKEinbound/);

  const saved = `${scratchDir(t)}/report.json`;
  fs.writeFileSync(saved, report.replaceAll('/reset/:id', '/reset/planted7'));
  assert.match(await unmasked('compare', saved, older, '--json'), /planted7/);
  await runClean(['compare', saved, older, '--json']);
});
