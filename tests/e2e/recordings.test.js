// `loopscope record` and `loopscope report`, on real processes and real disks.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { endOf, runLoopscope, stallDuring, startLoopscope, startTarget } = require('../support');
const { favoured, owned, scratchDir } = require('../support/deployed');
const { assertRefused } = require('../support/loopscope');
const { asNobody } = require('../support/rights');

const oddNames = require.resolve('./programs/odd-names');
const fixture = path.join(__dirname, '..', 'recordings', 'version-1');

const ODD_NAME = '</script>\x1b[2J';
const NOBODY = 65534;
const HEADER_BYTES = 128;
const ROUNDS_MAX = 100;

async function startRecording(t, args = []) {
  const dir = path.join(scratchDir(t), 'night');
  const target = owned(t, await startTarget(oddNames, { wrapper: favoured }));
  const command = ['record', target.pid, '-o', dir, '--json', ...args];
  const recorder = owned(t, startLoopscope(command, { wrapper: favoured }));
  await recorder.watching();
  return { dir, target, recorder };
}

const reportOn = (dir, args = [], options = {}) =>
  startLoopscope(['report', dir, '--json', ...args], options).report();

const shardsIn = (dir) => fs.readdirSync(dir).filter((name) => name.endsWith('.shard'));

/** Has the target stall again and again, until `isDone` says so. */
async function workUntil(target, isDone) {
  for (let round = 0; !(await isDone()); round++) {
    assert.ok(round < ROUNDS_MAX, `still not done after ${round} rounds`);
    await target.run();
  }
}

/** Has the target stall, and gives its spans once the recording is seen to hold them. */
async function recordedSpans(target, dir, options) {
  const { spans } = await target.run();
  await workUntil(target, async () => {
    const { status, stdout } = await runLoopscope(['report', dir, '--json'], options);
    return status === 0 && JSON.parse(stdout).stalls.at(-1)?.startMs > endOf(spans.at(-1));
  });
  return spans;
}

test('a recording of a process that has gone', async (t) => {
  const { dir, target, recorder } = await startRecording(t);
  const spans = await recordedSpans(target, dir);
  await assertRefused(['record', target.pid, '-o', dir], /another loopscope is recording/);
  await target.kill();
  const live = await recorder.report(2);
  const stall = stallDuring(live, spans[1]);

  await t.test('gives the report of the live run', async () => {
    assert.deepEqual(await reportOn(dir), live);
  });

  await t.test('gives one stall, range or thread, with the same ids', async () => {
    const [alone, ...others] = (await reportOn(dir, ['--stall', stall.id])).stalls;
    assert.deepEqual([alone, others], [stall, []]);

    const offsetMs = stall.startMs + stall.durationMs / 2 - live.window.startMs;
    const wall = new Date(Date.parse(live.window.wallStart) + offsetMs).toISOString();
    for (const from of [`${offsetMs.toFixed(1)}ms`, wall]) {
      const { stalls } = await reportOn(dir, ['--from', from, '--thread', target.pid]);
      assert.deepEqual(
        stalls.map(({ id }) => id),
        live.stalls.map(({ id }) => id).filter((id) => id >= stall.id),
      );
    }
  });

  await t.test('keeps an odd name as text', async () => {
    const { heavyFunctions } = await reportOn(dir);
    assert.ok(heavyFunctions.some(({ functionName }) => functionName === ODD_NAME));
    const { stdout } = await runLoopscope(['report', dir]);
    assert.ok(stdout.includes('</script>') && !stdout.includes('\x1b'), stdout);
  });

  await t.test('is private, and needs no root once it is yours', async () => {
    const files = [dir, ...shardsIn(dir).map((name) => path.join(dir, name))];
    for (const file of files) assert.equal(fs.statSync(file).mode & 0o077, 0);
    const options = { wrapper: asNobody, cwd: path.dirname(dir) };
    await assertRefused(['report', 'night'], /Permission denied.*chown/, options);
    for (const file of files) fs.chownSync(file, NOBODY, NOBODY);
    assert.deepEqual(await reportOn('night', [], options), live);
  });

  await t.test('is never recorded over', async () => {
    await assertRefused(['record', target.pid, '-o', dir], /already holds a recording/);
  });
});

