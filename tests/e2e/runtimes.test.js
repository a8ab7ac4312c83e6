// The manual's recipes and the fixes of `doctor`, under real systemd, Podman with runc, and gVisor,
// in a machine of the test's own. Podman stands in for Docker, with its default seccomp profile.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { after, before, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { stripVTControlCharacters } = require('node:util');

const { nodePath, root } = require('../support');
const { Machine } = require('../support/machine');
const { make } = require('../support/make');
const { blocksOf, recipe } = require('../support/recipes');

const INSTALL = 'guide/install.md';
const BESIDE = 'docker run --rm --pid=container:APP';
// Not `rm`, which races with Podman's own cleaning up.
const RETIRE_APP = 'if docker container exists APP; then docker kill APP; docker wait APP; docker rename APP old-$$; fi';
const PROGRAM = '/srv/restless.js';

const SETUP = `
mkdir -p /work /var/lib/app/{srv,bin}
ln -s ${root}/build /work/build
cp ${nodePath()} /var/lib/app/bin/node
cp -L --parents $(ldd ${nodePath()} | grep -o '/\\S*') /var/lib/app
cp ${require.resolve('./programs/restless')} /var/lib/app/srv
mkdir -m 1777 /var/lib/app/tmp

printf '#!/bin/sh\\nexec podman --log-level=error "$@"' >/usr/local/bin/docker
printf '#!/bin/sh\\nexec "$@"' >/usr/local/bin/sudo
printf '#!/bin/sh\\nexec /usr/bin/runsc --ignore-cgroups --network=none "$@"' >/usr/local/bin/runsc
chmod +x /usr/local/bin/*
# It has no network and no cgroup controllers, and may not raise its limits.
cat >/etc/containers/containers.conf <<END
[containers]
netns = "none"
pids_limit = 0
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
[engine.runtimes]
runsc = ["/usr/local/bin/runsc"]
END`;

const machine = new Machine();
const tested = new Set();

/** A recipe, which is then known to be tested. */
function take(...place) {
  const text = recipe(...place);
  tested.add(text);
  return text;
}

/** Gives both outputs as one text, with no colours, and with wrapped lines joined. */
async function run(lines, expectedStatus = 0) {
  const child = machine.start(`cd /work; exec 2>&1; ${lines}`);
  const { status, stdout } = await child.wait();
  assert.equal(status, expectedStatus, `${lines}\n${stdout}`);
  return stripVTControlCharacters(stdout).replace(/\s+/g, ' ');
}

const until = (condition) => run(`until ${condition}; do sleep 0.1; done`);

async function startApp(command) {
  const filled = command.replace('APP_IMAGE', '--rootfs /var/lib/app:O').replace('SCRIPT', PROGRAM);
  await run(`${RETIRE_APP}; ${filled}`);
  await until('docker logs APP 2>&1 | grep ready');
  // As `favoured` does: the runtime has given it a session of its own.
  await run(`echo -15 >/proc/$(docker inspect -f '{{.State.Pid}}' APP)/autogroup || :`);
}

/** The last command of the lines runs loopscope, which has to find the program's fault. */
async function assertDiagnoses(lines, engine) {
  const output = await run(`${lines.replace(/ +#.*$/, '')} -d 1.5`);
  assert.match(output, new RegExp(`with ${engine} .* At importOrders ${PROGRAM}:9\\b`), lines);
  return output;
}

async function doctor(start, pid = 1) {
  const report = JSON.parse(await machine.succeed(`${start} doctor ${pid} --json`));
  const [ebpf, ptrace, cdp] = report.engines;
  const fixes = Object.fromEntries(report.fixes.map((fix) => [fix.name, fix]));
  return { auto: report.auto, ebpf, ptrace, cdp, fixes };
}

const follow = (fix, pid = 1) => fix.docker.replace('IMAGE', 'loopscope').replace('PID', pid);

