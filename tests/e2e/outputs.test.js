// The exports, each read back by an outside reader, and the handling of their files.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const zlib = require('node:zlib');
const { Profile } = require('pprof-format');

const { assertNear, runLoopscope } = require('../support');
const { launchBrowser, readInSpeedscope } = require('../support/browser');
const { scratchDir } = require('../support/deployed');
const { HOSTILE_NAME, observeInvoices, withInvoices } = require('../support/invoices');

const NOBODY = 65534;

test('each export holds the time of both stalls', async (t) => {
  const dir = scratchDir(t);
  const files = {
    '--save-profile': path.join(dir, 'run.cpuprofile'),
    '--folded': path.join(dir, 'run.txt'),
    '--trace': path.join(dir, 'run.json'),
    '--pprof': path.join(dir, 'run.pb.gz'),
  };
  const { report, computing, waiting } = await observeInvoices(Object.entries(files).flat());
  const browser = await launchBrowser();
  t.after(() => browser.close());

  // Against the breakdown, which other load on the machine changes in the same way.
  const { jsMs, nativeMs, gcMs, kernelMs } = computing.breakdown;
  const assertTimes = (msUnder) => {
    const ms = msUnder('</script><img');
    assert.ok(ms > 0.7 * (jsMs + nativeMs + gcMs + kernelMs), `computing for ${ms} ms`);
    assert.ok(ms < computing.durationMs + 25, `computing for ${ms} ms`);
    assert.ok(msUnder('awaitPrinter') > 150 && msUnder('awaitPrinter') < waiting.durationMs + 25);
    assert.ok(msUnder('(waiting for a lock)') > 150);
  };

  await t.test('the files are private', () => {
    for (const file of Object.values(files)) assert.equal(fs.statSync(file).mode & 0o777, 0o600);
  });

  await t.test('speedscope reads the .cpuprofile', async () => {
    const [{ msUnder }] = await readInSpeedscope(browser, files['--save-profile']);
    assertTimes(msUnder);
    const { nodes, startTime, endTime } = JSON.parse(fs.readFileSync(files['--save-profile']));
    const { callFrame } = nodes.find((node) => node.callFrame.functionName === HOSTILE_NAME);
    assert.equal(callFrame.lineNumber + 1, computing.culprit.lineNumber - 1);
    assertNear((endTime - startTime) / 1000, report.window.durationMs, 50, 'its length');
  });

  await t.test('speedscope reads the folded stacks', async () => {
    const [{ msUnder }] = await readInSpeedscope(browser, files['--folded']);
    assertTimes(msUnder);
    const lines = fs.readFileSync(files['--folded'], 'utf8').trimEnd().split('\n');
    for (const line of lines) assert.match(line, /^\P{Cc}+ \d+$/u);
  });

  await t.test('speedscope reads the trace', async () => {
    const tracks = await readInSpeedscope(browser, files['--trace']);
    const track = (kind) => tracks.find(({ name }) => name.includes(`: ${kind}`));
    assertTimes(track('stacks').msUnder);
    assert.ok(track('stalls').msUnder(waiting.cause) > waiting.durationMs - 1);
    const { traceEvents } = JSON.parse(fs.readFileSync(files['--trace']));
    assert.ok(traceEvents.some(({ ph, name }) => ph === 'C' && name === 'RSS: process'));
  });

  await t.test('pprof-format reads the profile', () => {
    const profile = Profile.decode(zlib.gunzipSync(fs.readFileSync(files['--pprof'])));
    const { strings } = profile.stringTable;
    const byId = (list, id) => list.find((item) => item.id === id);
    const placeOf = (id) => {
      const [{ functionId, line }] = byId(profile.location, id).line;
      return { name: strings[byId(profile.function, functionId).name], line };
    };
    const msOf = (type, wanted) =>
      profile.sample
        .filter(({ locationId }) => locationId.map(placeOf).some(wanted))
        .reduce((sum, { value }) => sum + Number(value[type]) / 1e6, 0);
    const types = profile.sampleType.map(({ type }) => strings[type]);
    // Those of allocations follow, if the collections were slow enough to have them sampled.
    assert.deepEqual(types.slice(0, 3), ['cpu', 'off_cpu', 'wall']);
    assertTimes((prefix) => msOf(2, ({ name }) => name.startsWith(prefix)));
    assert.ok(msOf(1, ({ name }) => name === 'awaitPrinter') > 150);
    const { lineNumber } = computing.culprit;
    assert.ok(msOf(0, ({ name, line }) => name === HOSTILE_NAME && line === lineNumber) > 0);
  });
});

