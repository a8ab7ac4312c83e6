// Each way to install loopscope gives one that does the main job, away from the checkout.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { before, describe, test } = require('node:test');

const { Child, observe, root, runLoopscope, startTarget } = require('../support');
const { otelEnv, startCollector } = require('../support/collector');
const { after, assertFaults, favoured, orders, owned, scratchDir } = require('../support/deployed');
const { newNetwork } = require('../support/inspected');
const { make, succeed } = require('../support/make');
const { copyRecording } = require('../support/served');
const { until } = require('../support/terminal');
const { makeCertificate } = require('../support/web-client');

/** A wrapper that runs `command` in place of the checkout's binary. */
const instead = (command) => ['sh', '-ec', `shift; cd /; exec ${command} "$@"`, 'sh'];

async function assertDiagnoses(t, wrapper, args = []) {
  const target = owned(t, await startTarget(orders, { wrapper: favoured }));
  // A favoured target would keep the ptrace engine from taking its stacks.
  const observed = await observe(target, { wrapper: [...favoured, ...wrapper], args });
  assertFaults(observed);
  return observed.report;
}

/** One run with a service's folder, a CI rule, Markdown and OTLP over TLS. loopscope sees `dir` as `seenDir`. */
async function assertReportsOnService(t, wrapper, dir, seenDir = dir) {
  for (const host of ['alpha', 'beta']) {
    copyRecording(`${root}/tests/recordings/version-1`, `${dir}/fleet/${host}`, { startMs: Date.now(), host });
  }
  const pem = fs.readFileSync(makeCertificate(dir));
  const collector = await startCollector(t, { tls: { key: pem, cert: pem } });
  const env = otelEnv({ OTEL_EXPORTER_OTLP_CERTIFICATE: `${seenDir}/localhost.pem` });
  const args = ['--fail-on-stall', 100, '--markdown', '-', '--otlp', `https://localhost:${collector.port}`];
  const { status, stdout, stderr } = await runLoopscope(['report', `${seenDir}/fleet`, ...args], { wrapper, env });
  assert.equal(status, 3, stderr);
  assert.match(stdout, /^#+ .*regex-heavy.* in 2 processes/m);
  const stalls = collector.logs.filter(({ eventName }) => eventName === 'loopscope.stall');
  assert.deepEqual(new Set(stalls.map(({ resource }) => resource['host.name'])), new Set(['alpha', 'beta']), stderr);
}

/** `script` is the terminal. Only the live screen names its keys. */
async function assertDrawsTop(t, wrapper) {
  const target = owned(t, await startTarget(orders));
  const words = [...wrapper, 'loopscope', 'top', target.pid].map((word) => `'${`${word}`.replaceAll("'", "'\\''")}'`);
  const env = { TERM: 'xterm', SHELL: '/bin/sh' };
  const terminal = owned(t, new Child(['script', '-qec', `exec ${words.join(' ')}`, '/dev/null'], { env }));
  await until(() => terminal.stdout, (screen) => screen.includes('Enter') && screen.includes(`${target.pid}`));
  terminal.process.stdin.write('q');
  assert.equal((await terminal.wait()).status, 0);
}

const filesUnder = async (dir) => (await succeed(['find', dir, '-type', 'f'])).split('\n').filter(Boolean);

async function debOf(arch) {
  const version = (await succeed([`${root}/build/loopscope`, '--version'])).trim().split(' ')[1];
  return `${root}/build/loopscope_${version}_${arch}.deb`;
}

test('the Debian package passes lintian, installs, works and goes without a trace', async (t) => {
  await make(['deb']);
  const deb = await debOf('amd64');
  await succeed(['lintian', '--fail-on', 'error,warning', deb]);

  // dpkg writes to overlays that only this namespace has, and finds no service manager in /run.
  const layers = scratchDir(t);
  const overlays = `
    mount -t tmpfs none /run; mount -t tmpfs none ${layers}; cd ${layers}
    for top in usr etc var; do
      mkdir $top $top.work
      mount -t overlay none /$top -o lowerdir=/$top,upperdir=$top,workdir=$top.work
    done`;
  const holder = ['unshare', '--mount', ...after(overlays), 'sh', '-c', 'echo up; exec cat'];
  const system = owned(t, new Child(holder));
  await system.waitForLine(/^up$/);
  const inside = ['nsenter', `--mount=/proc/${system.process.pid}/ns/mnt`];

  await succeed([...inside, 'dpkg', '--no-triggers', '--install', deb]);
  const installed = [...inside, ...instead('/usr/bin/loopscope')];
  await assertDiagnoses(t, installed);
  await assertReportsOnService(t, installed, scratchDir(t));
  await assertDrawsTop(t, installed);
  assert.equal(await succeed([...inside, 'find', '/etc/systemd', '-name', 'loopscope*']), '');
  assert.equal(
    await succeed([...inside, 'zcat', '/usr/share/doc/loopscope/licences.txt.gz']),
    await succeed([...inside, '/usr/bin/loopscope', '--licences']),
  );
  await succeed([...inside, 'dpkg', '--no-triggers', '--purge', 'loopscope']);
  await succeed([...inside, 'test', '!', '-e', '/usr/bin/loopscope']);
});

test('the package for arm64 holds its binary, and needs the same libraries', async (t) => {
  await make(['deb', 'ARCH=arm64']);
  const dir = scratchDir(t);
  const librariesOf = async (arch) => {
    const depends = await succeed(['dpkg-deb', '--field', await debOf(arch), 'Depends']);
    return depends.trim().split(', ').map((one) => one.split(' ')[0]);
  };
  assert.deepEqual(await librariesOf('arm64'), await librariesOf('amd64'));
  assert.equal(await succeed(['dpkg-deb', '--field', await debOf('arm64'), 'Architecture']), 'arm64\n');
  await succeed(['dpkg-deb', '--extract', await debOf('arm64'), dir]);
  assert.match(await succeed(['readelf', '--file-header', `${dir}/usr/bin/loopscope`]), /Machine: +AArch64/);
  assert.match(await succeed(['zcat', `${dir}/usr/share/man/man1/loopscope.1.gz`]), /requests/);
  const licences = await succeed(['zcat', `${dir}/usr/share/doc/loopscope/licences.txt.gz`]);
  assert.doesNotMatch(licences, /no Debian record/);
  assert.match(licences, /^======== libiberty /m);
});

test('the image holds the static binary of each machine', async (t) => {
  await make(['image']);
  const archive = `${root}/build/loopscope-image.tar`;
  const sources = [
    ['amd64', `oci-archive:${archive}`],
    ['arm64', `oci-archive:${archive}`],
    ['amd64', `docker-archive:${archive}`],
  ];
  for (const [arch, source] of sources) {
    const dir = scratchDir(t);
    // This checks every digest.
    await succeed(['skopeo', '--insecure-policy', '--override-arch', arch, 'copy', source, `dir:${dir}`]);
    const blobOf = ({ digest }) => path.join(dir, digest.split(':')[1]);
    const { config, layers } = JSON.parse(fs.readFileSync(`${dir}/manifest.json`, 'utf8'));
    const settings = JSON.parse(fs.readFileSync(blobOf(config), 'utf8'));
    assert.deepEqual([settings.architecture, settings.config.Entrypoint], [arch, ['/bin/loopscope']]);
    await succeed(['tar', '--extract', '--file', blobOf(layers[0]), '--directory', dir]);
    await succeed(['cmp', `${dir}/bin/loopscope`, `${root}/build/static-${arch}/loopscope`]);
    const authorities = await succeed(['openssl', 'storeutl', '-noout', '-certs', `${dir}/etc/ssl/certs/ca-certificates.crt`]);
    assert.match(authorities, /Total found: \d{3}\n/);
    assert.deepEqual(['bin/loopscope', 'tmp'].map((name) => fs.statSync(`${dir}/${name}`).mode & 0o7777), [0o755, 0o1777]);
  }
});

test('make install works from a fresh clone, and make uninstall undoes it', async (t) => {
  const dir = scratchDir(t);
  const staged = [`DESTDIR=${dir}/staged`, 'PREFIX=/opt/tools'];
  await make(['fresh-clone']);
  const link = `${root}/build/fresh-clone`;
  const clone = fs.realpathSync(link);
  t.after(() => [link, clone].forEach((file) => fs.rmSync(file, { recursive: true })));
  await make(['install', ...staged], clone);
  fs.rmSync(path.join(clone, 'build'), { recursive: true });

  await assertDiagnoses(t, instead(`${dir}/staged/opt/tools/bin/loopscope`));
  const unit = `${dir}/staged/opt/tools/lib/systemd/system/loopscope-agent.service`;
  assert.match(fs.readFileSync(unit, 'utf8'), /^ExecStart=\/opt\/tools\/bin\/loopscope /m);
  assert.ok(fs.existsSync(`${dir}/staged/opt/tools/share/loopscope/alerts.yml`));
  await make(['uninstall', ...staged], clone);
  assert.deepEqual(await filesUnder(`${dir}/staged`), []);
});

describe('the static binary, in a root that holds nothing else', () => {
  const binary = `${root}/build/static/loopscope`;
  before(() => make(['static']));

  function bareRoot(t) {
    const dir = scratchDir(t);
    fs.copyFileSync(binary, `${dir}/loopscope`);
    const mounts = `for top in proc sys; do mkdir -p ${dir}/$top; mount --rbind /$top ${dir}/$top; done`;
    const wrapper = ['unshare', '--mount', ...after(mounts), ...instead(`chroot ${dir} /loopscope`)];
    return { dir, wrapper };
  }

  for (const engine of ['ebpf', 'ptrace']) {
    test(`finds stalls with ${engine}, and writes the page`, async (t) => {
      const { dir, wrapper } = bareRoot(t);
      const args = ['--engine', engine, '--html', '/page.html'];
      const report = await assertDiagnoses(t, wrapper, args);
      const natives = report.stalls.flatMap(({ stack }) => stack.map((frame) => frame.functionName));
      assert.ok(natives.some((name) => name.includes('JsonParse')));
      assert.match(fs.readFileSync(`${dir}/page.html`, 'utf8'), /uPlot[^]*scoreOrders|scoreOrders[^]*uPlot/);
    });
  }

  test('has top, reports on a service, CI rules, Markdown and OTLP', async (t) => {
    const { dir, wrapper } = bareRoot(t);
    fs.mkdirSync(`${dir}/etc`);
    fs.writeFileSync(`${dir}/etc/hosts`, '127.0.0.1 localhost\n');
    await assertReportsOnService(t, wrapper, dir, '');
    await assertDrawsTop(t, wrapper);
  });

  test('finds a stall with cdp, and looks up a host with no module of the system', async (t) => {
    const { dir, wrapper } = bareRoot(t);
    fs.mkdirSync(`${dir}/etc`);
    fs.writeFileSync(`${dir}/etc/hosts`, '127.0.0.1 orders.test\n');
    fs.writeFileSync(`${dir}/etc/nsswitch.conf`, 'hosts: myhostname\n');
    const network = await newNetwork(t);
    const target = await network.start({ script: orders, flags: ['--inspect'], wrapper: favoured });
    const loopscope = await network.watch(['--host', 'orders.test', '--port', 9229], { wrapper });
    await target.run();
    await loopscope.interrupt();
    const { engine, stalls } = await loopscope.report();
    assert.equal(engine, 'cdp');
    assert.ok(stalls.some(({ culprit }) => culprit?.functionName === 'scoreOrders'));
  });

  test('prints the licence of each library that was linked', async () => {
    const licences = await succeed([binary, '--licences']);
    const archives = fs.readFileSync(`${binary}.inputs`, 'utf8').match(/^\/\S+\.a$/gm);
    const files = [...new Set(archives.map((archive) => fs.realpathSync(archive)))];
    const owners = (await succeed(['dpkg-query', '--search', ...files])).match(/^[^:]+/gm);
    assert.ok(owners.includes('libc6-dev'));
    for (const owner of [...owners, 'libcjson-dev', 'libwslay-dev']) {
      assert.ok(licences.includes(fs.readFileSync(`/usr/share/doc/${owner}/copyright`, 'utf8')), owner);
    }
    assert.ok(licences.includes(fs.readFileSync(`${root}/node_modules/uplot/LICENSE`, 'utf8')));
    assert.ok(licences.includes(fs.readFileSync('/usr/share/common-licenses/LGPL-2.1', 'utf8')));
  });
});
