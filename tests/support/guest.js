// Runs things on another kernel or machine: Debian's kernel, under QEMU, with no disk and no network.
// Emulation is far slower than the host, so programs should stall for seconds.
'use strict';

const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { Child } = require('./child');
const { loopscopePath, root } = require('./loopscope');
const { nodePath, resolveVersion, versions } = require('./nodes');

const FETCH = path.join(root, 'scripts', 'fetch');
const FETCH_STATUS_GONE = 3;
const GUEST_LIMIT_MS = 240_000;
const LOG_TAIL_CHARS = 3000;
// QEMU keeps translated code by its address, so each process starts faster under norandmaps.
const KERNEL_ARGS = 'quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check norandmaps';

const NATIVE_ARCH = process.arch === 'arm64' ? 'arm64' : 'amd64';
const MACHINES = {
  amd64: {
    cpu: 'x86_64',
    qemuArgs: ['-serial', 'chardev:results'],
    consolePort: 'ttyS0',
    resultsPort: 'ttyS1',
  },
  arm64: {
    cpu: 'aarch64',
    // Pointers are signed, with a hash that is cheap to emulate. Vector extensions are costly.
    qemuArgs: ['-M', 'virt', '-cpu', 'max,pauth-impdef=on,sve=off,sme=off', '-device', 'pci-serial,chardev=results'],
    consolePort: 'ttyAMA0',
    resultsPort: 'ttyS0',
  },
};

// Results leave as an archive on the second serial port, apart from the kernel's messages.
const initScript = ({ resultsPort }) => `#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/bin
mkdir -p /dev /proc /sys /tmp /var/tmp /out
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /etc
mount -t devpts devpts /dev/pts
touch /etc/resolv.conf /etc/nsswitch.conf
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
uname -r >/out/release
sh -e /script
echo $? >/out/status
stty -F /dev/${resultsPort} raw
tar -c -C /out . >/dev/${resultsPort}
reboot -f
`;

const quote = (word) => `'${String(word).replaceAll("'", "'\\''")}'`;
const capture = (command, ...args) => execFileSync(command, args, { encoding: 'utf8' }).trim();

/** Where a guest's programs come from, if it is a machine like this one. */
const nativePrograms = {
  node: nodePath,
  loopscope: loopscopePath,
  tool: (name) => capture('bash', '-c', `type -P ${name}`),
  /** The loader and libraries of a binary, as [path in the guest, file here]; none for a static one. */
  librariesOf(binary) {
    const files = spawnSync('ldd', [binary], { encoding: 'utf8' }).stdout.match(/\/\S+(?= \(0x)/g) ?? [];
    return files.map((file) => [file, file]);
  },
};

/** The same for the other machine: from the cache, and `make static ARCH=...`. */
function foreignPrograms(arch) {
  const tools = capture(FETCH, 'tools', arch);
  const locate = (name, folders) => {
    const found = folders.map((folder) => path.join(folder, name)).find((file) => fs.existsSync(tools + file));
    if (!found) throw new Error(`${name} is in none of the packages that scripts/fetch gets for a guest`);
    return found;
  };
  const libraryFolders = ['/lib', '/usr/lib'].map((folder) => `${folder}/${MACHINES[arch].cpu}-linux-gnu`);
  const librariesOf = (binary) => {
    const headers = spawnSync('readelf', ['--program-headers', '--dynamic', binary], { encoding: 'utf8' }).stdout;
    const loader = headers.match(/(?<=interpreter: )\/.*(?=\])/g) ?? [];
    const needed = (headers.match(/(?<=\(NEEDED\).*\[).*(?=\])/g) ?? []).map((name) => locate(name, libraryFolders));
    return [...loader, ...needed].flatMap((file) => [[file, tools + file], ...librariesOfLibrary(tools + file)]);
  };
  const known = {};
  const librariesOfLibrary = (file) => (known[file] ??= librariesOf(file));
  return {
    node: (version = versions.latest.at(-1)) => capture(FETCH, 'node', resolveVersion(version), arch),
    loopscope: path.join(path.dirname(loopscopePath), `static-${arch}`, 'loopscope'),
    tool: (name) => tools + locate(name, ['/bin', '/usr/bin']),
    librariesOf,
  };
}

/** Gives { node(version), loopscope, tool(name) }: the paths here of binaries for that machine. */
const programsFor = (arch = NATIVE_ARCH) => (arch === NATIVE_ARCH ? nativePrograms : foreignPrograms(arch));