test('a file that cannot be written is refused before the run, and nothing is lost', async (t) => {
  const dir = scratchDir(t);
  const [kept, link, foreign, fresh] = ['kept', 'link', 'foreign', 'fresh'].map((name) =>
    path.join(dir, name),
  );
  fs.writeFileSync(kept, 'an older profile');
  fs.symlinkSync(kept, link);
  fs.writeFileSync(foreign, '');
  fs.chownSync(foreign, NOBODY, NOBODY);
  const cases = [
    [['--html', path.join(dir, 'none', 'page.html')], /--html cannot write .*No such file/],
    [['--trace', dir], /--trace cannot write .*Is a directory/],
    [['--trace', link], /symbolic link/],
    [['--trace', foreign], /another user/],
    [['--trace', `${dir}/./fresh`], /--folded and --trace both name/],
    [['--compare', kept], /is not JSON/],
    [['--fail-on-stall', 'soon'], /--fail-on-stall cannot be 'soon'/],
  ];
  await withInvoices([], async ({ pid }) => {
    for (const [args, message] of cases) {
      const run = await runLoopscope([pid, '--pprof', kept, '--folded', fresh, ...args]);
      assert.equal(run.status, 1);
      assert.match(run.stderr, /^loopscope: .*\n$/);
      assert.match(run.stderr, message);
    }
  });
  assert.equal(fs.readFileSync(kept, 'utf8'), 'an older profile');
  assert.ok(!fs.existsSync(fresh));
});

test('an output never replaces an input, or a part of a recording', async (t) => {
  const dir = scratchDir(t);
  const [run, saved, alias] = ['run', 'saved.json', 'alias'].map((name) => path.join(dir, name));
  fs.cpSync(path.join(__dirname, '..', 'recordings', 'version-1'), run, { recursive: true });
  const shard = path.join(run, fs.readdirSync(run).find((name) => name.endsWith('.shard')));
  fs.linkSync(shard, alias);
  fs.writeFileSync(saved, (await runLoopscope(['report', run, '--json'])).stdout);
  const contents = () => [fs.readdirSync(run), fs.readFileSync(shard), fs.readFileSync(saved)];
  const before = contents();
  for (const [args, message] of [
    [['report', run, '--html', shard], /shard of a recording/],
    [['report', run, '--folded', alias], /shard of a recording/],
    [['report', run, '--trace', path.join(run, '00000099.shard')], /shard of a recording/],
    [['report', run, '--compare', saved, '--pprof', saved], /one of the runs/],
    [['compare', saved, run, '--html', saved], /one of the runs/],
    [['compare', run, saved, '--html', `${dir}/./saved.json`], /one of the runs/],
    [['report', run, '--folded', '-'], /give \/dev\/stdout/],
  ]) {
    const { status, stderr } = await runLoopscope(args);
    assert.equal(status, 1);
    assert.match(stderr, message);
  }
  assert.deepEqual(contents(), before);
});

test('a failed write is an error, and costs only its own file', async (t) => {
  const file = path.join(scratchDir(t), 'run.json');
  fs.writeFileSync(file, 'x'.repeat(1e6), { mode: 0o644 });
  const args = ['-d', 0.1, '--html', '/dev/full', '--trace', file];
  const { status, stdout, stderr } = await withInvoices([], ({ pid }) =>
    runLoopscope([pid, ...args], { env: { SUDO_UID: String(NOBODY) } }),
  );
  assert.equal(status, 1);
  assert.notEqual(stdout, '');
  assert.match(stderr, /cannot write '\/dev\/full': No space left/);
  assert.ok(JSON.parse(fs.readFileSync(file)).traceEvents.length > 0);
  const { mode, uid } = fs.statSync(file);
  assert.deepEqual({ mode: mode & 0o777, uid }, { mode: 0o600, uid: NOBODY });
});
