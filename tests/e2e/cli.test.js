// The main job's command line: flags, bad input, ways to end, terminals, and sources of names.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');

const {
  Child,
  loopscopePath,
  nodePath,
  observe,
  runLoopscope,
  stallDuring,
  startLoopscope,
  startTarget,
} = require('../support');
const { assertRefused } = require('../support/loopscope');
const {
  after,
  assertCulprit,
  assertFault,
  assertFaults,
  favoured,
  nextStall,
  orders,
  owned,
  scratchDir,
  summaryOf,
} = require('../support/deployed');

const ESCAPE = '\x1b';

const start = async (t, options, script = orders) =>
  owned(t, await startTarget(script, { wrapper: favoured, ...options }));

async function startWatching(t, args, options) {
  const loopscope = owned(t, startLoopscope(args, options));
  await loopscope.watching();
  return loopscope;
}

describe('flags', () => {
  test('--help names them all, and --version prints one', async () => {
    const flags = ['pid', 'duration', 'threshold', 'json', 'watch', 'engine', 'js-names'];
    for (const flag of ['-h', '--help']) {
      const { status, stdout } = await runLoopscope([flag]);
      assert.equal(status, 0);
      for (const name of flags) assert.ok(stdout.includes(`--${name} `), name);
    }
    for (const flag of ['-v', '--version']) {
      assert.match((await runLoopscope([flag])).stdout, /^loopscope \d+\.\d+\.\d+\n$/);
    }
  });

  test('the short and the long forms, with fractions', async (t) => {
    const { pid } = await start(t);
    for (const args of [
      ['-p', pid, '-d', 0.2, '-t', 72.5, '-j'],
      [`--pid=${pid}`, '--duration', '200ms', '--threshold=72.5', '--json', '--engine', 'ebpf'],
    ]) {
      const report = await startLoopscope(args).report();
      assert.deepEqual([report.targets[0].pid, report.thresholdMs], [pid, 72.5]);
      assert.equal(report.engine, 'ebpf');
      assert.ok(report.window.durationMs >= 200 && report.window.durationMs < 9000);
    }
  });

  test('a turn under --threshold is no stall', async (t) => {
    const { report } = await observe(await start(t), { args: ['-t', 20_000, '--js-names', 'v8'] });
    assert.deepEqual(report.stalls, []);
    assert.equal(report.blockingPatterns[0].type, 'healthy');
  });
});

describe('bad input', () => {
  test('wrong flags and missing rights leave the target untouched', async (t) => {
    const target = await start(t, { wrapper: ['unshare', '--net'] });
    const { pid } = target;
    const tid = fs.readdirSync(`/proc/${pid}/task`).find((name) => Number(name) !== pid);
    const without = (caps) => ['setpriv', `--bounding-set=${caps}`, `--inh-caps=${caps}`];
    const noBtf = ['unshare', '--mount', ...after('mount -t tmpfs none /sys/kernel/btf')];
    const ebpf = [pid, '--engine', 'ebpf'];

    for (const [args, expected, wrapper] of [
      [[], /no pid was given/],
      [['12abc'], /'12abc' is neither a pid nor a command/],
      [['-p', 0], /'0' is neither a pid/],
      [[tid], new RegExp(`${tid} is a thread of process ${pid}; give ${pid}`)],
      [[pid, '--bogus'], /--bogus is not an option/],
      [[pid, '-d'], /-d needs a value/],
      [[pid, '--markdown', '--json'], /--markdown needs a value, but is followed by --json/],
      [[pid, '--json=yes'], /takes no value/],
      ...['0', '-1', 'ten', 'nan', '5x', '0s', '400d', ''].map((bad) => [[pid, '-d', bad], /--duration cannot/]),
      ...['0', 'inf', '50mb'].map((bad) => [[pid, '-t', bad], /--threshold cannot/]),
      [[pid, '--engine', `${ESCAPE}[2J\n`], /--engine cannot be '\\x1b\[2J\\n'/],
      [[pid, '--js-names', 'dwarf'], /give auto, v8 or perf-map/],
      [[pid, '--sample-rate', '50000'], /--sample-rate .*100 to 5000/],
      [[pid, '--sample-rate', '1000', '--engine', 'ptrace'], /only the eBPF engine/],
      [['ps', pid, pid], /takes one pid/],
      [ebpf, /no permission.*root/, without('-all')],
      [ebpf, /CAP_SYS_ADMIN/, without('-sys_admin,-bpf,-perfmon')],
      [ebpf, /no BTF/, noBtf],
    ]) {
      await assertRefused(args, expected, { wrapper });
    }

    assert.match(fs.readFileSync(`/proc/${pid}/status`, 'utf8'), /^TracerPid:\s0$/m);
    await target.run();
    assert.equal(target.stderr, '', 'an inspector would have announced itself');
  });

  test('no such pid', async () => {
    const unused = fs.readFileSync('/proc/sys/kernel/pid_max', 'utf8').trim();
    await assertRefused([unused], /no process has pid/);
    await assertRefused(['ps', unused], /no process has pid/);
  });

  test('a process that is only called node, which any signal would end', async (t) => {
    const pretender = path.join(scratchDir(t), 'node');
    fs.copyFileSync('/bin/cat', pretender);
    const child = owned(t, new Child([pretender]));
    const echo = () => {
      child.process.stdin.write('alive\n');
      return child.waitForLine(/^alive$/);
    };
    await echo();
    await assertRefused([child.process.pid], /is not Node\.js/);
    await echo();
  });
});

