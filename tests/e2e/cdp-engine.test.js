// `--engine cdp`, given only a port.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { assertNear, endOf, markedLines, overlapping, stallDuring } = require('../support');
const { launchBrowser, readInSpeedscope } = require('../support/browser');
const { favoured, scratchDir } = require('../support/deployed');
const { ask, eventually, finish, newNetwork } = require('../support/inspected');

const script = require.resolve('./programs/profiled');
const PORT = 9229;
// What the engine rightly says when other load holds the target or V8's sampler back.
const HELD_BACK = /off the CPU|no sample|too little/;
const ENOUGH_SAMPLES = 20;

const STALLS = {
  hog: { cause: 'cpu-hog' },
  json: { cause: 'json-heavy', culprit: 'loadCatalog' },
  regex: { cause: 'regex-heavy', culprit: 'checkName' },
  zlib: { cause: 'compression', culprit: 'packCatalog' },
  wait: { cause: 'lock-wait', culprit: 'askWorker' },
  child: { cause: 'child-process', culprit: 'runTool' },
};

async function start(t, version, args = []) {
  const network = await newNetwork(t);
  const flags = [`--inspect=127.0.0.1:${PORT}`];
  const target = await network.start({ script, version, flags, wrapper: favoured });
  return { target, loopscope: await network.watch(['--port', PORT, ...args]) };
}

function assertCause(stall, cause) {
  if (stall.cause === 'unknown') assert.match(stall.evidence.seen, HELD_BACK);
  else assert.equal(stall.cause, cause);
}

for (const version of [18, 26]) {
  test(`stalls get their cause, line and lag, on Node ${version}`, async (t) => {
    const { target, loopscope } = await start(t, version);
    const spans = {};
    for (const name of Object.keys(STALLS)) spans[name] = await ask(target, name);
    const report = await finish(loopscope);

    assert.equal(report.engine, 'cdp');
    for (const [name, { cause, culprit }] of Object.entries(STALLS)) {
      const stall = stallDuring(report, spans[name]);
      assertCause(stall, cause);
      assert.ok(endOf(stall) >= endOf(spans[name]) - 20, `${name} ends with its work`);
      assert.ok(report.lagEvents.some(({ stallId }) => stallId === stall.id), `${name} made lag`);
      if (!culprit || stall.cause === 'unknown' || stall.samples < ENOUGH_SAMPLES) continue;
      assert.equal(stall.culprit.url, script);
      assert.equal(stall.culprit.functionName, culprit);
      // V8's profiler may give the ticks to the function's first line, just above.
      assertNear(stall.culprit.lineNumber, markedLines(script, name)[0] - 0.5, 0.5, `the line of ${name}`);
    }
    const starts = report.ownPauses.filter(({ reason }) => reason === "starting V8's profiler");
    assert.equal(starts.length, 1);
    assert.equal((await ask(target, 'listeners')).count, target.ready.count);
  });

  test(`a loop that is never idle is not stalled, on Node ${version}`, async (t) => {
    const { target, loopscope } = await start(t, version);
    const { startMs, endMs, spans } = await ask(target, 'saturate');
    const report = await finish(loopscope);

    const during = report.stalls.filter((stall) => stall.startMs > startMs && endOf(stall) < endMs);
    assert.deepEqual(
      during.filter((stall) => !overlapping(spans, stall)),
      [],
    );
    assert.ok(report.loops[0].utilization > 0);
  });

  test(`a wait beside a busy worker is not taken for work, on Node ${version}`, async (t) => {
    const { target, loopscope } = await start(t, version);
    const span = await ask(target, 'disguised');
    const stall = stallDuring(await finish(loopscope), span);

    assert.equal(stall.cause, 'unknown');
    assert.match(stall.evidence.seen, HELD_BACK);
  });

  test(`a stall that ends the process is reported, on Node ${version}`, async (t) => {
    const { target, loopscope } = await start(t, version);
    target.send('die');
    const report = await loopscope.report(2);

    assert.equal(report.stalls.at(-1).endedByExit, true);
    assertCause(report.stalls.at(-1), 'cpu-hog');
    assert.equal((await target.wait()).status, 0);
  });

  test(`so is one in which the process is killed, on Node ${version}`, async (t) => {
    const { target, loopscope } = await start(t, version);
    target.send('linger');
    await target.message('stalled');
    await target.kill();
    const report = await loopscope.report(2);

    assert.equal(report.stalls.at(-1).endedByExit, true);
    assert.match(report.stalls.at(-1).cause, /^(unknown|cpu-hog)$/);
    assert.ok(report.blockingPatterns.every(({ type }) => type !== 'healthy'));
  });
}

test('speedscope reads its .cpuprofile', async (t) => {
  const file = path.join(scratchDir(t), 'run.cpuprofile');
  const { target, loopscope } = await start(t, 26, ['--save-profile', file]);
  const span = await ask(target, 'child');
  const stall = stallDuring(await finish(loopscope), span);

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const [{ msUnder }] = await readInSpeedscope(browser, file);
  assertNear(msUnder('runTool'), stall.durationMs, stall.durationMs / 2, 'the time in runTool');
});

test('record fails, and says why, if the inspector closes under it', async (t) => {
  const network = await newNetwork(t);
  const target = await network.start({ script, version: 26, flags: ['--inspect'] });
  const recorder = await network.watch(['record', target.pid, '--engine', 'cdp', '-o', scratchDir(t)]);
  await ask(target, 'close');
  assert.equal((await recorder.wait()).status, 1);
  assert.match(recorder.stderr, /^loopscope: (?!warning)/m);
});

test('--watch tells of a loop that is stuck', async (t) => {
  const { target, loopscope } = await start(t, 26, ['--watch']);
  target.send('hang');
  const stall = JSON.parse(await loopscope.waitForLine(/"ongoing":true/));

  assert.equal(stall.type, 'stall');
  assertCause(stall, stall.durationMs < 1000 ? 'cpu-hog' : 'infinite-loop');
});

test('the heartbeat removes itself when loopscope is killed', async (t) => {
  const { target, loopscope } = await start(t, 18);
  await loopscope.kill();

  await eventually(async () =>
    assert.equal((await ask(target, 'listeners')).count, target.ready.count),
  );
});