test('a recording can be read while it goes on, and after SIGKILL', async (t) => {
  const { dir, target, recorder } = await startRecording(t);
  const spans = await recordedSpans(target, dir);
  await recorder.kill();
  const { status, stdout, stderr } = await runLoopscope(['report', dir, '--json']);
  assert.equal(status, 0);
  assert.match(stderr, /warning: .*cut short/);
  for (const span of spans) assert.equal(stallDuring(JSON.parse(stdout), span).ongoing, false);
});

test('a full disk ends the recording, and what was written opens', async (t) => {
  const disk = scratchDir(t);
  const copy = path.join(scratchDir(t), 'copy');
  const script = `mount -t tmpfs -o size=1m small ${disk} && "$0" "$@"
    status=$?; cp -r ${disk}/night ${copy}; exit $status`;
  const target = owned(t, await startTarget(oddNames, { wrapper: favoured }));
  const command = ['record', target.pid, '-o', path.join(disk, 'night'), '--json', '-d', 60];
  const wrapper = [...favoured, 'unshare', '--mount', 'sh', '-c', script];
  const recorder = owned(t, startLoopscope(command, { wrapper }));
  await recorder.watching();
  const diskFromOutside = `/proc/${recorder.process.pid}/root${disk}`;
  const inside = { wrapper: ['nsenter', '--mount', '--target', recorder.process.pid] };
  await recordedSpans(target, path.join(disk, 'night'), inside);
  assert.throws(() => fs.writeFileSync(`${diskFromOutside}/filler`, Buffer.alloc(2 ** 20)), /ENOSPC/);
  await workUntil(target, () => recorder.process.exitCode !== null);
  const live = await recorder.report(1);
  assert.match(recorder.stderr, /^loopscope: recording stopped.*No space left.*--max-size/m);

  const ended = (await reportOn(copy)).stalls.filter(({ ongoing }) => !ongoing);
  assert.ok(ended.length > 0);
  assert.deepEqual(ended, live.stalls.slice(0, ended.length));
});

test('a budget holds, the report says what it cost, and other files stay', async (t) => {
  const { dir, target, recorder } = await startRecording(t, ['--max-size', '64K']);
  fs.writeFileSync(path.join(dir, 'notes.txt'), 'mine');
  await workUntil(target, () => shardsIn(dir).sort()[0] > '00000001.shard');
  await recorder.interrupt();
  const live = await recorder.report();

  const sizes = shardsIn(dir).map((name) => fs.statSync(path.join(dir, name)).size);
  assert.ok(sizes.reduce((sum, size) => sum + size) <= 64 * 1024, `${sizes}`);
  assert.equal(fs.readFileSync(path.join(dir, 'notes.txt'), 'utf8'), 'mine');
  const { stdout, stderr } = await runLoopscope(['report', dir, '--json']);
  assert.match(stderr, /warning: from .* to .* the sampling rate was lowered/);
  assert.match(stderr, /warning: the oldest shards, from .* to .*, were dropped/);
  assert.deepEqual(JSON.parse(stdout).stalls.at(-1), live.stalls.at(-1));
});

test('bad input gets one line, and leaves no folder', async (t) => {
  const empty = scratchDir(t);
  const dir = path.join(empty, 'night');
  const { pid } = owned(t, await startTarget(oddNames));
  for (const [args, expected] of [
    [['record', pid], /add -o DIR/],
    [['record', '-o', dir], /no pid/],
    [['record', 2 ** 31 - 1, '-o', dir], /2147483647/],
    [['record', pid, '-o', oddNames], /Not a directory/],
    [['record', pid, '-o', dir, '--max-size', '10'], /--max-size cannot be/],
    [['record', pid, '-o', dir, '--retain', 'ever'], /--retain cannot be/],
    [['report'], /one folder/],
    [['report', dir], /No such file/],
    [['report', empty], /no recording/],
    [['report', oddNames], /Not a directory/],
    [['report', fixture, '--from', 'noon'], /--from cannot be/],
    [['report', fixture, '--stall', '1.5'], /--stall cannot be/],
    [['report', fixture, '--stall', 999], /no stall 999/],
  ]) {
    await assertRefused(args, expected);
  }
  assert.deepEqual(fs.readdirSync(empty), []);
});