before(async () => {
  await make(['image']);
  await machine.boot([path.dirname(nodePath())]);
  await machine.succeed(SETUP);
  await make(['install', 'PREFIX=/usr', `DESTDIR=${machine.path('/work/installed')}`]);
  await run('cp -r installed/usr /');
  await run(take(INSTALL, 'Docker'));
  await startApp('docker run -d --name APP --user 1000:1000 APP_IMAGE node SCRIPT');
});
after(() => machine.stop());

test('beside the container, eBPF works under the default seccomp profile', async () => {
  const output = await assertDiagnoses(take(INSTALL, 'Beside the container'), 'ebpf');
  assert.doesNotMatch(output, /cannot|permission/);
  assert.match(fs.readFileSync(machine.path('/work/report.html'), 'utf8'), /importOrders/);
});

test('on the host, the pid comes from the runtime', async () => {
  await assertDiagnoses(take('guide/deployments.md', 'Containers'), 'ebpf');
});

test('with fewer rights, ptrace works, and the fix for eBPF leaves seccomp on', async () => {
  const output = await assertDiagnoses(take(INSTALL, 'With fewer rights'), 'ptrace');
  assert.match(output, /add CAP_SYS_ADMIN, which this root lacks/);
  const { fixes } = await doctor(`${BESIDE} --cap-add SYS_PTRACE loopscope`);
  assert.deepEqual(Object.keys(fixes), ['bpf-rights', 'network']);
  assert.equal(fixes['bpf-rights'].shell, 'sudo loopscope PID  # on the host');
  await assertDiagnoses(follow(fixes['bpf-rights']), 'ebpf');
  await assertDiagnoses(follow(fixes.network), 'cdp');

  const sample = blocksOf('guide/troubleshooting.md').find(({ text }) => text.includes('docker run'));
  assert.ok(sample.text.includes(fixes['bpf-rights'].docker));
  tested.add(sample.text);
});

test('inside the container, seccomp is named as the cause, and root is not told to be root', async () => {
  const output = await assertDiagnoses(take(INSTALL, 'Inside the container'), 'ptrace');
  const privileged = 'docker exec --privileged --user 0 APP /tmp/loopscope';
  for (const text of [output, await run(`${privileged} 1 --requests`, 1)]) {
    assert.match(text, /leave the seccomp filter that forbids bpf/);
    assert.doesNotMatch(text, /sudo/);
  }
  const { ebpf, fixes } = await doctor(privileged);
  assert.equal(ebpf.fix, 'seccomp');
  assert.equal((await doctor(follow(fixes.seccomp, '').replace(' -it', ''))).auto, 'ebpf');
});

