// The unit's own command, with exactly its capabilities, on a read-only system. It follows a whole
// host, so it runs in a pid namespace that has one service: another user's, with private files.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const esbuild = require('esbuild');

const { Child, nodePath, processTree, startLoopscope, startTarget } = require('../support');
const { after, favoured, owned, scratchDir } = require('../support/deployed');
const { make, succeed } = require('../support/make');

const NOBODY = 65534;
const LIBC = '/lib/x86_64-linux-gnu/libc.so.6';

async function startService(t) {
  const dir = scratchDir(t);
  const script = `${dir}/service.js`;
  const entryPoints = [require.resolve('./programs/tokens')];
  esbuild.buildSync({ entryPoints, outfile: script, bundle: true, sourcemap: true, platform: 'node' });
  fs.copyFileSync(nodePath(), `${dir}/node`);
  fs.copyFileSync(LIBC, `${dir}/libc.so.6`);
  // The way to the map takes both the service's user and its group.
  fs.chownSync(dir, NOBODY, NOBODY);
  fs.chmodSync(dir, 0o700);
  fs.chownSync(`${script}.map`, 1, NOBODY);
  fs.chmodSync(`${script}.map`, 0o040);
  const wrapper = [
    ...[...favoured, 'unshare', '--pid', '--fork', '--mount-proc', '--kill-child'],
    ...['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'],
    ...['env', `LD_LIBRARY_PATH=${dir}`],
  ];
  const service = owned(t, await startTarget(script, { node: `${dir}/node`, wrapper, cwd: '/' }));
  fs.rmSync(`${dir}/libc.so.6`); // as an upgrade does
  return service;
}

/** What the agent finds out about one stall of the service. */
async function findingsWith(t, service, execStart, capabilities) {
  const state = scratchDir(t);
  const bounds = capabilities.map((name) => name.replace('CAP_', '+').toLowerCase());
  const readOnly = `mount --bind ${state} ${state}; mount -o remount,bind,ro /`;
  const agent = new Child([
    ...['nsenter', `--target=${service.pid}`, '--pid', '--mount', 'unshare', '--mount'],
    ...after(readOnly),
    ...['setpriv', '--no-new-privs', `--bounding-set=-all,${bounds}`],
    ...execStart.replace('${STATE_DIRECTORY}', state).split(' '),
  ]);
  await owned(t, agent).waitForLine(/^Watching /, { fd: 2 });
  await service.run();
  process.kill(processTree(agent.process.pid)[1], 'SIGTERM');
  assert.equal((await agent.wait()).status, 0, agent.stderr);

  const [shard] = (await succeed(['find', state, '-name', '*.shard', '-printf', '%h\n'])).split('\n');
  const report = shard ? await startLoopscope(['report', shard, '--json']).report() : { stalls: [] };
  const stall = report.stalls.find(({ culprit }) => culprit?.functionName === 'refillTokens');
  return {
    engine: report.engine,
    path: stall?.evidence.path,
    isMapped: /programs\/tokens\.js$/.test(stall?.culprit.url),
    namesKernel: Boolean(stall?.stack.some((frame) => frame.kind === 'kernel' && /read/.test(frame.functionName))),
  };
}

test('the systemd unit is sound, and has the capabilities that the agent needs and no other', async (t) => {
  const prefix = scratchDir(t);
  await make(['install', `PREFIX=${prefix}`]);
  const unit = `${prefix}/lib/systemd/system/loopscope-agent.service`;
  assert.equal(await succeed(['sh', '-c', `systemd-analyze verify --man=no ${unit} 2>&1`]), '');

  const setting = (key) => fs.readFileSync(unit, 'utf8').match(new RegExp(`^${key}=(.*)`, 'm'))[1];
  const capabilities = setting('CapabilityBoundingSet').split(' ');
  const service = await startService(t);
  const findings = (some) => findingsWith(t, service, setting('ExecStart'), some);

  const whole = { engine: 'ebpf', path: '/dev/urandom', isMapped: true, namesKernel: true };
  assert.deepEqual(await findings(capabilities), whole);
  for (const missing of capabilities) {
    // Only older kernels need it.
    if (missing === 'CAP_SYSLOG') continue;
    const fewer = await findings(capabilities.filter((name) => name !== missing));
    t.diagnostic(`without ${missing}: ${JSON.stringify(fewer)}`);
    assert.notDeepEqual(fewer, whole, `${missing} is not needed`);
  }
});
