// A container recipe with a flag left out: what cannot be seen is never called "not Node.js".
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { Child, loopscopePath, nodePath, runLoopscope, startLoopscope } = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { withPtraceOnly } = require('../support/rights');

const IDLE = ['-e', 'console.log(process.pid); setInterval(() => {}, 1000)'];
const NOBODY = 65534;
const AS_NOBODY = ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'];
const WITH_ADMIN_ONLY = ['setpriv', '--bounding-set=-all,+sys_admin'];
const ALONE = ['unshare', '--pid', '--fork', '--kill-child', '--mount-proc'];

async function assertSays(args, wrapper, pattern) {
  const { status, stderr } = await runLoopscope(args, { wrapper });
  assert.equal(status, 1, stderr);
  assert.match(stderr, pattern);
  assert.doesNotMatch(stderr, /is (not )?Node\.js/);
}

async function assertDoctorSays(pid, wrapper, pattern) {
  const { engines } = await startLoopscope(['doctor', pid, '--json'], { wrapper }).report();
  assert.match(engines.find(({ name }) => name === 'ptrace').remark, pattern);
  assert.doesNotMatch(JSON.stringify(engines), /not Node\.js/);
}

test("another user's Node, which only that user may read", async (t) => {
  const dir = scratchDir(t);
  const node = `${dir}/node`;
  fs.copyFileSync(nodePath(), node);
  fs.chmodSync(dir, 0o755);
  fs.chmodSync(node, 0o700);
  fs.chownSync(node, NOBODY, NOBODY);
  // The shell has no capability that loopscope lacks, so that only its child is hidden.
  const shell = ['sh', '-c', `"$@" & exec ${WITH_ADMIN_ONLY.join(' ')} sh -c 'echo ready; read _'`, 'sh'];
  const parent = owned(t, new Child([...shell, ...AS_NOBODY, './node', ...IDLE], { cwd: dir }));
  // A line from each, in either order.
  await parent.waitForLine(/./);
  await parent.waitForLine(/./);
  const [pid] = parent.stdout.match(/\d+/);

  await t.test('with CAP_SYS_ADMIN, which shows its mappings, CAP_SYS_PTRACE is asked for', async () => {
    for (const args of [[pid], [pid, '--children'], ['dump', pid], [parent.process.pid, '--children']]) {
      await assertSays(args, WITH_ADMIN_ONLY, /no permission to look into process \d+; add CAP_SYS_PTRACE/);
    }
    await assertDoctorSays(pid, WITH_ADMIN_ONLY, /takes CAP_SYS_PTRACE/);
  });

  await t.test('with CAP_SYS_PTRACE, the right to read its file is', async () => {
    await assertSays([pid], withPtraceOnly, /no permission to read the program .*CAP_DAC_READ_SEARCH/);
    await assertDoctorSays(pid, withPtraceOnly, /takes CAP_DAC_READ_SEARCH/);
  });
});

test('pid 1 of a container that shares no processes is said to be loopscope', async () => {
  for (const args of [[1], [1, '--children'], ['dump', 1], ['heap', 1]]) {
    await assertSays(args, ALONE, /process 1 is loopscope itself; .*--pid=container:APP/);
  }
});

test("from a container with the host's pids, ps puts the host's Node in no container", async (t) => {
  const host = `mkfifo ready; "$NODE" -e "$IDLE" >ready & read -r _ <ready
    mkdir image
    unshare --mount sh -ec '
      for dir in proc usr lib lib64; do [ ! -e /$dir ] || { mkdir -p image/$dir; mount --rbind /$dir image/$dir; }; done
      touch image/loopscope; mount --bind "$0" image/loopscope
      exec chroot image /loopscope ps --json' "$LOOPSCOPE"
    exit`;
  const env = { NODE: nodePath(), IDLE: IDLE[1], LOOPSCOPE: loopscopePath };
  const child = new Child([...ALONE, 'sh', '-ec', host], { cwd: scratchDir(t), env });
  const { status, stdout, stderr } = await child.wait();
  assert.equal(status, 0, stderr);
  assert.deepEqual(JSON.parse(stdout).processes.map(({ container }) => container), [null]);
});
