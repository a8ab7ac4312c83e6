// The example commands of node-loop-detective 2.2.1, with only the program's name changed.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');

const { scratchDir } = require('../support/deployed');
const { ask, newNetwork } = require('../support/inspected');

const namesCulprit = ({ stdout }) => assert.match(stdout, /crunch/);
const readJson = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));

/** PID stands for the target's. Each check is given the output, and a way to name a file. */
const examples = {
  PID: namesCulprit,
  '--port 9229': namesCulprit,
  '-p PID -d 30 -t 100': namesCulprit,
  '-p PID --io-threshold 1000': namesCulprit,
  '--host 127.0.0.1 --port 9229': namesCulprit,
  '-p PID --watch': namesCulprit,
  '--port 9229 --target 1': namesCulprit,
  '-p PID --json': ({ stdout }) => assert.ok(JSON.parse(stdout).lagEvents.length > 0),
  '-p PID --heap-stats': ({ stdout }) => assert.match(stdout, /RSS/),
  '--port 9229 --list-targets': ({ stdout }) => assert.match(stdout, /^\[0\] .*^\[2\] /ms),
  '-p PID --save-profile ./profile.cpuprofile': (_output, file) =>
    assert.ok(readJson(file('profile.cpuprofile')).samples.length > 0),
  '-p PID --html report.html': (_output, file) =>
    assert.match(fs.readFileSync(file('report.html'), 'utf8'), /crunch/),
  '-p PID --heap-snapshot ./heap.heapsnapshot'({ stderr }, file) {
    const { snapshot, nodes } = readJson(file('heap.heapsnapshot'));
    assert.equal(nodes.length, snapshot.node_count * snapshot.meta.node_fields.length);
    assert.equal(fs.statSync(file('heap.heapsnapshot')).mode & 0o077, 0);
    assert.match(stderr, /The process is paused/);
  },
};

/** Runs a command over one stall. Ctrl-C spares the test its ten seconds. */
async function runExample(network, target, command, cwd) {
  const loopscope = network.loopscope(command.replace('PID', target.pid).split(' '), { cwd });
  if (!command.includes('--list-targets')) {
    await loopscope.watching();
    await ask(target, command.includes('--target') ? 'worker' : 'stall 300');
    loopscope.process.kill('SIGINT');
  }
  const output = await loopscope.wait();
  assert.equal(output.status, 0, output.stderr);
  return output;
}

describe("node-loop-detective's examples", { concurrency: 2 }, () => {
  for (const [command, check] of Object.entries(examples)) {
    test(command, async (t) => {
      const network = await newNetwork(t);
      const dir = scratchDir(t);
      const target = await network.start({
        flags: command.includes('--port') ? ['--inspect'] : [],
        args: command.includes('target') ? ['threads'] : [],
      });
      const ports = network.ports();
      check(await runExample(network, target, command, dir), (name) => path.join(dir, name));
      await network.assertNoTrace(target, ports);
    });
  }

  test('-p PID --compare before.json', async (t) => {
    const network = await newNetwork(t);
    const dir = scratchDir(t);
    const target = await network.start();
    const before = await runExample(network, target, '-p PID --json', dir);
    fs.writeFileSync(path.join(dir, 'before.json'), before.stdout);
    namesCulprit(await runExample(network, target, '-p PID --compare before.json', dir));
  });

  test('--watch with -d prints a summary every -d seconds, and goes on', async (t) => {
    const network = await newNetwork(t);
    const target = await network.start();
    const loopscope = network.loopscope([target.pid, '--inspect', '-w', '-j', '-d', 0.2]);
    const next = async (type) => JSON.parse(await loopscope.waitForLine(RegExp(`^{"type": ?"${type}"`)));
    const [first, second] = [await next('summary'), await next('summary')];
    assert.ok(second.window.startMs > first.window.startMs);
    await ask(target, 'stall 300');
    assert.ok((await next('lag')).lag >= 50);
    assert.equal((await loopscope.interrupt()).status, 0);
    await network.assertNoTrace(target);
  });
});
