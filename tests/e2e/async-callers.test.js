// The async callers of a stall and of a dump, against the program's own Error().stack.
// tests/unit/async_callers_test.c has every shape on every build and in every tier.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');

const { Child, cacheDir, markedLines, nodePath, observe, root, runLoopscope, stallDuring, withTarget } = require('../support');
const { shapes } = require('../unit/programs/await-shapes');

const PROGRAM = path.join(__dirname, 'programs', 'awaiting.js');
const STARTERS = path.join(root, 'tests', 'unit', 'programs', 'starters.js');
const SHAPES_IN_A_RUN = 5;

const build = (name) => path.join(cacheDir, 'node', name, 'bin', 'node');
const runs = [
  { engine: 'ebpf', name: '18.0.0' },
  { engine: 'ebpf', name: '20.20.2', inWorker: true },
  { engine: 'ebpf', name: 'conda' },
  { engine: 'ebpf', name: '26.15.1' },
  { engine: 'ptrace', name: 'debian' },
  { engine: 'ptrace', name: '22.24.0' },
  { engine: 'ptrace', name: '24.0.0' },
  { engine: 'ptrace', name: '26.0.0', inWorker: true },
];

const placeOf = (frame) => (frame.url ? `${frame.lineNumber}:${frame.columnNumber}` : frame.functionName);

describe('a stall of 70 ms has the async callers of Error().stack', { concurrency: 2 }, () => {
  runs.forEach(({ engine, name, inWorker }, index) => {
    const all = Object.keys(shapes);
    const first = (all.length - ((index + 1) * SHAPES_IN_A_RUN) % all.length) % all.length;
    const chosen = all.slice(first, first + SHAPES_IN_A_RUN);
    const options = { node: build(name), args: [...(inWorker ? ['worker'] : []), ...chosen] };
    const skip = !fs.existsSync(options.node) && `the build "${name}" is not installed`;

    test(`${engine}, Node ${name}${inWorker ? ', in a worker' : ''}: ${chosen}`, { skip }, () =>
      withTarget(PROGRAM, options, async (target) => {
        const { report, measured } = await observe(target, { args: ['--engine', engine] });
        assert.equal(measured.stalls.length, SHAPES_IN_A_RUN);
        for (const span of measured.stalls) {
          const { asyncStack, cause, culprit, durationMs, samples } = stallDuring(report, span);
          const callers = asyncStack.map(placeOf);
          const seen = JSON.stringify({ span, callers, cause, culprit, durationMs, samples });
          assert.deepEqual(callers, span.callers, seen);
        }
      }),
    );
  });
});

test('a dump tells the code that began the work from an await', async (t) => {
  const child = new Child([nodePath(), STARTERS]);
  t.after(() => child.kill());
  await child.waitForLine(/^awaitsDriver/);
  const [line] = markedLines(STARTERS, 'awaitsDriver');

  const { threads } = JSON.parse((await runLoopscope(['dump', child.process.pid, '--json'])).stdout);
  const { functionName, lineNumber, beganWork } = threads[0].asyncStack.at(-1);
  assert.deepEqual([functionName, lineNumber, beganWork], ['awaitsDriver', line, true]);
  const { stdout } = await runLoopscope(['dump', child.process.pid]);
  assert.match(stdout, new RegExp(`-- on behalf of --\\n[^]*awaitsDriver\\s+\\S*starters\\.js:${line}:`));
  assert.doesNotMatch(stdout, /awaited by/);
});
