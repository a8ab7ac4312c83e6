// Plays the cases of some services under load, and says what loopscope named for each.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { majorOf, observe, overlapping, withTarget } = require('../support');
const { startDatabase } = require('../support/databases');
const { WebClient, makeCertificate } = require('../support/web-client');
const { buildNextApp } = require('./next-build');

const BYSTANDERS = 3;
const serviceNames = fs.readdirSync(`${__dirname}/services`).map((file) => path.basename(file, '.js'));
const serviceOf = (name) => require(`./services/${name}`);
const runsOn = (name, version) => majorOf(version) >= (serviceOf(name).minMajor ?? 0);

function connectHttp({ port, isTls }) {
  const client = new WebClient(port, isTls);
  const call = async (line) => assert.equal((await client.call(line)).status, 200, line);
  return { call, close: () => client.agent.destroy() };
}

/** As the cases write it: "GET /users/:id /users/7", and then any unit of work. */
function describe(request) {
  if (!request) return null;
  const { method, route, path: requestPath, unit } = request;
  const words = [...(method ? [method, route, requestPath] : []), unit?.kind, unit?.name, unit?.field];
  return words.filter(Boolean).join(' ');
}

/** Gives a target that runs these services to `use`. */
async function withServices(names, { version, env }, use) {
  assert.ok(fs.existsSync(`${__dirname}/node_modules`), 'the frameworks are missing; scripts/setup test installs them');
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-frameworks-'));
  const redis = names.includes('bullmq') ? await startDatabase('redis') : undefined;
  try {
    const settings = {
      NODE_ENV: 'production',
      CERTIFICATE: makeCertificate(dir),
      REDIS_SOCKET: redis?.socket ?? '',
      NEXT_APP: names.includes('next') ? await buildNextApp() : undefined,
    };
    const options = { version, args: names, env: { ...settings, ...env } };
    return await withTarget(`${__dirname}/target.js`, options, use);
  } finally {
    await redis?.stop();
    fs.rmSync(dir, { recursive: true });
  }
}

async function playService(target, name, rounds) {
  const { connect = connectHttp, idle = 'GET /idle', cases } = serviceOf(name);
  const client = await connect(target.ready.services[name]);
  const played = [];
  let isBusy = true;
  const bystanders = Array.from({ length: BYSTANDERS }, async () => {
    while (isBusy) await client.call(idle);
  });
  try {
    for (let round = 0; round < rounds; round++) {
      for (const [lines, expected] of cases) {
        await client.call(idle);
        await Promise.all([lines].flat().map((line) => client.call(line)));
        const { blocks } = await target.run();
        assert.equal(blocks.length, 1, `the blocks of ${lines}`);
        played.push({ service: name, line: String(lines), allowed: [expected].flat(), block: blocks[0] });
      }
    }
  } finally {
    isBusy = false;
    await Promise.all(bystanders);
    await client.close();
  }
  return played;
}

/** Gives { service, line, allowed, cause, named } for each case. `args` are loopscope's. */
function play(names, { version, args, env, rounds = 1 }) {
  return withServices(names, { version, env }, async (target) => {
    const during = async () => {
      const played = [];
      for (const name of names) played.push(...(await playService(target, name, rounds)));
      return played;
    };
    const { report, measured } = await observe(target, { args, during });
    return measured.map(({ block, ...one }) => {
      const stall = overlapping(report.stalls, block);
      return { ...one, cause: stall?.cause, named: describe(stall?.request) };
    });
  });
}

module.exports = { connectHttp, describe, play, runsOn, serviceNames, withServices };
