// cluster-cases.js DIR: is the init of a Kubernetes node, in pid, mount and network namespaces of its
// own, and plays the kubelet's part. Leaves what it saw in DIR/seen, as JSON.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const { loopscopePath, nodePath, root, Child } = require('../../support');
const { startControlPlane } = require('../../support/control-plane');
const { after } = require('../../support/deployed');
const { Prometheus, scrapeWith, until } = require('../../support/metrics');

const dir = process.argv[2];
const NODE = 'node-1';
const USER = 1000;
const LEVELS = ['privileged', 'baseline', 'restricted'];
const LONG_NAME = 'a-name-so-long-that-little-of-the-hash-is-left-by-it';
// Those of a runtime's that loopscope has a use for.
const DEFAULT_CAPABILITIES = ['+dac_override', '+kill', '+setuid', '+setgid'];
// A name that pm2 has made up must give way to the workload's.
const UNNAMED_PM2_APP = { name: 'index', pm_exec_path: '/srv/index.js' };
const IDLE = 'console.log(); setInterval(() => {}, 60_000)';
const guide = fs.readFileSync(path.join(root, 'docs/guide/kubernetes.md'), 'utf8');

const spec = {
  securityContext: { runAsUser: USER, runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
  tolerations: [{ operator: 'Exists' }],
  containers: [
    { name: 'app', image: 'app', securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } } },
  ],
};

function objects() {
  const make = (apiVersion, kind, metadata, rest) => ({ apiVersion, kind, metadata, ...rest });
  const workload = (apiVersion, kind, name, rest) => make(apiVersion, kind, { name, namespace: 'restricted' }, { spec: rest });
  const app = (kind, name) =>
    workload('apps/v1', kind, name, { selector: { matchLabels: { name } }, template: { metadata: { labels: { name } }, spec } });
  const template = { spec: { ...spec, restartPolicy: 'Never' } };
  const taints = [{ key: 'dedicated', effect: 'NoSchedule' }];
  const items = [
    make('v1', 'Node', { name: NODE, labels: { 'kubernetes.io/os': 'linux' } }, { spec: { taints } }),
    ...LEVELS.flatMap((level) => [
      make('v1', 'Namespace', { name: level, labels: { 'pod-security.kubernetes.io/enforce': level } }),
      make('v1', 'Pod', { name: 'bare', namespace: level }, { spec }),
    ]),
    app('Deployment', 'shop'),
    app('Deployment', LONG_NAME),
    app('StatefulSet', 'queue'),
    app('DaemonSet', 'mailer'),
    workload('batch/v1', 'Job', 'migrate-2', { template }),
    workload('batch/v1', 'Job', 'import', { template, completionMode: 'Indexed', completions: 1 }),
    workload('batch/v1', 'CronJob', 'invoices', { schedule: '0 0 1 1 *', jobTemplate: { spec: { template } } }),
  ];
  return { apiVersion: 'v1', kind: 'List', items };
}

async function deploy({ kubectl, shell }) {
  const created = await shell('kubectl create -f -', objects());
  assert.equal(created.status, 0, created.stderr);
  // So that it has missed a start, and need not be waited for.
  const status = { lastScheduleTime: new Date(Date.now() - 400 * 86_400_000).toISOString() };
  await kubectl(`patch cronjob invoices -n restricted --subresource=status --type=merge -p '${JSON.stringify({ status })}'`);
  const applied = await shell(`cd ${root}; ${guide.match(/^sed .*agent\.yaml.*/m)[0]} --validate=strict --warnings-as-errors`);
  const count = objects().items.filter(({ kind }) => !['Node', 'Namespace'].includes(kind)).length + 1;
  const pods = await until(async () => {
    const { items } = await kubectl('get pods --all-namespaces');
    return (items.length === count || applied.status !== 0) && items;
  });
  return { applied, pods };
}

/** Tries a command at each level, until one refuses it. */
async function tryDebug({ shell }, command, name) {
  const words = { '-it': `--container=${name}`, POD: 'bare', APP: 'app', IMAGE: 'loopscope', PID: 1, NODE };
  const line = command.replace(/-it|POD|APP|IMAGE|PID|NODE/g, (word) => words[word]).replace(/ --namespace=\S+/, '');
  const seen = { command, name, admitted: [] };
  for (const level of LEVELS) {
    const { status, stderr } = await shell(line.replace('kubectl', `kubectl --namespace=${level}`));
    if (status !== 0) return { ...seen, refusal: stderr };
    seen.admitted.push(level);
  }
  return seen;
}

