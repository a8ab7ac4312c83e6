// Either side may die at any moment. tests/support/faults.js has the number of kills, and the seed.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { Child, endOf, processTree } = require('../support');
const { after, owned } = require('../support/deployed');
const { KILL_COUNT, modes, seededRandom, startService, statusOf } = require('../support/faults');
const { eventually } = require('../support/inspected');
const { nowMs } = require('../support/program');

const WATCH_MS = 40;
const ENDING_COUNT = Math.ceil(KILL_COUNT / 50);

/** Runs loopscope undisturbed, and gives how long it takes to attach and to leave. */
async function rehearse(service, name) {
  const startMs = nowMs();
  const loopscope = modes[name].brief ? service.loopscope(name) : await service.watch(name);
  const attachedMs = nowMs();
  if (!modes[name].brief) loopscope.process.kill('SIGINT');
  await loopscope.report();
  if (modes[name].brief) return { attachMs: nowMs() - startMs };
  return { attachMs: attachedMs - startMs, leaveMs: nowMs() - attachedMs };
}

/** Each waits for a random moment in one phase of a run. */
const phases = {
  attaching: ({ random, attachMs }) => sleep(random() * attachMs),
  async watching({ service, loopscope, random }) {
    await service.attached(loopscope);
    await sleep(random() * WATCH_MS);
  },
  async leaving({ service, loopscope, random, leaveMs }) {
    await service.attached(loopscope);
    loopscope.process.kill('SIGINT');
    await sleep(random() * leaveMs);
  },
  // The port is open, and nothing that could close it has been injected yet.
  async opening({ service }) {
    const before = service.target.stderr.length;
    while (!service.target.stderr.includes('Debugger listening', before)) await sleep(1);
  },
};

function phasesOf({ brief, inspects }) {
  if (brief) return [phases.attaching];
  return [phases.attaching, phases.watching, phases.leaving, inspects ? phases.opening : phases.attaching];
}

describe(`loopscope is killed ${KILL_COUNT} times`, { concurrency: 2 }, () => {
  for (const [name, mode] of Object.entries(modes)) {
    test(name, { timeout: 60_000 + 3000 * KILL_COUNT }, async (t) => {
      const service = await startService(t);
      const scene = { service, random: seededRandom(name), ...(await rehearse(service, name)) };
      const cycle = phasesOf(mode);
      for (let round = 0; round < KILL_COUNT; round++) {
        const loopscope = service.loopscope(name);
        await cycle[round % cycle.length]({ ...scene, loopscope });
        if (mode.usesBpf) service.noteBpfObjects(loopscope.process.pid);
        // A tracer may die with it. The process that closes the inspector must not.
        if (!mode.inspects && scene.random() < 0.5) loopscope.killTree();
        else loopscope.process.kill('SIGKILL');
        const { status, signal, stderr } = await loopscope.wait();
        assert.ok(signal === 'SIGKILL' || status === 0, `round ${round}: ${signal} ${stderr}`);
        assert.doesNotMatch(stderr, /DANGER|without the inspector/);
        await eventually(() => assert.deepEqual(service.network.ports(), [], `round ${round}`));
        await service.answersSignal();
      }
      assert.equal(service.bpfObjects.size > 0, Boolean(mode.usesBpf));
      await service.assertUnharmed();
    });
  }
});

/** Each ends the service's program, and checks that it ended as it would have unwatched. */
const endings = {
  async exit(service) {
    await service.request('/exit');
    assert.equal((await service.target.wait()).status, 7);
  },
  async crash({ pid, target }) {
    process.kill(pid, 'SIGABRT');
    assert.equal((await target.wait()).signal, 'SIGABRT');
  },
  async exec(service) {
    await service.request('/exec');
    await service.target.message('ready');
  },
};

