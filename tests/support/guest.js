// Runs things on another kernel: Debian's, under QEMU, with no disk and no network.
// Emulation is far slower than the host, so programs should stall for seconds.
'use strict';

const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { Child } = require('./child');
const { loopscopePath, root } = require('./loopscope');
const { nodePath } = require('./nodes');

const FETCH = path.join(root, 'scripts', 'fetch');
const FETCH_STATUS_GONE = 3;
const GUEST_LIMIT_MS = 240_000;
const LOG_TAIL_CHARS = 3000;
// QEMU keeps translated code by its address, so each process starts faster under norandmaps.
const KERNEL_ARGS =
  'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check norandmaps';

// Results leave as an archive on the second serial port, apart from the kernel's messages.
const INIT = `#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/bin
mkdir -p /dev /proc /sys /tmp /out
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
uname -r >/out/release
sh -e /script
echo $? >/out/status
stty -F /dev/ttyS1 raw
tar -c -C /out . >/dev/ttyS1
reboot -f
`;

const quote = (word) => `'${String(word).replaceAll("'", "'\\''")}'`;
const capture = (command, ...args) => execFileSync(command, args, { encoding: 'utf8' }).trim();
const which = (name) => capture('sh', '-c', `command -v ${name}`);

/** The loader and libraries of a binary; none for a static one. */
function librariesOf(binary) {
  return spawnSync('ldd', [binary], { encoding: 'utf8' }).stdout.match(/\/\S+(?= \(0x)/g) ?? [];
}

/** Writes an initramfs. Files are staged as links, which the archive replaces by their content. */
function packInitramfs(archive, stage, { script, files, programs }) {
  const busybox = which('busybox');
  const sources = { ...files, '/bin/busybox': busybox };
  for (const [name, binary] of Object.entries(programs)) sources[`/usr/local/bin/${name}`] = binary;
  for (const library of [busybox, ...Object.values(programs)].flatMap(librariesOf)) {
    sources[library] = library;
  }
  for (const [guestPath, hostPath] of Object.entries(sources)) {
    const link = path.join(stage, guestPath);
    fs.mkdirSync(path.dirname(link), { recursive: true });
    fs.symlinkSync(fs.realpathSync(hostPath), link);
  }
  fs.writeFileSync(path.join(stage, 'init'), INIT, { mode: 0o755 });
  fs.writeFileSync(path.join(stage, 'script'), script);
  const pack = `find -L . -name node_modules -prune -o -name '.next-*' -prune -o -print | cpio --create --quiet --dereference --format=newc --file="$0"`;
  execFileSync('sh', ['-c', pack, archive], { cwd: stage });
}

function startQemu({ kernel, initramfs, resultsArchive }) {
  const options = {
    accel: 'tcg',
    nic: 'none',
    display: 'none',
    monitor: 'none',
    m: '1G',
    // With more, QEMU may run stale code while the kernel patches itself, and the guest panics.
    smp: 1,
    kernel,
    initrd: initramfs,
    append: KERNEL_ARGS,
  };
  const args = Object.entries(options).flatMap(([name, value]) => [`-${name}`, value]);
  const ports = ['-serial', 'stdio', '-serial', `file:${resultsArchive}`];
  return new Child(['qemu-system-x86_64', '-no-reboot', ...args, ...ports]);
}

function unpackResults(archive, dir) {
  fs.mkdirSync(dir);
  // A guest that crashed leaves no archive, which the caller sees from the missing status.
  spawnSync('tar', ['-x', '-f', archive, '-C', dir]);
  const read = (name) => [name, fs.readFileSync(path.join(dir, name), 'utf8')];
  return Object.fromEntries(fs.readdirSync(dir).map(read));
}

/** Why the mirror no longer has this kernel, if so. Any other failure is left to runInGuest(). */
function whyNoKernel(series) {
  const { status, stderr } = spawnSync(FETCH, ['kernel', series], { encoding: 'utf8' });
  return status === FETCH_STATUS_GONE ? stderr.trim().split('\n').at(-1) : undefined;
}

/**
 * Boots a kernel, runs a script in it under busybox's `sh -e`, and fails unless that succeeds.
 * Gives the text of each file that it left in /out, by name; `release` is the kernel's.
 *
 *   series    such as '6.1', or a version that scripts/fetch knows
 *   files     { path in the guest: file or folder here }
 *   programs  { name on the guest's PATH: binary here }; their libraries come too
 */
async function runInGuest(script, { series, files = {}, programs = {} }) {
  const kernel = capture(FETCH, 'kernel', series);
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-guest-'));
  const initramfs = path.join(scratch, 'initramfs');
  const resultsArchive = path.join(scratch, 'results.tar');
  try {
    packInitramfs(initramfs, path.join(scratch, 'stage'), { script, files, programs });
    const qemu = startQemu({ kernel, initramfs, resultsArchive });
    const ending = await qemu.wait({ timeoutMs: GUEST_LIMIT_MS }).catch((error) => error);
    const results = unpackResults(resultsArchive, path.join(scratch, 'results'));
    if (results.status !== '0\n') {
      const why = ending.message ?? `status ${results.status?.trim() ?? 'unknown'} ${qemu.stderr}`;
      throw new Error(`the guest's script failed: ${why}\n${qemu.stdout.slice(-LOG_TAIL_CHARS)}`);
    }
    return results;
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

/** The guest's side of observeInGuest(). Every line awaited also goes to the console. */
function observingScript(program, beforeAttach, args) {
  return `
await_line() {
  while IFS= read -r line; do
    echo "$line"
    case $line in "$1"*) return 0 ;; esac
  done
  return 1
}
cd /tmp
mkfifo to-target from-target from-loopscope
node ${quote(program)} <to-target >from-target &
target_pid=$!
exec 3>to-target 4<from-target
await_line 'ready ' <&4
${beforeAttach}
loopscope $target_pid --json -d 600 ${args.map(quote).join(' ')} >/out/report 2>from-loopscope &
loopscope_pid=$!
exec 5<from-loopscope
await_line 'Watching ' <&5
echo go >&3
await_line 'done ' <&4
echo "\${line#done }" >/out/measured
kill -INT $loopscope_pid
cat <&5
wait $loopscope_pid
`;
}

/**
 * observe() in a guest: watches a program of the checkout, built on program.js, do its work once.
 * The program keeps its path there. Gives { report, measured, release }.
 *
 * Options, beside those of runInGuest():
 *   version       of Node; by default the newest
 *   args          added to loopscope's
 *   beforeAttach  shell lines that run once the target, $target_pid, is ready
 */
async function observeInGuest(program, { version, args = [], beforeAttach = '', ...options }) {
  const { report, measured, release } = await runInGuest(
    observingScript(program, beforeAttach, args),
    {
      ...options,
      files: { [program]: program, [__dirname]: __dirname, ...options.files },
      programs: { node: nodePath(version), loopscope: loopscopePath, ...options.programs },
    },
  );
  return { report: JSON.parse(report), measured: JSON.parse(measured), release: release.trim() };
}

/**
 * Runs a Node script of tests/ in a guest that has the whole harness, and that `version` of Node.
 * The other options and the result are those of runInGuest().
 */
function runScriptInGuest(script, { version, ...options }) {
  const tests = path.join(root, 'tests');
  // Busybox has no nice, its setpriv cannot change the user, and its shell hides what it runs.
  const tools = { nice: which('nice'), setpriv: which('setpriv') };
  return runInGuest(`LOOPSCOPE=/usr/local/bin/loopscope node ${quote(script)}`, {
    ...options,
    files: { [tests]: tests, '/bin/sh': '/bin/sh' },
    programs: { node: nodePath(version), loopscope: loopscopePath, ...tools, ...options.programs },
  });
}

module.exports = { observeInGuest, runScriptInGuest, whyNoKernel };
