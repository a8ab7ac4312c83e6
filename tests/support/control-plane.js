// A Kubernetes API server and its controllers, with no kubelet. They use fixed ports of loopback,
// so the caller needs a network namespace of its own.
'use strict';

const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');

const { Child } = require('./child');
const { until } = require('./metrics');
const { cacheDir } = require('./nodes');

const binDir = path.join(cacheDir, 'kubernetes', 'conda', 'bin');
const CONTROLLERS = 'deployment,replicaset,statefulset,daemonset,job,cronjob';

const whyNoKubernetes = !fs.existsSync(binDir) && 'Kubernetes is fetched only with micromamba';

function start(name, flags) {
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  // Their collectors would take a third of the CPU time.
  return new Child([path.join(binDir, name), ...args], { env: { GOGC: 800 } });
}

function writeSettings(dir) {
  const token = crypto.randomUUID();
  const { privateKey } = crypto.generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const cluster = { server: 'https://127.0.0.1:6443', 'certificate-authority': `${dir}/apiserver.crt` };
  const config = {
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
  fs.writeFileSync(`${dir}/key`, privateKey.export({ type: 'sec1', format: 'pem' }));
  fs.writeFileSync(`${dir}/tokens`, `${token},test,test,system:masters\n`);
  fs.writeFileSync(`${dir}/config`, JSON.stringify(config));
}

/**
 * Keeps its files in `dir`, and runs until this process exits. Gives:
 *   shell(line, input)  runs it in bash, with kubectl on PATH; gives { status, stdout, stderr }
 *   kubectl(args)       must succeed; gives its output, as JSON
 */
async function startControlPlane(dir) {
  const env = { PATH: `${binDir}:${process.env.PATH}`, KUBECONFIG: `${dir}/config`, HOME: dir };

  function shell(line, input) {
    const child = new Child(['bash', '-c', line], { env });
    child.process.stdin.end(input && JSON.stringify(input));
    return child.wait();
  }

  async function kubectl(args) {
    const { status, stdout, stderr } = await shell(`kubectl ${args} --output=json`);
    assert.equal(status, 0, stderr);
    return JSON.parse(stdout);
  }

  writeSettings(dir);
  const etcd = start('etcd', { 'data-dir': `${dir}/etcd`, 'unsafe-no-fsync': true });
  await etcd.waitForLine(/ready to serve client requests/, { fd: 2 });
  const server = start('kube-apiserver', {
    'etcd-servers': 'http://127.0.0.1:2379',
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'cert-dir': dir,
    'token-auth-file': `${dir}/tokens`,
    'service-account-issuer': 'test',
    'service-account-key-file': `${dir}/key`,
    'service-account-signing-key-file': `${dir}/key`,
    'disable-admission-plugins': 'ServiceAccount',
    'allow-privileged': true,
    'enable-priority-and-fairness': false,
  });
  await server.waitForLine(/Serving securely/, { fd: 2 });
  await until(async () => (await shell('kubectl get --raw /readyz')).status === 0);
  start('kube-controller-manager', {
    kubeconfig: `${dir}/config`,
    controllers: CONTROLLERS,
    'leader-elect': false,
    'secure-port': 0,
  });
  return { kubectl, shell };
}

module.exports = { startControlPlane, whyNoKubernetes };
