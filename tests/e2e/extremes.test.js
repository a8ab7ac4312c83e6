// Too much of something: loopscopes, events, output, frames, scripts, workers.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { describe, test } = require('node:test');

const { Child, markedLines, stallDuring } = require('../support');
const { after, assertCulprit, favoured, owned, summaryOf } = require('../support/deployed');
const { serviceScript, startService, statusOf } = require('../support/faults');
const { eventually, finish } = require('../support/inspected');

const ORDINARY = ['--threshold', 50];
const PEAK_MEMORY_MAX_KB = 150_000;
const [GUILTY_LINE] = markedLines(serviceScript);

/** Other load must starve neither the target nor the ptrace engine, which would miss stalls. */
const watchAll = (service, names) =>
  Promise.all(names.map((name) => service.watch(name, ORDINARY, favoured)));

const mainStall = (report, span) =>
  stallDuring({ stalls: report.stalls.filter(({ tid, pid }) => tid === pid) }, span);

function assertFound(report, span) {
  const stall = mainStall(report, span);
  assertCulprit(stall, { functionName: 'priceOrder', lineNumber: GUILTY_LINE });
  return stall;
}

/** But for the ptrace engine's word that it got no CPU, which is true on a crowded machine. */
function assertNoWarning({ warnings }) {
  assert.deepEqual(warnings.filter((warning) => !warning.includes('may have been missed')), []);
}

/** Has the service stall, ends each loopscope, and checks that it saw that. Gives the reports. */
async function finishWithStall(service, loopscopes) {
  const span = await service.request('/stall/200');
  await service.request();
  const reports = await Promise.all(loopscopes.map(finish));
  for (const report of reports) assertFound(report, span);
  return reports;
}

async function whileStopped({ process }, action) {
  process.kill('SIGSTOP');
  await eventually(() => assert.equal(statusOf(process.pid, 'State'), 'T'));
  await action();
  process.kill('SIGCONT');
}

describe('two loopscopes at once', () => {
  for (const names of [['ebpf', 'ebpf'], ['stops', 'stops'], ['ebpf', 'stops']]) {
    test(`${names.join(' and ')}: both see a stall, and one outlives the other`, async (t) => {
      const service = await startService(t, { wrapper: favoured });
      const [first, second] = await watchAll(service, names);
      const span = await service.request('/stall/200');
      await finishWithStall(service, [first]);
      assertFound((await finishWithStall(service, [second]))[0], span);
      await service.assertUnharmed();
    });
  }

  test('through the inspector: the one that opened it closes it, and the other says so', async (t) => {
    const service = await startService(t);
    const opener = await service.watch('cdp');
    const guest = await service.watch('inspect');
    await finish(opener);
    await guest.waitForLine(/going on without the inspector/, { fd: 2 });
    await finish(guest);
    await service.assertUnharmed();
  });

  test('through the inspector: both open it at the same moment', async (t) => {
    const service = await startService(t);
    const both = [1, 2].map(() => service.loopscope('inspect', ['-d', 0.2]));
    for (const loopscope of both) await loopscope.report();
    await service.assertUnharmed();
  });
});

test('a full ring buffer loses events, counts them, and recovers', async (t) => {
  const service = await startService(t, { wrapper: favoured });
  const loopscope = await service.watch('ebpf', [...ORDINARY, '--sample-rate', 2000]);
  await whileStopped(loopscope, () => service.request('/deep/300/1500'));
  await eventually(() => assert.equal(statusOf(loopscope.process.pid, 'State'), 'S'));
  const [report] = await finishWithStall(service, [loopscope]);
  assert.ok(report.quality.lostEvents > 0);
  await service.assertUnharmed();
});

