// Real deaths for lack of memory, and deaths that only look like them, under both engines.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');

const { Cgroup, observe, startLoopscope, startTarget } = require('../support');
const { after, owned } = require('../support/deployed');

const growing = require.resolve('./programs/growing');
const MB = 2 ** 20;
const EXIT_TARGET_GONE = 2;
const SMALL_HEAP = ['--max-old-space-size=64', '--max-semi-space-size=1', '--expose-gc'];

function limitedTo(t, bytes) {
  const group = new Cgroup('memory');
  t.after(() => group.remove());
  group.setMemoryLimit(bytes);
  return group;
}

async function reportOfDeath(t, engine, scenario, { group, ...options }) {
  const wrapper = after('ulimit -c 0');
  const target = owned(t, await startTarget(growing, { args: [scenario], wrapper, ...options }));
  group?.add(target.pid);
  const loopscope = owned(t, startLoopscope([target.pid, '--engine', engine, '--json', '-d', 50]));
  await loopscope.watching();
  target.go();
  const report = await loopscope.report(EXIT_TARGET_GONE);
  assert.equal(report.state, 'crashed');
  return report;
}

const VERSIONS = { ebpf: [18, 26, 24, 22], ptrace: [24, 20, 22, 26] };

for (const [engine, versions] of Object.entries(VERSIONS)) {
  describe(engine, { concurrency: 2 }, () => {
    test('the heap limit comes first, with the growth that led there', async (t) => {
      const report = await reportOfDeath(t, engine, 'quickly', { version: versions[0], flags: SMALL_HEAP });
      const [{ type, evidence }] = report.blockingPatterns;
      assert.deepEqual([type, evidence.limit, evidence.limitBytes], ['out-of-memory', 'heap', 64 * MB]);
      assert.ok(evidence.toBytes - evidence.fromBytes > 30 * MB, JSON.stringify(evidence));
    });

    test("the kernel's OOM killer is named, with the cgroup's limit and what grew", async (t) => {
      const report = await reportOfDeath(t, engine, 'buffers', { version: versions[1], group: limitedTo(t, 64 * MB) });
      const [{ type, evidence }] = report.blockingPatterns;
      assert.deepEqual(
        [type, evidence.limit, evidence.limitBytes, evidence.area],
        ['out-of-memory', 'cgroup', 64 * MB, 'buffers'],
      );
    });

    test('a worker that reaches its limit is found, though its process lives on', async (t) => {
      const target = owned(t, await startTarget(growing, { args: ['worker'], version: versions[2] }));
      const during = () => (target.go(), target.message('stopped'));
      const { report, measured } = await observe(target, { args: ['--engine', engine], during });
      const [{ type, role, suggestion }] = report.blockingPatterns;
      assert.deepEqual([measured.code, type, role], ['ERR_WORKER_OUT_OF_MEMORY', 'out-of-memory', 'worker']);
      assert.match(suggestion, /resourceLimits/);
      assert.notEqual(report.state, 'crashed');
    });

    for (const scenario of ['abort', 'kill']) {
      test(`a plain ${scenario} of a process whose memory is nearly full is no lack of it`, async (t) => {
        const options = { version: versions[3], flags: SMALL_HEAP, group: limitedTo(t, 128 * MB) };
        const { blockingPatterns, loops } = await reportOfDeath(t, engine, scenario, options);
        assert.ok(loops[0].heap.usedBytes > 0.8 * loops[0].heap.limitBytes, JSON.stringify(loops[0].heap));
        assert.deepEqual(blockingPatterns.filter(({ type }) => type === 'out-of-memory'), []);
      });
    }
  });
}