/** Writes an initramfs. Files are staged as links, which the archive replaces by their content. */
function packInitramfs(archive, stage, { script, files, programs, arch }) {
  const { tool, librariesOf } = programsFor(arch);
  const busybox = tool('busybox');
  const sources = { ...files, '/bin/busybox': busybox };
  for (const [name, binary] of Object.entries(programs)) sources[`/usr/local/bin/${name}`] = binary;
  Object.assign(sources, Object.fromEntries([busybox, ...Object.values(programs)].flatMap(librariesOf)));
  for (const [guestPath, hostPath] of Object.entries(sources)) {
    const link = path.join(stage, guestPath);
    fs.mkdirSync(path.dirname(link), { recursive: true });
    fs.symlinkSync(fs.realpathSync(hostPath), link);
  }
  fs.writeFileSync(path.join(stage, 'init'), initScript(MACHINES[arch]), { mode: 0o755 });
  fs.writeFileSync(path.join(stage, 'script'), script);
  const pack = `find -L . -regex '.*/tests/[^/]*/node_modules' -prune -o -name '.next-*' -prune -o -print | cpio --create --quiet --dereference --format=newc --file="$0"`;
  execFileSync('sh', ['-c', pack, archive], { cwd: stage });
}

function startQemu({ kernel, initramfs, resultsArchive, arch, cpus, memory, hasOwnClock }) {
  const { cpu, qemuArgs, consolePort } = MACHINES[arch];
  const options = {
    // With a thread for each CPU, QEMU may run stale code while the kernel patches itself.
    accel: 'tcg,thread=single',
    nic: 'none',
    display: 'none',
    monitor: 'none',
    m: memory,
    smp: cpus,
    ...(hasOwnClock && { icount: 'shift=0,sleep=off' }),
    kernel,
    initrd: initramfs,
    append: `console=${consolePort} ${KERNEL_ARGS}`,
    serial: 'stdio',
    chardev: `file,id=results,path=${resultsArchive}`,
  };
  const args = Object.entries(options).flatMap(([name, value]) => [`-${name}`, value]);
  return new Child([`qemu-system-${cpu}`, '-no-reboot', ...args, ...qemuArgs]);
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
 *   arch      'amd64' or 'arm64'; by default this machine's. programsFor() has its binaries
 *   cpus      how many; they take turns on one core here
 *   memory    such as '1G'
 *   hasOwnClock  its time is a nanosecond for each instruction, and skips over sleep. So nothing in
 *             it depends on the speed or load of this machine, and programs need no longer stalls
 *   echoes    its console goes to standard output
 *   limitMs   after which the guest is killed
 *   files     { path in the guest: file or folder here }
 *   programs  { name on the guest's PATH: binary here }; their libraries come too
 */
async function runInGuest(script, options) {
  const { series, arch = NATIVE_ARCH, cpus = 1, memory = '1G', limitMs = GUEST_LIMIT_MS } = options;
  const { files = {}, programs = {}, hasOwnClock, echoes } = options;
  const kernel = capture(FETCH, 'kernel', series, arch);
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-guest-'));
  const initramfs = path.join(scratch, 'initramfs');
  const resultsArchive = path.join(scratch, 'results.tar');
  try {
    packInitramfs(initramfs, path.join(scratch, 'stage'), { script, files, programs, arch });
    const qemu = startQemu({ kernel, initramfs, resultsArchive, arch, cpus, memory, hasOwnClock });
    if (echoes) qemu.process.stdout.on('data', (text) => process.stdout.write(text.replaceAll('\r', '')));
    const ending = await qemu.wait({ timeoutMs: limitMs }).catch((error) => error);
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

/**
 * Runs a Node script of tests/ in a guest that has the whole harness, and that `version` of Node.
 * The result is that of runInGuest(), and so are the options, with these:
 *   args           the script's
 *   otherVersions  of Node, which nodePath() also finds there
 *   tools          Debian's programs, in place of busybox's
 */
function runScriptInGuest(script, { version = versions.latest.at(-1), args = [], otherVersions = [], tools = [], ...options }) {
  const tests = path.join(root, 'tests');
  const { node, loopscope, tool } = programsFor(options.arch);
  const nodes = [...new Set([version, ...otherVersions].map(resolveVersion))];
  const lines = [
    'export LOOPSCOPE=/usr/local/bin/loopscope LOOPSCOPE_CACHE=/cache LOOPSCOPE_IN_GUEST=1',
    ...nodes.map((one) => `mkdir -p /cache/node/${one}/bin && mv /usr/local/bin/node-${one} /cache/node/${one}/bin/node`),
    `ln /cache/node/${nodes[0]}/bin/node /usr/local/bin/`,
    `node ${[script, ...args].map(quote).join(' ')}`,
  ];
  const programs = [
    ...nodes.map((one) => [`node-${one}`, node(one)]),
    // Busybox has no nice, its setpriv cannot change the user, and its shell hides what it runs.
    ...['nice', 'setpriv', ...tools].map((name) => [name, tool(name)]),
  ];
  return runInGuest(lines.join('\n'), {
    ...options,
    files: { [tests]: tests, '/bin/sh': tool('sh'), ...options.files },
    programs: { loopscope, ...Object.fromEntries(programs), ...options.programs },
  });
}

module.exports = { NATIVE_ARCH, programsFor, runInGuest, runScriptInGuest, whyNoKernel };
