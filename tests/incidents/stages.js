// What happens around an incident's program: quotas, neighbours, signals, slow readers.
// Each stage is a set of the hooks that run.js describes.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { IN_OWN_NETWORK } = require('../accuracy/modes');
const { Cgroup, Child, startTarget } = require('../support');

const HOLD_MS = 300;
// Past the second after which a stall that goes on counts as an infinite loop.
const STUCK_MS = 1300;
const CTRL_S = '\x13';
const CTRL_Q = '\x11';

const programPath = (name) => path.join(__dirname, 'programs', name);
const shellQuote = (word) => `'${String(word).replaceAll("'", "'\\''")}'`;

function startBlocking(target) {
  target.go();
  return target.message('blocking');
}

/** Once the program is in its turn, holds it up with `hold` and lets it go with `release`. */
async function holdUp(target, { hold, release }) {
  await startBlocking(target);
  hold?.();
  await sleep(HOLD_MS);
  release();
  return target.done();
}

function makeCgroup({ target, defer }, controller, options) {
  const cgroup = new Cgroup(controller, options);
  defer(() => cgroup.remove());
  cgroup.add(target.pid);
  return cgroup;
}

/** With helper threads it would wait for them now and then, and so let the target have the CPU. */
async function startNeighbour({ defer }, ...args) {
  const flags = ['--single-threaded'];
  const neighbour = await startTarget(programPath('neighbour.js'), { args, flags });
  defer(() => neighbour.kill());
  return neighbour;
}

function pinToOneCpu(...pids) {
  const cpu = fs.readFileSync('/proc/self/status', 'utf8').match(/^Cpus_allowed_list:\s*(\d+)/m)[1];
  for (const pid of pids) execFileSync('taskset', ['--pid', '--cpu-list', cpu, String(pid)]);
}

async function beatBesideNeighbour({ target, neighbour }) {
  target.go();
  await target.message('beating');
  neighbour.go();
  return target.done();
}

const addon = {
  beforeStart({ dir }) {
    const flags = ['-O2', '-shared', '-fPIC', '-pthread'];
    execFileSync('cc', [...flags, '-o', path.join(dir, 'addon.node'), programPath('addon.c')]);
  },
};

const bundled = {
  beforeStart(scene) {
    const outfile = path.join(scene.dir, 'bundle.js');
    const options = { bundle: true, platform: 'node', sourcemap: true, outfile };
    require('esbuild').buildSync({ entryPoints: [scene.script], ...options });
    scene.script = outfile;
  },
};

const neverEnds = {
  async during({ target }) {
    const { startMs } = await startBlocking(target);
    await sleep(STUCK_MS);
    return { spans: [{ startMs, durationMs: STUCK_MS }], open: true };
  },
};

const stuckBeforeAttach = {
  beforeAttach: ({ target }) => startBlocking(target),
  during: () => sleep(STUCK_MS, { spans: [] }),
};

const stuckAtBoot = { during: stuckBeforeAttach.during };

const slowBoot = {
  async during({ target, dir }) {
    await sleep(HOLD_MS);
    fs.writeFileSync(path.join(dir, 'configured'), '');
    await target.message('ready');
    return { spans: [] };
  },
};

const dies = {
  exitStatus: 2,
  beforeStart({ options }) {
    options.wrapper = ['prlimit', '--core=0', ...options.wrapper];
  },
  async during({ target }) {
    const { startMs } = await startBlocking(target);
    await target.wait();
    return { spans: [{ startMs, durationMs: HOLD_MS }], open: true };
  },
};

const slowReader = {
  beforeStart({ dir, options, defer }) {
    execFileSync('mkfifo', ['log.fifo'], { cwd: dir });
    const pipe = fs.openSync(path.join(dir, 'log.fifo'), 'r+');
    defer(() => fs.closeSync(pipe));
    Object.assign(options, { sideChannel: true, stdio: ['pipe', pipe, 'pipe', 'pipe'] });
  },
  during({ target, dir, defer }) {
    return holdUp(target, {
      release() {
        const reader = new Child(['cat', 'log.fifo'], { cwd: dir, stdio: 'ignore' });
        defer(() => reader.kill());
      },
    });
  },
};

