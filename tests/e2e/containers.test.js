// A target with its own root and its own pid, mount, network, user and time namespaces.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { errno } = require('node:os').constants;
const path = require('node:path');
const { test } = require('node:test');

const { observe, runLoopscope, startTarget } = require('../support');
const { cProgram } = require('../support/c-program');
const { assertFaults, favoured, orders, owned, scratchDir } = require('../support/deployed');

const CLOCK_OFFSET_S = 86_400;
const url = '/srv/e2e/programs/orders.js';
const asSeenInside = { url, clockOffsetMs: CLOCK_OFFSET_S * 1000 };

function write(file, content) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, content);
}

/** Starts programs/orders.js in a container. The target has its `root`, as the host sees it. */
async function startContainer(t, { flags, prepare } = {}) {
  const root = scratchDir(t);
  write(path.join(root, url), fs.readFileSync(orders));
  write(`${root}/srv/support/program.js`, fs.readFileSync(require.resolve('../support/program')));
  write(`${root}/etc/hostname`, 'orders-7d9f\n');
  prepare?.(root);

  const launcher = path.join(__dirname, 'programs', 'container.sh');
  const wrapper = [...favoured, 'unshare', '--mount', 'sh', launcher, root];
  const target = owned(t, await startTarget(url, { flags, wrapper, env: { CLOCK_OFFSET_S } }));
  assert.equal(target.ready.pid, 1);
  return Object.assign(target, { pid: target.ready.outerPid, root });
}

const hottestOf = ({ report }) => report.heavyFunctions.map((one) => one.functionName);

test('from the host: its paths, our pids and our clock', async (t) => {
  const target = await startContainer(t);
  const run = await observe(target);
  assertFaults(run, { ...asSeenInside, pid: target.pid });
  assert.deepEqual(run.report.warnings, []);

  const { stdout } = await runLoopscope(['ps', '--json', target.process.pid]);
  const [{ pid, container }] = JSON.parse(stdout).processes;
  assert.deepEqual([pid, container.pid, container.hostname], [target.pid, 1, 'orders-7d9f']);
});

test('from a sidecar that shares only its pid namespace', async (t) => {
  const target = await startContainer(t);
  const sidecar = ['unshare', '--mount-proc', '--net', '--uts', '--ipc', '--cgroup', '--time'];
  const wrapper = [
    ...['env', '--ignore-signal=INT', 'nsenter', '--pid', '--target', target.pid],
    ...[...sidecar, '--monotonic', 3600, '--boottime', 3600, '--fork'],
  ];
  const run = await observe(
    { pid: 1 },
    {
      args: ['--engine', 'ebpf'],
      wrapper,
      detached: true,
      async during(loopscope) {
        const measured = await target.run();
        // As a terminal does, since nsenter passes no signal on.
        process.kill(-loopscope.process.pid, 'SIGINT');
        return measured;
      },
    },
  );
  assertFaults(run, { ...asSeenInside, pid: 1 });
  assert.deepEqual(run.report.warnings, []);
});

test('its perf map is the one in its own /tmp, under its own pid', async (t) => {
  const target = await startContainer(t, { flags: ['--perf-basic-prof', '--logfile=/tmp/log'] });
  const run = await observe(target, { args: ['--js-names', 'perf-map'] });
  assert.ok(hottestOf(run).includes('scoreOrders'), hottestOf(run).join());
  assert.deepEqual(run.report.warnings, []);
});

/** What two runs say of a target whose source map and perf map are links to files on the host. */
async function followLinks(t, { copiesInside, wrapper }) {
  const outside = scratchDir(t);
  const mappings = `AAAA${';AACA'.repeat(100)}`;
  const sourceMap = { version: 3, sources: ['host-secret.ts'], names: [], mappings };
  write(`${outside}/source.map`, JSON.stringify(sourceMap));
  const target = await startContainer(t, {
    prepare(root) {
      fs.appendFileSync(root + url, '//# sourceMappingURL=orders.js.map\n');
      fs.symlinkSync(`${outside}/source.map`, `${root}${url}.map`);
      if (copiesInside) fs.cpSync(outside, root + outside, { recursive: true });
    },
  });
  write(`${copiesInside ? target.root : ''}${outside}/perf.map`, 'no perf map\n');
  fs.symlinkSync(`${'../'.repeat(20)}${outside}/perf.map`, `${target.root}/tmp/perf-1.map`);

  const run = await observe(target, { wrapper });
  const { stderr } = await runLoopscope([target.pid, '-j', '-d', 0.01, '--js-names', 'perf-map'], { wrapper });
  return { urls: run.report.heavyFunctions.map((one) => one.url), stderr };
}

test('no symlink leads out of its root', async (t) => {
  const { urls, stderr } = await followLinks(t, { copiesInside: false });
  assert.ok(urls.includes(url) && !urls.join().includes('host-secret'), urls.join());
  assert.match(stderr, /it has no perf map/);
});

test('the same symlinks are followed within its root', async (t) => {
  const { urls, stderr } = await followLinks(t, { copiesInside: true });
  assert.match(urls.join(), /host-secret/);
  assert.match(stderr, /malformed/);
});

test('both hold without openat2, which an old kernel lacks and an old seccomp profile refuses', async (t) => {
  const oldKernel = cProgram(require.resolve('./programs/linux-5.3.c'));
  const out = await followLinks(t, { copiesInside: false, wrapper: [oldKernel, errno.ENOSYS] });
  assert.ok(out.urls.includes(url) && !out.urls.join().includes('host-secret'), out.urls.join());
  assert.match(out.stderr, /it has no perf map/);
  const within = await followLinks(t, { copiesInside: true, wrapper: [oldKernel, errno.EPERM] });
  assert.match(within.urls.join(), /host-secret/);
});
