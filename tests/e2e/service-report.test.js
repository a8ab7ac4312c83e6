// report, requests, trace and compare on the folder of a real agent. The service's processes come
// and go, and one pid is given out twice, in a pid namespace of the test's own.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { assertRefused, processTree, runLoopscope, startLoopscope, startTarget } = require('../support');
const { browserFor, openPage } = require('../support/browser');
const { favoured, owned, scratchDir } = require('../support/deployed');
const { WebClient } = require('../support/web-client');

/** A script that runs a program as the package `name`. */
function packaged(t, name, program) {
  const dir = scratchDir(t);
  fs.writeFileSync(`${dir}/package.json`, JSON.stringify({ name }));
  fs.writeFileSync(`${dir}/main.js`, `require(${JSON.stringify(require.resolve(program))});`);
  return `${dir}/main.js`;
}

/** A pid namespace whose first process is the service "tokens". Gives the way into it. */
async function newNamespace(t) {
  const wrapper = [...favoured, 'unshare', '--pid', '--fork', '--mount-proc', '--kill-child'];
  const first = owned(t, await startTarget(packaged(t, 'tokens', './programs/tokens'), { wrapper }));
  return [...favoured, 'nsenter', `--target=${first.pid}`, '--pid', '--mount'];
}

/** A wrapper. A new thread of the agent may take the pid first, and soon gives it back. */
function asPid(pid) {
  const ifRight = `sh -c '[ $$ = ${pid} ] || exit 99; exec "$@"' sh "$@"`;
  return ['sh', '-c', `while echo ${pid - 1} >/proc/sys/kernel/ns_last_pid; ${ifRight}; [ $? = 99 ]; do :; done`, 'sh'];
}

/** Records three processes of "shop", each with one slow request. The last two have one pid. */
async function recordShop(t, dir) {
  const inside = await newNamespace(t);
  const agent = owned(t, startLoopscope(['agent', '--all', '--requests', '-o', dir], { wrapper: inside }));
  const script = packaged(t, 'shop', './programs/web-service');
  const traceIds = [];
  await agent.watching();
  for (const [pid, signal] of [[1000, 'SIGTERM'], [2000, 'SIGABRT'], [2000, 'SIGTERM']]) {
    const options = { args: ['express'], wrapper: [...inside, ...asPid(pid)] };
    const shop = owned(t, await startTarget(script, options));
    await agent.waitForLine(new RegExp(`recording process ${pid} to `), { fd: 2 });
    const client = new WebClient(shop.ready.port);
    await client.call('GET /ping');
    traceIds.push((await client.call('POST /import')).traceId);
    await client.call('GET /ping');
    client.agent.destroy();
    process.kill(shop.pid, signal);
    await agent.waitForLine(new RegExp(`process ${pid} has ended`), { fd: 2 });
  }
  process.kill(processTree(agent.process.pid)[1], 'SIGTERM');
  assert.equal((await agent.wait()).status, 0);
  return traceIds;
}

test("one report of an agent's folder, across a service's processes and restarts", async (t) => {
  const dir = scratchDir(t);
  const traceIds = await recordShop(t, dir);
  const shop = [dir, '--service', 'shop'];
  const json = (...args) => startLoopscope([...args, '--json']).report();

  for (const args of [['report', dir], ['requests', dir], ['compare', dir, dir]]) {
    await assertRefused(args, /holds 2 services; give --service one of: shop \(3 recordings\), tokens \(1\)/);
  }

  const page = `${scratchDir(t)}/shop.html`;
  const report = await json('report', ...shop, '--html', page);
  assert.equal(report.state, 'crashed');
  assert.deepEqual(
    report.targets.map(({ pid, pidReuse, exit }) => [pid, pidReuse, exit.signal]),
    [[1000, undefined, 'SIGTERM'], [2000, undefined, 'SIGABRT'], [2000, 1, 'SIGTERM']],
  );
  assert.ok(report.service.recordings.every(({ folder }) => fs.existsSync(`${dir}/${folder}`)));
  const imports = report.blockingPatterns.filter(({ type }) => type === 'json-heavy');
  assert.deepEqual(imports.map(({ count, processCount }) => [count, processCount]), [[3, 3]]);
  const one = await json('report', ...shop, '--stall', imports[0].worstStallId);
  assert.deepEqual(one.stalls.map(({ durationMs }) => durationMs), [imports[0].worstMs]);

  const { routes } = await json('requests', ...shop);
  assert.equal(routes.find(({ route }) => route === '/import').count, 3);
  const { stdout } = await runLoopscope(['trace', dir, traceIds[2]]);
  assert.match(stdout, /POST \/import[^]*json-heavy[^]*shop_\S+_2000\n/);

  const shown = await openPage(await browserFor(t), page);
  assert.match(await shown.locator('.finding').first().textContent(), /in 3 processes/);
  await shown.getByRole('combobox', { name: 'Loop' }).selectOption({ label: 'pid 2000#2' });
  const marks = await shown.locator('.mark[title^="Stall "]').evaluateAll((all) => all.map(({ title }) => title));
  assert.deepEqual(
    marks.map((title) => Number(title.match(/\d+/))),
    report.stalls.filter(({ pidReuse }) => pidReuse).map(({ id }) => id),
  );

  const [, second, third] = report.service.recordings;
  const betweenMs = (second.startMs + second.durationMs + third.startMs) / 2 - report.window.startMs;
  const lastStart = new Date(Date.parse(report.window.wallStart) + betweenMs).toISOString();
  const latest = await json('report', ...shop, '--from', lastStart);
  assert.deepEqual([latest.state, latest.targets.length], ['blocked', 1]);
  assert.equal((await runLoopscope(['report', ...shop, '--compare', dir])).status, 0);
  const { before, after } = await json('compare', dir, ...shop, '--split', lastStart);
  assert.ok(Math.abs(before.durationMs + after.durationMs - report.service.coveredMs) < 1);
});
