// The manifests and the guide's commands on a real API server, and the names of the pods that its
// controllers make. programs/cluster-cases.js plays every case on one node.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { whyNoKubernetes } = require('../support/control-plane');
const { scratchDir } = require('../support/deployed');
const { succeed } = require('../support/make');

const LEVELS = ['privileged', 'baseline', 'restricted'];
const LONG_NAME = 'a-name-so-long-that-little-of-the-hash-is-left-by-it';
const WORKLOADS = [LONG_NAME, 'bare', 'import', 'invoices', 'mailer', 'migrate-2', 'queue', 'shop'];

const podOf = (seen, workload) => ({
  namespace: 'restricted',
  name: seen.pods.find((name) => name.startsWith(workload)),
  container: 'app',
});

const cases = {
  'each kubectl debug command, of the guide and of doctor, passes its level and no stricter one'({ debugs }) {
    assert.equal(debugs.length, 6);
    for (const { level, command, admitted, refusal } of debugs) {
      assert.deepEqual(admitted, LEVELS.slice(0, LEVELS.indexOf(level) + 1), `${command}\n${refusal}`);
      if (level !== 'restricted') assert.match(refusal, /violates PodSecurity/);
    }
  },

  'there they get the engine that the guide promises, and name the pod'(seen) {
    const engines = seen.inside.map(({ engine }) => engine);
    assert.deepEqual(engines, ['ebpf', 'ptrace', 'ptrace', 'ebpf', 'ptrace'], JSON.stringify(seen.inside));
    for (const { service, pod } of seen.inside) assert.deepEqual([service, pod], ['shop', podOf(seen, 'shop')]);
  },

  'ps names each pod, and none for a process of the node'(seen) {
    const listed = seen.listed.filter(Boolean).sort((a, b) => a.name.localeCompare(b.name));
    assert.deepEqual(listed, WORKLOADS.map((workload) => podOf(seen, workload)));
    assert.equal(seen.listed.length, WORKLOADS.length + 1);
    assert.match(seen.table, / restricted\/queue-0\/app /);
  },

  "the DaemonSet's command records with eBPF, under the names of the workload and the node"(seen) {
    const { applied, agent, folder, report } = seen;
    assert.deepEqual([applied.status, agent.status], [0, 0], applied.stderr + agent.stderr);
    assert.match(folder, /^shop_node-1_/);
    assert.ok(agent.stderr.includes(`of pod ${podOf(seen, 'shop').name} to ${folder}`), agent.stderr);
    assert.match(seen.text.replace(/\s+/g, ' '), /in pod restricted\/shop-/);
    assert.deepEqual([report.engine, report.host, report.warnings], ['ebpf', 'node-1', []]);
    assert.deepEqual([report.targets[0].service, report.targets[0].pod], ['shop', podOf(seen, 'shop')]);
  },

  "the PodMonitor keeps loopscope's labels, and lends the agent's to nothing"(seen) {
    const common = { __name__: 'loopscope_processes', job: 'loopscope', host: 'node-1', instance: 'node-1' };
    const expected = WORKLOADS.map((service) => {
      const { name, ...rest } = podOf(seen, service);
      return { ...common, ...rest, service, pod: name };
    });
    assert.deepEqual(new Set(seen.series), new Set([...expected, { ...common, service: 'loopscope-dev' }]));
  },
};

test('on Kubernetes', { skip: whyNoKubernetes }, async (t) => {
  const dir = scratchDir(t);
  const node = ['unshare', '--net', '--pid', '--fork', '--mount-proc', '--kill-child'];
  await succeed([...node, process.execPath, require.resolve('./programs/cluster-cases'), dir]);
  const seen = JSON.parse(fs.readFileSync(`${dir}/seen`, 'utf8'));
  for (const [title, check] of Object.entries(cases)) await t.test(title, () => check(seen));
});