describe('standard output', () => {
  /** --watch --inspect, into a pipe that nobody reads yet. */
  async function watchBlocked(service) {
    const pipe = path.join(service.dir, 'pipe');
    execFileSync('mkfifo', [pipe]);
    const args = [service.pid, '--watch', '--json', '--inspect', '--threshold', 2];
    const loopscope = service.network.loopscope(args, { wrapper: after(`exec 1<>${pipe}`) });
    await service.attached(loopscope);
    // Each prints a long stack.
    for (let sent = 0; sent < 300; sent++) await service.request('/deep/300/6');
    return { loopscope, pipe };
  }

  test('blocked: the target can still exit, and what was not printed is counted', async (t) => {
    const service = await startService(t, { wrapper: favoured });
    const { loopscope, pipe } = await watchBlocked(service);
    await service.stopLoad();
    await service.request('/exit');
    assert.equal((await service.target.wait()).status, 7);
    await service.assertNoBpfObjectLeft();

    const { stdout } = await owned(t, new Child(['cat', pipe])).wait();
    assert.equal((await loopscope.wait()).status, 2);
    const summary = summaryOf(stdout);
    const printed = stdout.trim().split('\n').map((line) => JSON.parse(line));
    const unprinted = Number(summary.warnings.join().match(/(\d+) events were not printed/)[1]);
    const printedStalls = printed.filter(({ type, ongoing }) => type === 'stall' && !ongoing).length;
    const { stallCount } = summary.loops[0];
    assert.ok(printedStalls < stallCount && printedStalls + unprinted >= stallCount);
    assert.equal(summary.quality.lostEvents, 0);
  });

  test('blocked: Ctrl-C lets go of the target, and another ends loopscope', async (t) => {
    const service = await startService(t);
    const { loopscope } = await watchBlocked(service);
    loopscope.process.kill('SIGINT');
    await eventually(() => assert.equal(BigInt(`0x${statusOf(loopscope.process.pid, 'SigBlk')}`), 0n));
    await service.assertUnharmed();
    assert.equal((await loopscope.interrupt()).signal, 'SIGINT');
  });

  test('closed: one line says so', async (t) => {
    const service = await startService(t);
    const args = [service.pid, '--watch', '--inspect', '--threshold', 2];
    const loopscope = service.network.loopscope(args, { wrapper: after('exec >&- <&-') });
    const { status, stderr } = await loopscope.wait();
    assert.equal(status, 1);
    assert.match(stderr, /^loopscope: cannot write the output: Bad file descriptor;.*\n$/m);
    await service.assertUnharmed();
  });

  test('its reader has gone: loopscope ends quietly', async (t) => {
    const service = await startService(t);
    const loopscope = await service.watch('inspect', ['--watch', '--threshold', 2]);
    loopscope.process.stdout.destroy();
    assert.equal((await loopscope.wait()).status, 0);
    await service.assertUnharmed();
  });
});

test('a stack of 10,000 frames keeps both ends, and is counted as cut', async (t) => {
  // V8's profiler may name the caller of a function that it inlined.
  const flags = ['--stack-size=4000', '--no-turbo-inlining'];
  const service = await startService(t, { flags, wrapper: favoured });
  const loopscopes = await watchAll(service, ['ebpf', 'ptrace', 'cdp']);
  const span = await service.request('/deep/10000/400');
  await service.request();
  for (const report of await Promise.all(loopscopes.map(finish))) {
    const { stack } = assertFound(report, span);
    if (report.engine === 'cdp') continue; // V8's profiler keeps the inner end only.
    assert.ok(stack.some(({ functionName }) => functionName === 'serve'), report.engine);
    assert.ok(report.quality.cutStacks > 0, report.engine);
  }
  await service.assertUnharmed();
});

test('100,000 evals leave loopscope small, and able to name the next stall', async (t) => {
  const service = await startService(t, { wrapper: favoured });
  const loopscopes = await watchAll(service, ['ebpf', 'ptrace']);
  const span = await service.request('/evals/100000');
  for (const { process } of loopscopes) {
    const peakKb = Number(statusOf(process.pid, 'VmHWM'));
    assert.ok(peakKb < PEAK_MEMORY_MAX_KB, `${peakKb} KB`);
  }
  for (const report of await finishWithStall(service, loopscopes)) {
    assertCulprit(mainStall(report, span), { functionName: 'runRules' });
    assertNoWarning(report);
  }
  await service.assertUnharmed();
});

test('64 workers are all followed', async (t) => {
  const service = await startService(t, { wrapper: favoured });
  const loopscopes = await watchAll(service, ['ebpf']);
  await service.request('/workers/64');
  assert.equal((await service.loopscope('dump').report()).threads.length, 65);
  loopscopes.push(...(await watchAll(service, ['ptrace'])));
  for (const report of await finishWithStall(service, loopscopes)) {
    assert.equal(report.loops.length + report.omitted.loops, 65, report.engine);
    assertNoWarning(report);
  }
  await service.assertUnharmed();
});

test('workers that end at once cause no warning', async (t) => {
  const service = await startService(t, { wrapper: favoured });
  const loopscopes = await watchAll(service, ['ebpf', 'ptrace']);
  await service.request('/churn/40');
  for (const report of await finishWithStall(service, loopscopes)) assertNoWarning(report);
  await service.assertUnharmed();
});