describe('ways to end', () => {
  test('Ctrl-C prints the report so far, and a pipe gets plain text', async (t) => {
    const target = await start(t);
    const loopscope = await startWatching(t, [target.pid, '-d', 600]);
    await target.run();
    const { status, stdout, stderr } = await loopscope.interrupt();
    assert.equal(status, 0);
    assert.match(stdout, /scoreOrders/);
    assert.match(stdout, /parseOrders/);
    assert.ok(!stdout.includes(ESCAPE));
    assert.match(stderr, /^Watching [^\r\n]*\n$/);
  });

  test('a target that exits gets its report, and status 2', async (t) => {
    const target = await start(t);
    const loopscope = await startWatching(t, [target.pid, '--json', '-d', 600]);
    const measured = await target.run();
    target.process.stdin.end();
    const report = await loopscope.report(2);
    assert.ok(report.targets[0].exited);
    stallDuring(report, measured['json-heavy']);
  });

  test('--watch ends when its reader has gone', async (t) => {
    const target = await start(t);
    const loopscope = await startWatching(t, [target.pid, '--watch']);
    loopscope.process.stdout.destroy();
    await target.run();
    const { status, stderr } = await loopscope.wait();
    assert.equal(status, 0);
    assert.doesNotMatch(stderr, /loopscope:/);
  });
});

describe('--watch', () => {
  test('prints each stall as it ends, and a summary, as JSON', async (t) => {
    const target = await start(t);
    const loopscope = await startWatching(t, [target.pid, '-w', '-j']);
    const measured = await target.run();
    for (const cause of ['cpu-hog', 'json-heavy']) {
      const { startMs, durationMs } = measured[cause];
      const isPast = (stall) => stall.startMs + stall.durationMs > startMs + durationMs / 2;
      assertFault(await nextStall(loopscope, (stall) => isPast(stall) && !stall.ongoing), cause);
    }
    const { status, stdout } = await loopscope.interrupt();
    assert.equal(status, 0);
    assertFaults({ report: summaryOf(stdout), measured });
  });

  test('announces a loop that is stuck, as text', async (t) => {
    const stuck = path.join(scratchDir(t), 'stuck.js');
    const program = JSON.stringify(require.resolve('../support/program'));
    fs.writeFileSync(stuck, `require(${program}).stallOnGo(function spin() { for (;;); });`);
    const target = await start(t, {}, stuck);
    const loopscope = await startWatching(t, [target.pid, '--watch']);
    target.go();
    await loopscope.waitForLine(/STUCK NOW for /);
    await target.kill();
    await loopscope.waitForLine(/stall of .*until it exited/);
    const { status, stdout } = await loopscope.wait();
    assert.equal(status, 2);
    assert.match(stdout, /spin +\S*stuck\.js:1/);
  });
});