/** The mounts and files that a kubelet gives a container. Only the node has the folder of logs. */
async function startPod({ metadata: { name, namespace, uid }, spec: { hostname = name } }, rights = asUser(USER)) {
  const home = `${dir}/pods/${uid}`;
  fs.mkdirSync(`/var/log/pods/${namespace}_${name}_${uid}/app`, { recursive: true });
  fs.mkdirSync(`${home}/containers/app`, { recursive: true });
  fs.writeFileSync(`${home}/containers/app/9c1be4d0`, '');
  fs.writeFileSync(`${home}/etc-hosts`, '# Kubernetes-managed hosts file.\n');
  const files = `
    mount -t tmpfs logs /var/log
    mount -t tmpfs etc /etc
    echo ${hostname} >/etc/hostname
    echo search ${namespace}.svc.cluster.local svc.cluster.local cluster.local >/etc/resolv.conf
    touch /etc/hosts /etc/termination-log
    mount --bind ${home}/etc-hosts /etc/hosts
    mount --bind ${home}/containers/app/9c1be4d0 /etc/termination-log`;
  const pod = new Child(['unshare', '--pid', '--fork', '--mount-proc', ...after(files), ...rights, `${dir}/node`, '-e', IDLE], { cwd: '/', env: UNNAMED_PM2_APP });
  await pod.waitForLine(/^$/);
  return pod;
}

const asUser = (uid, gid = uid) => ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups'];

/** The rights that a runtime gives a container of a pod. */
function rightsOf(container, pod) {
  const { runAsUser = 0, runAsGroup = 0, privileged, capabilities } = { ...pod.spec.securityContext, ...container.securityContext };
  const added = (capabilities?.add ?? []).map((name) => `+${name.toLowerCase()}`);
  const kept = [...(capabilities?.drop?.includes('ALL') ? [] : DEFAULT_CAPABILITIES), ...added];
  const bounds = privileged ? [] : [`--bounding-set=${['-all', ...kept]}`];
  return [...asUser(runAsUser, runAsGroup), ...bounds];
}

/** Runs an ephemeral container's command in the pid namespace of a pod. */
async function runDebug(container, pod, running) {
  const inside = ['nsenter', `--pid=/proc/${running.process.pid}/ns/pid_for_children`, 'unshare', '--mount-proc'];
  const command = [`${dir}/loopscope`, ...container.command.slice(1), '--json', '-d', 0.01];
  const { stdout, stderr } = await new Child([...inside, ...after('mount -t tmpfs logs /var/log'), ...rightsOf(container, pod), ...command]).wait();
  const { engine, targets } = JSON.parse(stdout || '{}');
  return { engine, service: targets?.[0].service, pod: targets?.[0].pod, stderr };
}

async function startAgent(pod) {
  const [container] = pod.spec.containers;
  const mounts = `
    mount -t tmpfs logs /var/log
    mount -t tmpfs state /var/lib
    mkdir ${container.volumeMounts[0].mountPath}
    mount --bind ${dir}/recordings ${container.volumeMounts[0].mountPath}
    mount -o remount,bind,ro /`;
  const fields = { 'spec.nodeName': NODE };
  const env = Object.fromEntries(container.env.map(({ name, valueFrom }) => [name, fields[valueFrom.fieldRef.fieldPath]]));
  fs.mkdirSync(`${dir}/recordings`);
  const agent = new Child(['unshare', '--mount', '--cgroup', ...after(mounts), ...rightsOf(container, pod), ...container.command], {
    env: { ...env, PATH: `${dir}:${process.env.PATH}` },
  });
  await agent.waitForLine(/^Watching /, { fd: 2 });
  return agent;
}