test('another user, another group and another pid namespace are told apart', async () => {
  assert.match(await run(`${BESIDE} loopscope 1`, 1), /add CAP_SYS_PTRACE, which this root lacks/);
  assert.match((await doctor(`${BESIDE} loopscope`)).ptrace.remark, /another user's/);
  assert.match((await doctor(`${BESIDE} --user 1000:0 loopscope`)).ptrace.remark, /another group/);
  const hasYama = Number(await run('cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0'));
  assert.equal((await doctor(`${BESIDE} --user 1000:1000 loopscope`)).ptrace.fix, hasYama ? 'yama' : null);
  assert.equal((await doctor('docker run --rm --cap-add SYS_PTRACE loopscope')).ptrace.fix, 'pid-namespace');
});

test("a sidecar with Fargate's one capability records the service", async () => {
  const [sidecar] = JSON.parse(take(INSTALL, 'Fargate', 'json')).containerDefinitions;
  const onFargate = `${BESIDE} -e AWS_EXECUTION_ENV=AWS_ECS_FARGATE`;
  const granted = `${onFargate} --cap-add ${sidecar.linuxParameters.capabilities.add}`;
  assert.deepEqual(Object.keys((await doctor(`${onFargate} --network=container:APP loopscope`)).fixes), ['fargate']);
  const { auto, ebpf } = await doctor(`${granted} loopscope`);
  assert.deepEqual([auto, ebpf.fix], ['ptrace', 'fargate']);

  await run(`mkdir kept; ${granted} -v /work/kept:${sidecar.command.at(-1)} loopscope ${sidecar.command.join(' ')} -d 2`);
  assert.match(await run('loopscope report kept'), /with ptrace .* At importOrders/);
});

test('the unit records a service under systemd, across restarts and with other options', { timeout: 120_000 }, async () => {
  const [enable, edit] = take(INSTALL, 'The systemd unit').split('\n');
  const countOf = ({ blockingPatterns }) =>
    blockingPatterns.find(({ culprit }) => culprit?.functionName === 'importOrders')?.processCount;
  const json = async () => JSON.parse(await machine.succeed('loopscope report /var/lib/loopscope --json'));
  await run(`${RETIRE_APP}
    printf '[Service]\\nExecStart=/var/lib/app/bin/node /var/lib/app${PROGRAM}\\nDynamicUser=yes' >/etc/systemd/system/shop.service
    systemctl start shop
    ${enable}`);
  await until("loopscope report /var/lib/loopscope | grep 'At *importOrders'");
  await run('systemctl stop loopscope-agent; systemctl show loopscope-agent | grep -x Result=success');
  assert.equal(await run('stat -c %a /var/lib/loopscope'), '700 ');
  assert.equal((await json()).quality.recordingGap, null, 'the agent had time to end its recording');

  fs.writeFileSync(machine.path('/work/override'), take(INSTALL, 'The systemd unit', 'ini'));
  await run(`SYSTEMD_EDITOR='cp /work/override' script -qec '${edit.replace(/ +#.*/, '')}' /dev/null
    systemctl restart loopscope-agent`);
  await until("busybox wget -qO- http://127.0.0.1:9464/metrics | grep '^loopscope_stall_seconds_count.*json-heavy.* [1-9]'");
  await run('systemctl restart shop');
  while (countOf(await json()) < 2) await sleep(100);
  await run('systemctl stop shop loopscope-agent');

  const { engine, targets, service, quality } = await json();
  assert.deepEqual([engine, targets.length, service.recordings.length], ['ebpf', 2, 3]);
  assert.ok(quality.blindReasons.includes('engine-gap'), 'the time without an agent');
  assert.doesNotMatch(await run('journalctl -u loopscope-agent'), /Failed|cannot|permission/);
});

test('in a user namespace, BPF is refused for that reason, and ptrace works', async () => {
  await startApp('docker run -d --name APP --uidmap 0:100000:65536 APP_IMAGE node SCRIPT');
  const beside = `${BESIDE} --userns=container:APP --cap-add SYS_ADMIN --cap-add SYS_PTRACE loopscope`;
  assert.match(await assertDiagnoses(`${beside} 1`, 'ptrace'), /capabilities hold only within this user namespace/);
  const { ebpf, fixes } = await doctor(beside);
  assert.equal(ebpf.fix, 'user-namespace');
  await assertDiagnoses(follow(fixes['user-namespace'], "$(docker inspect -f '{{.State.Pid}}' APP)"), 'ebpf');
});

test('in gVisor only the inspector works, and doctor says so', async () => {
  const [start, watch] = take(INSTALL, 'gVisor').split('\n');
  await startApp(start);
  await assertDiagnoses(watch, 'cdp');
  const { auto, cdp, fixes } = await doctor('docker exec APP /tmp/loopscope');
  assert.deepEqual([auto, cdp.works, Object.keys(fixes)], [null, true, ['gvisor']]);
  assert.equal(fixes.gvisor.docker, watch);
  assert.match(await run('docker exec APP /tmp/loopscope ps', 1), /missing in gVisor/);
});

test('these pages have no other recipe for Docker or systemd', () => {
  const others = [INSTALL, 'guide/deployments.md', 'guide/troubleshooting.md']
    .flatMap((page) => blocksOf(page).map(({ text }) => text))
    .filter((text) => /\b(docker|podman|systemctl) /.test(text) && !tested.has(text));
  assert.deepEqual(others, []);
});
