// What the inspector must not do unasked: listen beyond loopback, stay open, or exhaust the memory.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');

const { Cgroup, versions } = require('../support');
const { compiled } = require('../support/c-program');
const { after, scratchDir } = require('../support/deployed');
const { ask, newNetwork } = require('../support/inspected');

const BEYOND = /would listen beyond loopback/;
const TAKEN = /port 8080, which the inspector .* is taken/;
const MB = 2 ** 20;

const list = (network, target, options) => network.loopscope([target.pid, '--list-targets'], options).wait();

async function assertRefused(network, target, reason, options) {
  const { status, stderr } = await list(network, target, options);
  assert.match(stderr, reason);
  assert.equal(status, 1);
  await network.assertNoTrace(target);
  assert.doesNotMatch(target.stderr, /Debugger listening/);
}

function fileWith(t, text) {
  const file = path.join(scratchDir(t), 'settings');
  fs.writeFileSync(file, text);
  return file;
}

describe('beyond loopback', { concurrency: 3 }, () => {
  for (const version of [versions.early[0], ...versions.latest, 'debian']) {
    test(`Node ${version}: a title hides no address, and is no reason to refuse`, async (t) => {
      const network = await newNetwork(t);
      const exposed = await network.start({ version, flags: ['--inspect-port=0.0.0.0'], args: ['title'] });
      await assertRefused(network, exposed, BEYOND);
      const ordinary = await network.start({ version, args: ['title'] });
      assert.equal((await list(network, ordinary)).status, 0);
      await network.assertNoTrace(ordinary);
    });
  }

  const ways = {
    NODE_OPTIONS: () => ({ env: { NODE_OPTIONS: '--inspect-port=0.0.0.0' } }),
    'an IPv6 address': () => ({ flags: ['--inspect-port=[::]:0'] }),
    '--env-file': (t) => ({ flags: [`--env-file=${fileWith(t, 'NODE_OPTIONS=--inspect-port=0.0.0.0')}`] }),
    "only a cluster's workers": () => ({ args: ['exposed-workers', 'title', 'cluster'] }),
  };
  for (const [name, way] of Object.entries(ways)) {
    test(`by ${name}`, async (t) => {
      const network = await newNetwork(t);
      await assertRefused(network, await network.start(way(t)), BEYOND);
    });
  }

  test("a configuration file's port is the one that must be free", async (t) => {
    const network = await newNetwork(t);
    const file = fileWith(t, '{ "nodeOptions": { "inspect-port": 8080 } }');
    const target = await network.start({ version: 24, flags: [`--experimental-config-file=${file}`], args: ['server'] });
    assert.match((await list(network, target)).stderr, TAKEN);
    await network.assertNoTrace(target, [8080]);
  });

  test('by an inspector.open() of the past', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start({ args: ['once-exposed'] });
    assert.match((await list(network, target)).stderr, BEYOND);
    await network.assertNoTrace(target);
  });

  test('process.debugPort is the port that must be free', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start({ args: ['server', 'debug-port'] });
    assert.match((await list(network, target)).stderr, TAKEN);
    await network.assertNoTrace(target, [8080]);
  });

  test('with the memory closed, only plain flags are trusted', async (t) => {
    const network = await newNetwork(t);
    const closed = { wrapper: [compiled(t, 'without-memory')] };
    for (const options of [{ args: ['title'] }, { flags: [`--env-file=${fileWith(t, '')}`] }]) {
      await assertRefused(network, await network.start(options), /flags that \/proc does not show/, closed);
    }
    assert.equal((await list(network, await network.start(), closed)).status, 0);

    const changed = await network.start({ args: ['once-exposed'] });
    assert.match((await list(network, changed, closed)).stderr, /beyond loopback, so loopscope closes it/);
    await network.assertNoTrace(changed);
  });
});

describe('a hidden URL behind a title', { concurrency: 2 }, () => {
  for (const version of [18, 26]) {
    test(`Node ${version}: it is not opened, and --close-inspector closes it`, async (t) => {
      const network = await newNetwork(t);
      const options = { version, flags: ['--inspect-publish-uid=stderr'], args: ['title'] };
      await assertRefused(network, await network.start(options), /hides its inspector/);

      const target = await network.start(options);
      process.kill(target.pid, 'SIGUSR1');
      await target.waitForLine(/^Debugger listening/, { fd: 2 });
      await ask(target, 'state');
      assert.match((await network.loopscope(['--close-inspector', target.pid]).wait()).stdout, /closed now/);
      await network.assertNoTrace(target);
    });
  }
});

test('--io-threshold alone follows requests, and opens nothing', async (t) => {
  const network = await newNetwork(t);
  const target = await network.start();
  const report = await network.loopscope([target.pid, '--io-threshold', 100, '-d', 0.1, '--json']).report();
  assert.ok(report.requests);
  await network.assertNoTrace(target);
  assert.doesNotMatch(target.stderr, /Debugger/);
});

describe('a snapshot that memory may not hold', { concurrency: 3 }, () => {
  async function snapshot(t, network, args, options) {
    const file = path.join(scratchDir(t), 'heap');
    const result = await network.loopscope([...args, '-d', 0.1, '--heap-snapshot', file], options).wait();
    return { ...result, isTaken: fs.existsSync(file) };
  }

  /** The target is in a group under a pod, and one of the two has 120 MB. */
  async function startLimited(t, network, limited, flags) {
    const pod = new Cgroup('memory');
    if (pod.v2) fs.writeFileSync(path.join(pod.dir, 'cgroup.subtree_control'), '+memory');
    const own = new Cgroup('memory', { parent: pod });
    t.after(() => own.remove().then(() => pod.remove()));
    const limit = path.join({ pod, own }[limited].dir, pod.v2 ? 'memory.max' : 'memory.limit_in_bytes');
    fs.writeFileSync(limit, String(120 * MB));
    return network.start({ flags, wrapper: after(`echo $$ > ${own.dir}/cgroup.procs`) });
  }

  test("is refused by an ancestor's limit, unless it is forced", async (t) => {
    const network = await newNetwork(t);
    const target = await startLimited(t, network, 'pod');
    const { status, stderr, isTaken } = await snapshot(t, network, [target.pid]);
    assert.match(stderr, /may need \d+ MB of memory, and its cgroup has \d+ MB left/);
    assert.deepEqual([status, isTaken], [1, false]);
    assert.equal((await snapshot(t, network, [target.pid, '--force-snapshot'])).isTaken, true);
    await network.assertNoTrace(target);
  });

  test('is refused through a port alone', async (t) => {
    const network = await newNetwork(t);
    await startLimited(t, network, 'own', ['--inspect']);
    assert.match((await snapshot(t, network, ['--port', 9229])).stderr, /its host or cgroup has \d+ MB left/);
  });

  test("is refused by the host's memory", async (t) => {
    const network = await newNetwork(t);
    const target = await network.start();
    const meminfo = fileWith(t, 'MemTotal: 1048576 kB\nMemAvailable: 51200 kB\n');
    const wrapper = ['unshare', '--mount', ...after(`mount --bind ${meminfo} /proc/meminfo`)];
    assert.match((await snapshot(t, network, [target.pid], { wrapper })).stderr, /the host has 50 MB left/);
  });
});