test('a damaged shard costs only itself, and a newer format is refused', async (t) => {
  const dir = scratchDir(t);
  const first = path.join(dir, '00000001.shard');
  fs.cpSync(fixture, dir, { recursive: true });
  const bytes = fs.readFileSync(first);
  bytes[HEADER_BYTES + 20] ^= 1;
  fs.writeFileSync(first, bytes);
  const { stalls, warnings } = await reportOn(dir);
  assert.deepEqual(stalls, (await reportOn(fixture)).stalls.slice(-1));
  assert.match(warnings.join(), /00000001.shard is damaged/);
  const headline = (await runLoopscope(['report', dir])).stdout.split('\n\n')[0];
  assert.match(headline.replace(/\s+/g, ' '), /a part of the recording is damaged/);

  fs.rmSync(path.join(dir, '00000002.shard'));
  bytes.writeUInt32LE(2 ** 31, 'LOOPSCOP'.length);
  fs.writeFileSync(first, bytes);
  await assertRefused(['report', dir], /its format is newer/);
});

// Never record this one anew: a later format gets a folder of its own.
test('the recording of format 1 still opens whole', async () => {
  const report = await reportOn(fixture, ['--unmasked']);
  const { window, targets, stalls, loops, cpu, quality, warnings } = report;
  const found = {
    window,
    warnings,
    samples: quality.samples,
    jsFrames: quality.jsFrames,
    targets: targets.map(({ pid, title, nodeVersion, exited }) => [pid, title, nodeVersion, exited]),
    loops: loops.map(({ tid, role, turns, gc, heap }) => {
      return [tid, role, turns.count, gc.count, gc.totalMs, heap.usedBytes];
    }),
    cpuSources: [...new Set(cpu.map(({ source }) => source))],
    stalls: stalls.map(({ id, startMs, durationMs, cause, culprit }) => {
      const { functionName, url, lineNumber, source } = culprit;
      return [id, startMs, durationMs, cause, `${functionName} ${url}:${lineNumber}`, source];
    }),
  };
  assert.deepEqual(found, require('../recordings/version-1.json'));
});

/** What a later version has no reason to change: neither text that is masked, nor wording. */
function figuresOf({ window, warnings, quality, stalls, requestTotals, routes, requests, slowIOEvents }) {
  const pick = (keys) => (object) => keys.split(' ').map((key) => object[key]);
  return {
    window,
    warnings,
    quality: pick('samples jsFrames lostEvents')(quality),
    stalls: stalls.map(pick('id startMs durationMs cause')),
    culprits: stalls.map(({ culprit }) => pick('functionName url lineNumber')(culprit)),
    totals: pick('count failed heldUp p50Ms p99Ms spans')(requestTotals),
    routes: routes.map(pick('method route count failed totalMs causedStalls')).sort(),
    requests: requests.map(pick('traceId status startMs durationMs causedStalls waitedBehind')),
    ioWaitsMs: requests.map(({ breakdown }) => breakdown.ioWaitMs),
    spans: requests.flatMap(({ spans }) => spans.map(pick('id parentId name durationMs own'))),
    slowIO: slowIOEvents.map(pick('type method statusCode startMs durationMs')),
  };
}

test('so does the one with requests and spans, as the release that made it reports it', async () => {
  const report = await reportOn(`${fixture}-requests`);
  assert.deepEqual(figuresOf(report), require('../recordings/version-1-requests.json'));
});