test('a terminal gets progress, and colour unless NO_COLOR is set', async (t) => {
  const { pid } = await start(t);
  for (const NO_COLOR of [undefined, '1']) {
    const script = ['script', '-qec', `"$TOOL" ${pid} -d 0.2`, '/dev/null'];
    const env = { TOOL: loopscopePath, TERM: 'xterm', NO_COLOR };
    const { status, stdout } = await new Child(script, { env }).wait();
    assert.equal(status, 0);
    assert.match(stdout, /\r +\d+\.\d of 0\.2 s, \d+ stalls? so far/);
    assert.equal(stdout.includes(ESCAPE), !NO_COLOR);
  }
});

describe('perf maps', () => {
  const args = ['--js-names', 'perf-map'];
  const flags = ['--perf-basic-prof'];

  /** The map and V8's log would outlive the target. */
  async function startMapped(t, options, script) {
    const target = await start(t, { cwd: scratchDir(t), ...options }, script);
    target.map = `/tmp/perf-${target.pid}.map`;
    t.after(() => fs.rmSync(target.map, { force: true, recursive: true }));
    return target;
  }

  for (const version of [18, 26]) {
    test(`--perf-basic-prof alone names code made mid-run, on Node ${version}`, async (t) => {
      const target = await startMapped(t, { version, flags }, require.resolve('./programs/plugin'));
      const { report, measured } = await observe(target, { args });
      const stall = stallDuring(report, measured.spans[0]);
      assert.equal(stall.cause, 'cpu-hog');
      assertCulprit(stall, { functionName: 'rankResults', url: '/plugins/rank.js', lineNumber: 1 });
      assert.deepEqual(report.warnings, []);
    });
  }

  test('an unknown V8 gets its stalls, native frames, perf-map names and a warning', async (t) => {
    const node = path.join(scratchDir(t), 'node');
    const image = fs.readFileSync(nodePath(22));
    for (let at = 0; (at = image.indexOf('v8dbg_type_', at)) >= 0;) image.write('v9', at);
    fs.writeFileSync(node, image, { mode: 0o755 });
    const target = await startMapped(t, { node, flags });
    const { report, measured } = await observe(target);
    const [hog, json] = ['cpu-hog', 'json-heavy'].map((one) => stallDuring(report, measured[one]));

    assert.deepEqual([hog.cause, json.cause], ['cpu-hog', 'json-heavy']);
    assertCulprit(hog, { functionName: 'scoreOrders' });
    assert.match(JSON.stringify(json.stack), /JsonParse/);
    assert.equal(report.warnings.length, 1);
    assert.match(report.warnings[0], /does not describe V8's objects.*named from its perf map/);
    await assertRefused([target.pid, '--js-names', 'v8'], /leave out --js-names v8/);
  });

  test('a bad one gets one warning, and the stalls are still found', async (t) => {
    const target = await startMapped(t);
    const spoilers = {
      'no perf map': () => {},
      malformed: (map) => fs.writeFileSync(map, 'not a\nperf map\n'),
      stale: (map) => fs.utimesSync(map, 0, 0),
      'too large': (map) => fs.truncateSync(map, 2 ** 30),
    };
    for (const [problem, spoil] of Object.entries(spoilers)) {
      spoil(target.map);
      const { report, measured, stderr } = await observe(target, { args });
      assert.equal(stallDuring(report, measured['json-heavy']).cause, 'json-heavy');
      assert.equal(report.warnings.length, 1, stderr);
      assert.ok(report.warnings[0].includes(problem), stderr);
      fs.writeFileSync(target.map, '1000 10 LazyCompile:~old /old.js:1\n');
    }
  });
});