/** Scrapes as the operator has Prometheus do for a PodMonitor. */
async function scrapeAsOperator(monitor, pod, url) {
  const [{ honorLabels, relabelings }] = monitor.spec.podMetricsEndpoints;
  const { name, namespace } = pod.metadata;
  const labels = { namespace, pod: name, container: pod.spec.containers[0].name, __meta_kubernetes_pod_node_name: NODE };
  const prometheus = new Prometheus(dir, [], {
    static_configs: [{ targets: [new URL(url).host], labels }],
    honor_labels: honorLabels,
    relabel_configs: relabelings.map(({ sourceLabels, targetLabel, ...rest }) => ({ source_labels: sourceLabels, target_label: targetLabel, ...rest })),
  });
  await prometheus.ready();
  await until(async () => (await prometheus.query('loopscope_processes')).length);
  await prometheus.query(guide.match(/(?<=```promql\n).*/)[0]);
  return (await prometheus.query('loopscope_processes')).map((series) => series.labels);
}

async function loopscopeJson(...args) {
  return JSON.parse((await new Child([loopscopePath, ...args, '--json']).wait()).stdout);
}

async function main() {
  execFileSync('sh', ['-ec', `
    ip link set lo up
    mount -t tmpfs logs /var/log
    touch ${dir}/node ${dir}/loopscope
    mount --bind ${nodePath(22)} ${dir}/node
    mount --bind ${loopscopePath} ${dir}/loopscope`]);
  const cluster = await startControlPlane(dir);
  const { applied, pods } = await deploy(cluster);
  const seen = { applied, debugs: [] };

  const recipes = [...guide.replaceAll('\\\n', '').matchAll(/^# (\w+): .*\n(kubectl debug .*)/gm)];
  const doctor = await new Child([...asUser(USER), `${dir}/loopscope`, 'doctor', process.pid, '--json']).wait();
  const fixes = JSON.parse(doctor.stdout).fixes.filter(({ name }) => ['bpf-rights', 'trace-rights'].includes(name));
  for (const [, level, command] of [...recipes, ...fixes.map(({ kubectl }) => ['', 'privileged', kubectl])]) {
    seen.debugs.push({ level, ...(await tryDebug(cluster, command, `try-${seen.debugs.length}`)) });
  }
  const debugged = await cluster.kubectl('get pod bare --namespace=privileged');

  const agentPod = pods.find(({ metadata }) => metadata.namespace === 'loopscope');
  const monitor = await cluster.kubectl(`patch --local -f ${root}/packaging/kubernetes/pod-monitor.yaml --type=merge -p {}`);
  const selector = Object.entries(monitor.spec.selector.matchLabels).map((pair) => pair.join('='));
  const selected = await cluster.kubectl(`get pods --namespace=${monitor.metadata.namespace} --selector=${selector}`);
  const port = selected.items[0].spec.containers[0].ports.find(({ name }) => name === monitor.spec.podMetricsEndpoints[0].port);

  const workloads = pods.filter(({ metadata }) => metadata.namespace === 'restricted');
  const running = await Promise.all(workloads.map((pod) => startPod(pod)));
  const shop = workloads.findIndex(({ metadata }) => metadata.name.startsWith('shop-'));
  seen.pods = workloads.map(({ metadata }) => metadata.name);
  // The command for the baseline level is for a pod that runs as root.
  const ofRoot = { spec: {} };
  const asRoot = await startPod(workloads[shop], rightsOf({}, ofRoot));
  seen.inside = [];
  for (const { name, level } of seen.debugs) {
    const container = debugged.spec.ephemeralContainers.find((one) => one.name === name);
    const [pod, app] = level === 'baseline' ? [ofRoot, asRoot] : [debugged, running[shop]];
    if (container) seen.inside.push(await runDebug(container, pod, app));
  }
  await asRoot.kill();
  seen.table = (await new Child([loopscopePath, 'ps']).wait()).stdout;
  seen.listed = (await loopscopeJson('ps')).processes.map(({ pod }) => pod);

  const agent = await startAgent(agentPod);
  const url = `http://127.0.0.1:${port.containerPort}/metrics`;
  await scrapeWith(url, workloads.length + 1, 'processes');
  seen.series = await scrapeAsOperator(monitor, agentPod, url);
  agent.process.kill('SIGTERM');
  seen.agent = await agent.wait();
  seen.folder = fs.readdirSync(`${dir}/recordings`).find((name) => name.startsWith('shop_'));
  seen.report = await loopscopeJson('report', `${dir}/recordings/${seen.folder}`);
  seen.text = (await new Child([loopscopePath, 'report', `${dir}/recordings/${seen.folder}`]).wait()).stdout;
  fs.writeFileSync(`${dir}/seen`, JSON.stringify(seen));
  process.exit();
}

main();
