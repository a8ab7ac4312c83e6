// Each "go" makes one slow call of every kind to slow-peers.js, beside much that only looks slow.
// The arguments are a folder with that program's socket and three named pipes, and "sdk" to make
// each call a trace.
'use strict';

const dns = require('node:dns');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const tls = require('node:tls');

const { onGo, repeat } = require('../../support/program');
const { tracing } = require('../../support/tracing');

const SLOW_MS = 400;
const HOST = '127.0.0.1';
const WEB = `http://${HOST}:8080`;
const dir = process.argv[2];
const { trace, untilRecorded } = tracing(process.argv[3]);
// A caller's line of source is recorded, so that must not spell it.
const SECRET = 'PLANTED';
const headers = { authorization: SECRET };
const agent = new http.Agent({ keepAlive: true });

const answered = async (request) => once((await once(request, 'response'))[0].resume(), 'end');
const replied = (socket) => once(socket, 'data');

async function connected(...address) {
  const socket = net.connect(...address);
  await once(socket, 'connect');
  return socket;
}

function ask(socket, query) {
  socket.write(query);
  return replied(socket);
}

const slowCalls = (old) => [
  () => answered(http.get(`${WEB}/slow-users?token=${SECRET}`, { agent: false, headers })), // http
  () => answered(http.get(`${WEB}/slow-again`, { agent })), // reused
  () => answered(http.get(`${WEB}/slow-reset`, { agent: false })), // reset
  () => answered(https.get(`https://me:${SECRET}@${HOST}:8443/slow-orders`, { headers })), // https
  () => fetch(`${WEB}/slow-carts`, { method: 'POST', body: SECRET, headers }), // fetch
  () => fetch(`https://${HOST}:8443/slow-prices?key=${SECRET}`, { headers }), // secureFetch
  () => sleep(2 * SLOW_MS).then(() => fetch(`${WEB}/slow-later`, { method: 'PUT', body: SECRET })), // laterFetch
  () => once(net.connect(7001, HOST), 'connect'), // connect
  () => once(net.connect(7002, HOST), 'connect'), // refused
  () => old.tcp.write(`slow ${SECRET}`) && replied(old.tcp), // reply
  () => old.unix.write(`slow ${SECRET}`) && replied(old.unix), // unixReply
  () => old.tls.write(`slow ${SECRET}`) && replied(old.tls), // secureReply
  () => dns.promises.lookup('slow.test', 4), // lookup
  () => dns.promises.lookup('slow-missing.test', 4), // failedLookup
  () => dns.promises.resolve4('slow-query.test'), // query
  () => dns.promises.resolve4('slow-query-missing.test'), // failedQuery
  () => fs.promises.open(`${dir}/opened`).then((file) => file.close()), // open
  () => fs.promises.readFile(`${dir}/read`), // read
  () => sleep(SLOW_MS / 4).then(() => answered(http.get(`${WEB}/slow-release`, { agent: false }))), // release
];

function beginEndlessCalls(old) {
  http.get(`${WEB}/never`, { agent: false }); // endlessRequest
  old.hung.write('never'); // endlessReply
  fs.open(`${dir}/never`, () => {}); // endlessOpen
}

async function feedPipes() {
  const writer = fs.openSync(`${dir}/read`, 'r+');
  await sleep(2 * SLOW_MS);
  fs.closeSync(fs.openSync(`${dir}/opened`, 'w'));
  fs.closeSync(writer);
}

/** Each is answered at once, while the loop is blocked. */
async function quickCallsBehindStall(old) {
  const calls = [
    answered(http.get(`${WEB}/quick`, { agent })),
    ask(old.tcp, 'quick'),
    ask(old.unix, 'quick'),
    connected(5000, HOST),
    dns.promises.lookup('quick.test', 4),
    dns.promises.resolve4('quick.test'),
    fs.promises.stat(dir),
  ];
  await new Promise(process.nextTick);
  process.nextTick(repeat, () => JSON.stringify(process.versions), SLOW_MS);
  await Promise.all(calls);
}

async function writeLogs(socket) {
  for (let line = 0; line < 2; line++) {
    socket.write('a line');
    await sleep(SLOW_MS);
  }
}

/** Connections from before the attach. */
async function connectAll() {
  const old = {
    tcp: await connected(5000, HOST),
    idle: await connected(5000, HOST),
    hung: await connected(5000, HOST),
    unix: await connected(`${dir}/socket`),
    tls: tls.connect(5001, HOST),
    logs: await connected(6001, HOST),
  };
  const subscription = await connected(6000, HOST);
  subscription.on('data', () => subscription.write('ack'));
  await Promise.all([ask(old.hung, 'quick'), ask(old.tls, 'quick'), fetch('data:,')]);
  await answered(http.get(`${WEB}/quick`, { agent }));
  return old;
}

connectAll().then((old) =>
  onGo(async () => {
    await Promise.all([ask(old.idle, 'quick'), untilRecorded()]);
    beginEndlessCalls(old);
    const outcomes = slowCalls(old).map((call, index) => trace(`call-${index}`, call).then(() => 'ok', ({ code }) => code));
    const [seen] = await Promise.all([Promise.all(outcomes), feedPipes(), writeLogs(old.logs)]);
    await quickCallsBehindStall(old);
    return { failures: seen.filter((outcome) => outcome !== 'ok') };
  }),
);
