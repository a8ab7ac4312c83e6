// The names of the service and the host, by which instances are told apart.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const { Child, nodePath, root, runLoopscope, startLoopscope, startTarget } = require('../support');
const { owned, scratchDir } = require('../support/deployed');

const idle = `require(${JSON.stringify(require.resolve('../incidents/programs/idle'))});`;
const GLANCE = ['--json', '-d', 0.01, '--engine', 'ptrace'];

function layOut(t) {
  const dir = scratchDir(t);
  const files = {
    'shop/package.json': '{"name": "@acme/shop"}',
    'shop/dist/package.json': '{"type": "commonjs"}',
    'shop/dist/main.js': idle,
    'shop/titled.js': `process.title = 'worker hunter2'; ${idle}`,
    'shop/node_modules/runner/package.json': '{"name": "runner"}',
    'shop/node_modules/runner/cli.js': idle,
    'nvm/package.json': '{"name": "nvm"}',
    'nvm/lib/node_modules/pm/package.json': '{"name": "pm"}',
    'nvm/lib/node_modules/pm/cli.js': idle,
    'shop/as-pm.js': `process.title = 'PM start'; ${idle}`,
    'loose/package.json': '{"private": true}',
    'loose/mailer.js': idle,
  };
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    fs.writeFileSync(path.join(dir, name), text);
  }
  fs.symlinkSync('lib/node_modules/pm/cli.js', path.join(dir, 'nvm/pm'));
  return dir;
}

test('a service is named after its package, or else its script', async (t) => {
  const dir = layOut(t);
  const cases = [
    ['@acme/shop', 'loose', path.join(dir, 'shop/dist/main.js')],
    ['@acme/shop', 'shop', 'dist/main'],
    ['@acme/shop', 'shop', 'node_modules/runner/cli.js'],
    ['@acme/shop', 'shop', 'titled.js'],
    ['pm', 'shop', '../nvm/pm'],
    ['pm', 'shop', 'as-pm.js'],
    ['mailer.js', 'shop', '../loose/mailer.js'],
    ['node', 'loose', 'mailer.js', ['-e', idle]],
  ];
  const env = { PATH: `${process.env.PATH}:${dir}/nvm` };
  for (const [service, folder, script, flags] of cases) {
    const target = owned(t, await startTarget(script, { cwd: path.join(dir, folder), flags, env }));
    const { host, targets } = await startLoopscope([target.pid, ...GLANCE]).report();
    assert.deepEqual([targets[0].service, host], [service, os.hostname()], script);
    await target.kill();
  }
});

test("under pm2 it is the app's name, in fork and cluster mode", async (t) => {
  const dir = layOut(t);
  const script = path.join(dir, 'shop/up.js');
  const apps = [{ name: 'api', script, exec_mode: 'cluster' }, { name: 'mailer', script }, { script }];
  fs.writeFileSync(script, "console.log('up'); setInterval(() => {}, 60_000);");
  fs.writeFileSync(`${dir}/apps.json`, JSON.stringify({ apps }));
  // With no network, pm2 cannot ask its makers for news.
  const command = ['unshare', '--net', nodePath(24), require.resolve('pm2/bin/pm2-runtime'), '--raw', `${dir}/apps.json`];
  const pm2 = owned(t, new Child(command, { env: { PM2_HOME: dir } }));
  for (let left = apps.length; left; left--) await pm2.waitForLine(/^up$/);
  const { targets } = await startLoopscope([pm2.process.pid, '--children', ...GLANCE]).report();
  const ofApps = targets.filter(({ pid }) => pid !== pm2.process.pid);
  assert.deepEqual(ofApps.map(({ service }) => service).sort(), ['api', 'mailer', 'up']);
});

test('record --service names it in the recording', async (t) => {
  const dir = layOut(t);
  const target = owned(t, await startTarget(path.join(dir, 'shop/dist/main.js')));
  const record = ['record', target.pid, '-o', path.join(dir, 'night'), ...GLANCE, '--service'];
  assert.match((await runLoopscope([...record, ''])).stderr, /--service cannot be ''; give/);
  await startLoopscope([...record, 'checkout']).report();
  const { targets } = await startLoopscope(['report', path.join(dir, 'night'), '--json']).report();
  assert.equal(targets[0].service, 'checkout');
});

test('a recording that has neither name gets them from its title and its header', async () => {
  const fixture = path.join(root, 'tests', 'recordings', 'version-1');
  const run = startLoopscope(['report', fixture, '--json']);
  const { host, targets } = await run.report();
  assert.equal(`Recorded on ${host}`, run.stderr.split('\n')[0]);
  assert.match(targets[0].service, /^\w+\.js$/);
  assert.ok(targets[0].title.includes(targets[0].service));
});