/** The program has a network of its own, whose only name server is slow. */
const slowResolver = {
  beforeStart({ dir, options }) {
    const files = { 'resolv.conf': 'nameserver 127.0.0.1\n', 'nsswitch.conf': 'hosts: dns\n' };
    for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(dir, name), text);
    const mounts = Object.keys(files).map((name) => `mount --bind ${name} /etc/${name}`);
    const ownFiles = ['unshare', '--mount', 'sh', '-c', `${mounts.join(' && ')} && exec "$@"`, 'sh'];
    options.wrapper = [...IN_OWN_NETWORK, ...ownFiles, ...options.wrapper];
  },
  async beforeAttach({ target, defer }) {
    const wrapper = ['nsenter', `--net=/proc/${target.pid}/ns/net`];
    const resolver = await startTarget(programPath('resolver.js'), { wrapper });
    defer(() => resolver.kill());
  },
};

const pausedTerminal = {
  beforeStart({ options }) {
    const outer = options.wrapper;
    const command = (argv) => `exec ${argv.map(shellQuote).join(' ')}`;
    options.wrapper = (argv) => [...outer, 'script', '--quiet', '-c', command(argv), '/dev/null'];
    Object.assign(options, { sideChannel: true, env: { ...options.env, SHELL: '/bin/sh' } });
  },
  beforeAttach: ({ target }) => target.process.stdin.write(CTRL_S),
  during: ({ target }) => holdUp(target, { release: () => target.process.stdin.write(CTRL_Q) }),
};

const stoppedBySignal = {
  during: ({ target }) =>
    holdUp(target, {
      hold: () => process.kill(target.pid, 'SIGSTOP'),
      release: () => process.kill(target.pid, 'SIGCONT'),
    }),
};

const frozen = (options) => ({
  beforeAttach(scene) {
    scene.cgroup = makeCgroup(scene, 'freezer', options);
  },
  during: ({ target, cgroup }) =>
    holdUp(target, { hold: () => cgroup.setFrozen(true), release: () => cgroup.setFrozen(false) }),
});

const quota = ({ quotaMs, periodMs }) => ({
  beforeAttach(scene) {
    const cgroup = makeCgroup(scene, 'cpu');
    // So that the quota holds it back, and not other load.
    cgroup.setWeight(20);
    cgroup.setQuota(quotaMs, periodMs);
  },
});

/** A neighbour in the same cgroup uses up the quota while the loop sleeps. */
const sharedQuota = ({ quotaMs, periodMs }) => ({
  async beforeAttach(scene) {
    scene.neighbour = await startNeighbour(scene, 700, scene.target.pid);
    // On another CPU the loop would have a rest of the quota to itself, and use it up within a turn.
    pinToOneCpu(scene.target.pid, scene.neighbour.pid);
    const cgroup = makeCgroup(scene, 'cpu');
    cgroup.add(scene.neighbour.pid);
    cgroup.setQuota(quotaMs, periodMs);
  },
  during: beatBesideNeighbour,
});

/** A neighbour of a higher priority takes most of the loop's CPU during a turn. */
const busyNeighbour = {
  async beforeAttach(scene) {
    scene.neighbour = await startNeighbour(scene, 600);
    pinToOneCpu(scene.target.pid, scene.neighbour.pid);
    execFileSync('renice', ['-18', '-p', String(scene.neighbour.pid)]);
  },
  async during({ target, neighbour }) {
    await startBlocking(neighbour);
    return target.run();
  },
};

/** The fair scheduler soon runs a task that wakes, so only a real-time neighbour delays it long. */
const realTimeNeighbour = {
  async beforeAttach(scene) {
    scene.neighbour = await startNeighbour(scene, HOLD_MS, scene.target.pid);
    pinToOneCpu(scene.target.pid, scene.neighbour.pid);
    execFileSync('chrt', ['--fifo', '--pid', '1', String(scene.neighbour.pid)]);
  },
  during: beatBesideNeighbour,
};

module.exports = {
  addon,
  bundled,
  busyNeighbour,
  dies,
  frozen,
  neverEnds,
  pausedTerminal,
  programPath,
  quota,
  realTimeNeighbour,
  sharedQuota,
  slowBoot,
  slowReader,
  slowResolver,
  stoppedBySignal,
  stuckAtBoot,
  stuckBeforeAttach,
};
