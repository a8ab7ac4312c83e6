// Growth of memory in real processes: where it is, which line makes it, and what is none.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');
const zlib = require('node:zlib');
const { Profile } = require('pprof-format');

const { runLoopscope, startLoopscope, startTarget, unlessGone } = require('../support');
const { launchBrowser, openPage } = require('../support/browser');
const { after, owned, scratchDir } = require('../support/deployed');
const { metricsUrlOf, scrapeWith, until } = require('../support/metrics');

const growing = require.resolve('./programs/growing');
const steady = require.resolve('./programs/steady');
const MB = 2 ** 20;
const MAJORS = [18, 20, 22, 24, 26];
// So that other load on the machine makes no findings of its own.
const NO_STALLS = ['--threshold', 5000];

const ofGrowth = (list) => list.filter(({ type }) => type === 'memory-growth');

/** V8 decides when to collect, so a short run may end with the finding or with the advisory. */
function growthIn({ blockingPatterns, advisories, memory }) {
  const all = ofGrowth([...blockingPatterns, ...advisories]);
  assert.equal(all.length, 1, JSON.stringify(memory.trends));
  return all[0];
}

/** Without those of tracepoints, since the scheduler hooks come and go too. */
function linkCount({ process: { pid } }) {
  const read = (fd) => unlessGone(() => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8'));
  return fs.readdirSync(`/proc/${pid}/fdinfo`).filter((fd) => /^link_type:\s(?!raw_tracepoint)/m.test(read(fd) ?? '')).length;
}

async function watch(t, scenario, options, args = []) {
  const target = owned(t, await startTarget(growing, { args: [scenario], ...options }));
  await target.run();
  const loopscope = owned(t, startLoopscope([target.pid, '--json', ...NO_STALLS, ...args]));
  const report = await loopscope.report();
  await target.kill();
  return { report, target };
}

describe('growth', { concurrency: true }, () => {
  // Node 26 no longer keeps the results of a race.
  for (const [engine, version] of [['ebpf', 18], ['ptrace', 22]]) {
    test(`${engine}: promises that pile up on a race are not plainly healthy`, async (t) => {
      const { report } = await watch(t, 'race', { version }, ['--engine', engine]);
      const { evidence, suggestion } = growthIn(report);
      assert.deepEqual([evidence.area, evidence.limit], ['heap', 'heap']);
      assert.ok(evidence.growthBytesPerSecond > 4 * MB && evidence.growthBytesPerSecond < 40 * MB);
      assert.match([report.headline, ...report.remarks].join(' '), /The heap (grows|is rising) by/);
      assert.ok(evidence.timeLeftMs > 0);
      assert.match(suggestion, /loopscope heap/);
    });
  }

  test('the line that keeps is told from the line that allocates most, in every output', async (t) => {
    const [page, pprof] = ['run.html', 'run.pb.gz'].map((name) => path.join(scratchDir(t), name));
    // Without pretenuring, all that is kept must be followed through scavenges.
    const flags = ['--max-semi-space-size=8', '--no-allocation-site-pretenuring'];
    const { report } = await watch(t, 'sessions', { version: 26, flags }, ['--html', page, '--pprof', pprof]);
    assert.match(growthIn(report).culprit.functionName, /^(Session|remember)$/);
    const [keeper] = report.memory.allocationSites;
    assert.ok(keeper.keptBytes > keeper.bytes / 2, JSON.stringify(keeper));
    const [busiest] = report.memory.allocationSites.toSorted((a, b) => b.bytes - a.bytes);
    assert.equal(busiest.frame.functionName, 'renderPage');

    const profile = Profile.decode(zlib.gunzipSync(fs.readFileSync(pprof)));
    const { strings } = profile.stringTable;
    const byId = (list, id) => list.find((item) => item.id === id);
    const nameOf = (id) => strings[byId(profile.function, byId(profile.location, id).line[0].functionId).name];
    const column = profile.sampleType.findIndex(({ type }) => strings[type] === 'alloc_space');
    const samples = profile.sample.filter(({ locationId }) => locationId.map(nameOf).includes('renderPage'));
    assert.ok(samples.reduce((sum, { value }) => sum + Number(value[column]), 0) >= busiest.bytes);

    const browser = await launchBrowser();
    t.after(() => browser.close());
    const opened = await openPage(browser, page);
    const box = (name) => opened.locator('.allocations .d3-flame-graph-label', { hasText: name }).first();
    await box('renderPage').waitFor();
    await opened.getByLabel('Measure').selectOption('What was kept');
    await box('remember').waitFor();
    assert.match(await opened.locator('.growth').textContent(), /heap.*MiB\/s/);
  });

  test('Buffers are outside the heap, and have their line', async (t) => {
    const { evidence, culprit } = growthIn((await watch(t, 'buffers', { version: 20 })).report);
    assert.deepEqual([evidence.area, culprit.functionName], ['buffers', 'keepUpload']);
  });

  test('writes that queue behind a slow peer name it', async (t) => {
    const { report, target } = await watch(t, 'slow-peer', { version: 22 });
    const { evidence, suggestion } = growthIn(report);
    const { port } = JSON.parse(target.stdout.match(/^peer (.*)/m)[1]);
    assert.deepEqual([evidence.area, evidence.peer], ['write-queue', `127.0.0.1:${port}`]);
    assert.ok(evidence.queuedBytes > evidence.toBytes / 2, JSON.stringify(evidence));
    assert.match(suggestion, /backpressure/);
  });

  test('gc-pressure is blamed on the line that allocates, by probes that come and go', async (t) => {
    const flags = ['--max-semi-space-size=2', '--no-allocation-site-pretenuring'];
    const options = { args: ['churn'], version: 24, flags };
    const target = owned(t, await startTarget(growing, options));
    const loopscope = owned(t, startLoopscope([target.pid, '--json', '-d', 60, ...NO_STALLS]));
    await loopscope.watching();
    const usualCount = linkCount(loopscope);
    target.go();
    await until(() => linkCount(loopscope) > usualCount);
    await until(() => linkCount(loopscope) === usualCount);
    await loopscope.interrupt();
    const report = await loopscope.report();
    const { culprit, evidence } = report.advisories.find(({ type }) => type === 'gc-pressure');
    assert.equal(culprit.functionName, 'buildRows');
    assert.ok(evidence.allocatedPercent > 80, JSON.stringify(evidence));
  });
});

// Apart, since their start would starve the leaks above.
describe('over a longer time', { concurrency: true }, () => {
  test('ten healthy programs get no finding', async (t) => {
    const first = owned(t, await startTarget(steady, { args: ['express'] }));
    const names = first.ready.scenarios;
    const start = async (name, i) => owned(t, await startTarget(steady, { args: [name], version: MAJORS[i % 5] }));
    const targets = [first, ...(await Promise.all(names.slice(1).map(start)))];
    const loopscope = owned(t, startLoopscope([...targets.map(({ pid }) => pid), '--json', ...NO_STALLS]));
    await loopscope.watching();
    targets.forEach((target) => target.go());
    const { blockingPatterns, advisories, memory } = await loopscope.report();
    const namesOf = (list) => list.map(({ pid }) => names[targets.findIndex((one) => one.pid === pid)]);
    t.diagnostic(`advisories: ${namesOf(ofGrowth(advisories))}`);
    assert.equal(new Set(memory.trends.map(({ pid }) => pid)).size, 10);
    assert.deepEqual(namesOf(ofGrowth(blockingPatterns)), [], JSON.stringify(ofGrowth(blockingPatterns)));
  });

  test("after a crash, the agent's recording has the class, the holder and the line", async (t) => {
    const dir = scratchDir(t);
    const flags = ['--max-old-space-size=600', '--max-semi-space-size=4'];
    const options = { args: ['sessions'], version: 22, flags, wrapper: after('ulimit -c 0') };
    const target = owned(t, await startTarget(growing, options));
    const agent = owned(t, startLoopscope(['agent', target.pid, '-o', dir, '--metrics', 0]));
    const url = await metricsUrlOf(agent);
    const recording = (await agent.waitForLine(/recording process/, { fd: 2 })).split(' ').at(-1);
    await target.run();
    await scrapeWith(url, 4 * MB, 'memory_growth_bytes_per_second', { area: 'heap' });
    await scrapeWith(url, 0.001, 'memory_time_left_seconds');
    await agent.waitForLine(/census of its heap is in its recording/, { fd: 2 });
    target.go();
    await target.wait();
    await agent.interrupt();

    const report = await startLoopscope(['report', path.join(dir, recording), '--json']).report();
    const [{ type, evidence, culprit }] = report.blockingPatterns;
    assert.deepEqual([type, evidence.class, evidence.holder], ['out-of-memory', 'Session', 'sessions']);
    assert.match(culprit.functionName, /^(Session|remember)$/);
    const { stdout } = await runLoopscope(['report', path.join(dir, recording)]);
    assert.match(stdout.split('\n').slice(0, 24).join(' '), /Out of memory.*Session.*sessions/);
  });
});
