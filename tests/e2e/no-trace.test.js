// Whatever happens, the target is left as it was found: ports, globals, timers, and able to exit.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { Child, runLoopscope } = require('../support');
const { after, owned, scratchDir } = require('../support/deployed');
const { ask, eventually, finish, newNetwork } = require('../support/inspected');

const BRIEFLY = ['--json', '-d', 0.1];

/** Beside another engine the reason is a warning, and with none it is the error. */
async function assertRefused(network, target, reason) {
  const beside = network.loopscope([target.pid, '--inspect', ...BRIEFLY]);
  const alone = network.loopscope([target.pid, '--engine', 'cdp', ...BRIEFLY]);
  const report = await beside.report();
  assert.match(report.warnings.join('\n'), reason);
  assert.equal(report.probe, null);
  const { status, stdout, stderr } = await alone.wait();
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, reason);
  assert.doesNotMatch(target.stderr, /inspector|Debugger/);
}

/** Blocks the target in a system call. Gives the function that lets it go on. */
async function block(t, target) {
  const pipe = path.join(scratchDir(t), 'pipe');
  execFileSync('mkfifo', [pipe]);
  target.send(`block ${pipe}`);
  await target.message('blocking');
  const openat = /^257 /;
  await eventually(() => assert.match(fs.readFileSync(`/proc/${target.pid}/syscall`, 'utf8'), openat));
  return async () => {
    fs.writeFileSync(pipe, '');
    await target.message('block');
  };
}

/** Keeps the target in JavaScript. Gives the function that lets it go on. */
async function spin(t, target, how = 'spin') {
  const file = path.join(scratchDir(t), 'enough');
  target.send(`${how} ${file}`);
  await target.message('spinning');
  return () => fs.writeFileSync(file, '');
}

/** A loop that was stuck acts on the signal once more when it next polls. */
async function awaitOpenings(target, count) {
  const opening = /listening on ws:\/\/127.0.0.1:(9229|9300)/;
  for (let seen = 0; seen < count; seen++) await target.waitForLine(opening, { fd: 2 });
}