async function assertEndsCleanly(loopscope, { brief }, hadAttached) {
  const { status, stdout, stderr } = await loopscope.wait();
  assert.doesNotMatch(stderr, /DANGER/);
  assert.ok((hadAttached && !brief ? [2] : [0, 1, 2]).includes(status), `${status}: ${stderr}`);
  if (status === 1) assert.match(stderr, /^loopscope: (?!warning).*\n$/m);
  else assert.equal(JSON.parse(stdout).schema, 1);
}

async function endUnder(t, name, ending, phase, scene) {
  const service = await startService(t, { wrapper: ['prlimit', '--core=0'] });
  const hadAttached = phase === phases.watching;
  scene.attachMs ??= (await rehearse(service, name)).attachMs;
  // One that comes after the exec watches the new program, and has to end by itself.
  const loopscope = service.loopscope(name, hadAttached || modes[name].brief ? [] : ['-d', 0.5]);
  await phase({ ...scene, service, loopscope });
  const load = service.stopLoad();
  await endings[ending](service);
  await load;
  await assertEndsCleanly(loopscope, modes[name], hadAttached);
  if (ending !== 'exec') return service.assertNoBpfObjectLeft();
  if (hadAttached && name !== 'cdp') assert.match(loopscope.stderr, /called exec/);
  service.startLoad();
  return service.assertUnharmed();
}

describe('the target ends', { concurrency: 2 }, () => {
  Object.entries(modes).forEach(([name, mode], modeIndex) => {
    const scene = { random: seededRandom(`${name} endings`) };
    test(name, async (t) => {
      for (let round = 0; round < ENDING_COUNT; round++) {
        for (const [index, ending] of Object.keys(endings).entries()) {
          // SIGUSR1 kills a process that is in the middle of an exec; docs/reference/faults.md says so.
          const mayBeEarly = !(mode.inspects && ending === 'exec');
          const early = mode.brief || (mayBeEarly && (modeIndex + round + index) % 2);
          await endUnder(t, name, ending, early ? phases.attaching : phases.watching, scene);
        }
      }
    });
  });
});

/** Gives the wrapper that runs a command in a fresh pid namespace, as a child of nsenter. */
async function newPidNamespace(t) {
  const hold = ['unshare', '--pid', '--fork', '--mount-proc', 'sh', '-c', 'echo up; exec cat'];
  const holder = owned(t, new Child(hold));
  await holder.waitForLine(/^up$/);
  return ['nsenter', '--target', processTree(holder.process.pid)[1], '--pid', '--mount'];
}

for (const name of ['ebpf', 'ptrace']) {
  test(`${name}: a process that gets the target's pid is not taken for it`, async (t) => {
    const wrapper = await newPidNamespace(t);
    const service = await startService(t, { wrapper });
    const { pid } = service.target.ready;
    const loopscope = service.network.loopscope(modes[name].args(pid), { wrapper });
    await loopscope.watching();
    const [nsenterPid, loopscopePid] = processTree(loopscope.process.pid);
    service.noteBpfObjects(loopscopePid);

    // nsenter stops with its child, and continues it.
    process.kill(loopscopePid, 'SIGSTOP');
    await eventually(() => assert.equal(statusOf(nsenterPid, 'State'), 'T'));
    await service.request('/stall/60');
    assert.ifError(await service.stopLoad());
    await endings.exit(service);
    const diedMs = nowMs();
    const claimPid = after(`echo ${pid - 1} >/proc/sys/kernel/ns_last_pid; "$@"; exit`);
    await service.start({ wrapper: [...wrapper, ...claimPid] });
    assert.equal(service.target.ready.pid, pid);
    const successorStall = service.request('/deep/5/300');
    process.kill(nsenterPid, 'SIGCONT');

    const report = await loopscope.report(2);
    await successorStall;
    assert.deepEqual(report.targets.map((target) => [target.pid, target.exited]), [[pid, true]]);
    assert.deepEqual(report.stalls.filter((stall) => endOf(stall) > diedMs), []);
    assert.doesNotMatch(loopscope.stdout, /descend|called exec/);
    await service.assertUnharmed();
  });
}