/** A named pipe that has no room, and that nobody drains. */
function fullPipe(t) {
  const pipe = path.join(scratchDir(t), 'pipe');
  execFileSync('mkfifo', [pipe]);
  const fd = fs.openSync(pipe, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
  t.after(() => fs.closeSync(fd));
  const tooMuch = Buffer.alloc(2 ** 21);
  assert.ok(fs.writeSync(fd, tooMuch) < tooMuch.length);
  return pipe;
}

/** Each is given the test, its network, and a function that starts a target there. */
const cases = {
  async 'the probe is removed and the port closed'(_t, network, start) {
    const target = await start({ args: ['server', 'threads'] });
    const ports = network.ports();
    for (const mode of [['--inspect'], ['--engine', 'cdp']]) {
      const loopscope = await network.watch([target.pid, ...mode]);
      assert.equal(/^Opened the inspector .* for (.*)$/m.exec(loopscope.stderr)?.[1], mode.join(' '));
      const during = await eventually(async () => {
        const state = await ask(target, 'state');
        assert.ok(state.intervals > 1 && state.subscribed.length > 0 && state.inspectorIsOpen);
        return state;
      });
      assert.deepEqual(during.globals, target.ready.state.globals);
      await finish(loopscope);
      assert.deepEqual(network.ports(), ports);
    }
    await network.assertNoTrace(target, ports);
  },

  async 'an inspector that was open stays open'(_t, network, start) {
    const target = await start({ flags: ['--inspect=9300'], args: ['handler'] });
    const report = await network.loopscope([target.pid, '--inspect', ...BRIEFLY]).report();
    assert.deepEqual(report.warnings, []);
    await network.assertNoTrace(target, [9300]);
  },

  async 'if loopscope is killed, the probe leaves and closes only what was opened'(_t, network, start) {
    const closed = await start();
    const open = await start({ flags: ['--inspect=9300'] });
    const loopscope = await network.watch([closed.pid, open.pid, '--engine', 'cdp']);
    await loopscope.kill();
    for (const target of [closed, open]) {
      await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
    }
    await network.assertNoTrace(closed, [9300]);
    await network.assertNoTrace(open, [9300]);
  },

  async 'if loopscope is suspended, the port closes and the loop runs on'(_t, network, start) {
    const target = await start();
    const loopscope = await network.watch([target.pid, '--engine', 'cdp']);
    loopscope.process.kill('SIGSTOP');
    await eventually(() => assert.deepEqual(network.ports(), []));
    await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
    await network.assertNoTrace(target);
  },

  async 'a target that wants to exit is not kept waiting'(_t, network, start) {
    const ends = [
      [['--inspect'], (target) => target.send('exit')],
      [['--engine', 'cdp'], (target) => target.process.stdin.end()],
    ];
    for (const [mode, end] of ends) {
      const target = await start();
      const loopscope = await network.watch([target.pid, ...mode]);
      end(target);
      assert.equal((await target.wait()).status, 0);
      await loopscope.report(2);
      assert.doesNotMatch(loopscope.stderr, /DANGER/);
    }
  },

  async 'nor is one whose worker is inspected'(_t, network, start) {
    const target = await start({ args: ['threads'] });
    const loopscope = await network.watch([target.pid, '--target', 1]);
    target.process.stdin.end();
    const { status, signal } = await target.wait();
    assert.equal(status, 0, `it died of ${signal}: ${target.stderr}`);
    await loopscope.report(2);
  },

  async "a cluster's workers are closed with their primary"(_t, network, start) {
    for (const flags of [['--inspect-port=9300'], []]) {
      const target = await start({ flags, args: ['cluster'] });
      await network.loopscope([target.pid, '--inspect', ...BRIEFLY]).report();
      if (flags.length > 0) assert.match(target.stderr, /listening on ws:\/\/127.0.0.1:9302/);
      await network.assertNoTrace(target);
    }
  },

  async 'and so they are if loopscope is killed'(_t, network, start) {
    const target = await start({ flags: ['--inspect-port=9300'], args: ['cluster'] });
    const loopscope = await network.watch([target.pid, '--inspect']);
    await loopscope.kill();
    await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
    await network.assertNoTrace(target);
  },

  async "the application's own handler gets no signal"(_t, network, start) {
    const target = await start({ args: ['handler'] });
    await assertRefused(network, target, /has its own SIGUSR1 handler/);
    await network.assertNoTrace(target);
  },

  async "nor does a cluster worker's"(_t, network, start) {
    const target = await start({ args: ['cluster', 'worker-handler'] });
    await assertRefused(network, target, /cluster workers, and process \d+ has its own SIGUSR1/);
    await network.assertNoTrace(target);
  },

  async 'a process that the signal would kill gets none'(_t, network, start) {
    const target = await start({ args: ['former-handler'] });
    await assertRefused(network, target, /does not catch SIGUSR1/);
    await network.assertNoTrace(target);
  },

  async "a port that is taken is not mistaken for the target's"(_t, network, start) {
    const other = await start({ flags: ['--inspect'] });
    const target = await start();
    await assertRefused(network, target, /port 9229, .* is taken/);
    assert.doesNotMatch(other.stderr, /Debugger attached/);
    await network.assertNoTrace(target, [9229]);
  },

  async 'a loop that is blocked in native code gets no signal'(t, network, start) {
    const target = await start();
    const release = await block(t, target);
    await assertRefused(network, target, /is blocked in native code/);
    await release();
    await network.assertNoTrace(target);
  },

  async 'nor does one that would block on its standard error'(t, network, start) {
    const wrapper = after(`exec 2>${fullPipe(t)}`);
    const target = await start({ wrapper });
    await assertRefused(network, target, /would block on its standard error/);
    await network.assertNoTrace(target);
  },

  async 'a loop that is stuck in JavaScript answers, and stays closed in its next stall'(t, network, start) {
    for (const flags of [[], ['--frozen-intrinsics'], ['--require=domain']]) {
      const target = await start({ flags });
      const endSpin = await spin(t, target);
      const report = await network.loopscope([target.pid, '--heap-stats', ...BRIEFLY]).report();
      assert.ok(report.heapStats.after.heapUsed > 0);
      assert.deepEqual(network.ports(), []);
      const blocked = block(t, target);
      endSpin();
      const release = await blocked;
      await awaitOpenings(target, 2);
      assert.deepEqual(network.ports(), []);
      await release();
      await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
      await network.assertNoTrace(target);
    }
  },

  async 'a loop that is still starved can be inspected again'(t, network, start) {
    const target = await start();
    const endSpin = await spin(t, target, 'starve');
    for (let run = 0; run < 2; run++) {
      const report = await network.loopscope([target.pid, '--heap-stats', ...BRIEFLY]).report();
      assert.ok(report.heapStats.after.heapUsed > 0);
    }
    endSpin();
    await awaitOpenings(target, 3);
    await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
    await network.assertNoTrace(target);
  },

  async "the probe of an earlier run does not close a later run's port"(t, network, start) {
    for (const how of ['spin', 'starve']) {
      const target = await start();
      const endSpin = await spin(t, target, how);
      await network.loopscope([target.pid, '--heap-stats', ...BRIEFLY]).report();
      const later = await network.watch([target.pid, '--heap-stats']);
      endSpin();
      await target.message(how);
      await ask(target, 'stall 1');
      assert.deepEqual(network.ports(), [9229]);
      assert.ok((await finish(later)).heapStats.after.heapUsed > 0);
      await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
      await network.assertNoTrace(target);
    }
  },

  async "a cluster's primary that was stuck does not signal its workers again"(t, network, start) {
    const target = await start({ flags: ['--inspect-port=9300'], args: ['cluster'] });
    const endSpin = await spin(t, target);
    await network.loopscope([target.pid, '--heap-stats', ...BRIEFLY]).report();
    endSpin();
    await awaitOpenings(target, 2);
    await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
    await network.assertNoTrace(target);
    assert.equal(target.stderr.match(/listening on ws:\/\/127.0.0.1:930[12]/g).length, 2);
  },

  async 'a port that cannot be closed now is announced, and closes later'(t, network, start) {
    const target = await start();
    const loopscope = await network.watch([target.pid, '--inspect']);
    const release = await block(t, target);
    await finish(loopscope);
    assert.match(loopscope.stderr, /DANGER: .* STILL OPEN/);
    assert.ok(loopscope.stderr.includes(`loopscope --close-inspector ${target.pid}\n`));
    await release();
    await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
    await network.assertNoTrace(target);
  },
};

// Much of each case is waiting for a time-out.
describe('the inspector leaves no trace', { concurrency: 4 }, () => {
  for (const version of [18, 26]) {
    for (const [name, run] of Object.entries(cases)) {
      test(`Node ${version}: ${name}`, async (t) => {
        const network = await newNetwork(t);
        await run(t, network, (options) => network.start({ version, ...options }));
      });
    }
  }

  async function withLateWorker(t) {
    const network = await newNetwork(t);
    const target = await network.start({ version: 18, args: ['cluster'] });
    const { worker } = await ask(target, 'delay-worker');
    const loopscope = await network.watch([target.pid, '--engine', 'cdp']);
    return { network, target, worker, loopscope };
  }

  test("a cluster worker that is late does not take over its primary's port", async (t) => {
    const { network, target, worker, loopscope } = await withLateWorker(t);
    const finished = finish(loopscope);
    // How late it is.
    await sleep(1000);
    process.kill(worker, 'SIGCONT');
    await finished;
    await eventually(() => assert.ok(target.stderr.match(/address already in use/g).length >= 2));
    assert.doesNotMatch(loopscope.stderr, /DANGER/);
    await network.assertNoTrace(target);
  });

  test('one that is too late is announced', async (t) => {
    const { network, target, worker, loopscope } = await withLateWorker(t);
    await finish(loopscope).finally(() => process.kill(worker, 'SIGCONT'));
    assert.deepEqual(loopscope.stderr.match(/DANGER: .* MAY STILL OPEN.*/g).length, 1);
    assert.ok(loopscope.stderr.includes(`loopscope --close-inspector ${worker}\n`));
    await eventually(() => assert.deepEqual(network.ports(), [9229]));
    await network.loopscope(['--close-inspector', worker]).wait();
    await network.assertNoTrace(target);
  });

  test('a loop that computes in native code is not said to be blocked', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start();
    target.send('hash');
    await target.message('hashing');
    const ticks = () => Number(fs.readFileSync(`/proc/${target.pid}/stat`, 'utf8').split(' ')[13]);
    const before = ticks();
    await eventually(() => assert.ok(ticks() > before + 10));
    await assertRefused(network, target, /may be busy in native code or short of CPU/);
  });

  test('a target that dies during the attach is said to have exited', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start({ flags: ['--inspect'] });
    await block(t, target);
    const loopscope = network.loopscope([target.pid, '--engine', 'cdp']);
    const sockets = () => fs.readFileSync(`/proc/${target.pid}/net/tcp`, 'utf8');
    await eventually(() => assert.match(sockets(), /:240D \w+:\w+ 01 /));
    await target.kill();
    const { status, stderr } = await loopscope.wait();
    assert.equal(status, 1);
    assert.match(stderr, /exited while loopscope was attaching/);
  });

  test('a second loopscope is told what has cut it off', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start();
    const first = await network.watch([target.pid, '--engine', 'cdp']);
    const second = await network.watch([target.pid, '--engine', 'cdp']);
    await finish(first);
    await second.report(1);
    assert.match(second.stderr, /most likely by another loopscope/);
  });

  const hindrances = {
    '--disable-sigusr1': /was started with --disable-sigusr1/,
    '--inspect-publish-uid=stderr': /hides its inspector/,
  };
  for (const [flag, reason] of Object.entries(hindrances)) {
    test(`${flag} is named`, async (t) => {
      const network = await newNetwork(t);
      const target = await network.start({ env: { NODE_OPTIONS: flag } });
      await assertRefused(network, target, reason);
      await network.assertNoTrace(target);
    });
  }

  test('what is not Node gets no signal', async (t) => {
    const cat = owned(t, new Child(['sh', '-c', 'echo here; read line']));
    await cat.waitForLine(/here/);
    for (const mode of ['--inspect', '--engine=cdp', '--list-targets']) {
      const { status, stderr } = await runLoopscope([cat.process.pid, mode]);
      assert.equal(status, 1);
      assert.match(stderr, /is not Node\.js/);
    }
    cat.process.stdin.end('\n');
    assert.equal((await cat.wait()).status, 0);
  });

  test('--close-inspector closes a port, whoever opened it', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start();
    process.kill(target.pid, 'SIGUSR1');
    await target.waitForLine(/^Debugger listening/, { fd: 2 });
    await ask(target, 'state');
    for (const said of [/is closed now/, /is not open/]) {
      const { status, stdout } = await runLoopscope(['--close-inspector', target.pid]);
      assert.equal(status, 0);
      assert.match(stdout, said);
    }
    await network.assertNoTrace(target);
  });
});
