// What slow-calls.js talks to, on fixed ports of a network namespace of its own. Whatever is asked
// for by a name that starts with "slow" takes SLOW_MS; with "never", for ever.
'use strict';

const dgram = require('node:dgram');
const { once } = require('node:events');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const tls = require('node:tls');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');

const { announce } = require('../../support/program');

const SLOW_MS = 400;
const HOST = '127.0.0.1';
const TYPE_A = 1;

function inTime(name, answer) {
  if (!name.startsWith('never')) setTimeout(answer, name.startsWith('slow') ? SLOW_MS : 0);
}

function serveNames(socket) {
  socket.on('message', (query, { port, address }) => {
    const end = query.indexOf(0, 12) + 5;
    const name = query.toString('latin1', 13, 13 + query[12]).toLowerCase();
    const isMissing = name.endsWith('missing');
    const count = Number(!isMissing && query.readUInt16BE(end - 4) === TYPE_A);
    const header = [...query.subarray(0, 2), 0x81, isMissing ? 0x83 : 0x80, 0, 1, 0, count, 0, 0, 0, 0];
    const record = count ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1] : [];
    const reply = Buffer.from([...header, ...query.subarray(12, end), ...record]);
    inTime(name, () => socket.send(reply, port, address));
  });
  return socket.bind(53, HOST);
}

const ignoreErrors = (socket) => socket.on('error', () => {});

function database(socket) {
  ignoreErrors(socket).on('data', (query) => inTime(String(query), () => socket.write('PLANTED rows')));
}

function publisher(socket) {
  const timer = setInterval(() => socket.write('news'), SLOW_MS);
  ignoreErrors(socket.resume()).on('close', () => clearInterval(timer));
}

/** A listener whose queue is full drops a SYN, and the kernel tries again after a second. */
async function overloaded(port, thenRefuses) {
  const gate = new Int32Array(new SharedArrayBuffer(4));
  await once(new Worker(__filename, { workerData: { port, gate, thenRefuses } }), 'message');
  await Promise.all([1, 2].map(() => once(ignoreErrors(net.connect(port, HOST)), 'connect')));
  return () => {
    Atomics.store(gate, 0, 1);
    Atomics.notify(gate, 0);
  };
}

function listenAndStall({ port, gate, thenRefuses }) {
  const server = net.createServer(ignoreErrors).listen({ port, host: HOST, backlog: 1 }, () => {
    parentPort.postMessage('listening');
    Atomics.wait(gate, 0, 0);
    if (thenRefuses) server.close();
  });
}

async function main(socketPath, pem) {
  const releases = await Promise.all([overloaded(7001, false), overloaded(7002, true)]);
  const web = (request, response) =>
    inTime(request.resume().url.slice(1), () => {
      if (request.url === '/slow-release') releases.forEach((release) => release());
      if (request.url === '/slow-reset') request.socket.destroy();
      else response.writeHead(201, { 'set-cookie': 'PLANTED' }).end('PLANTED');
    });
  const identity = { key: pem, cert: pem };
  const servers = [
    serveNames(dgram.createSocket('udp4')),
    http.createServer({ keepAliveTimeout: 0 }, web).listen(8080, HOST),
    https.createServer(identity, web).listen(8443, HOST),
    net.createServer(database).listen(5000, HOST),
    net.createServer(database).listen(socketPath),
    tls.createServer(identity, database).listen(5001, HOST),
    net.createServer(publisher).listen(6000, HOST),
    net.createServer((socket) => ignoreErrors(socket).resume()).listen(6001, HOST),
  ];
  await Promise.all(servers.map((server) => once(server, 'listening')));
  announce();
}

if (isMainThread) main(process.argv[2], require('node:fs').readFileSync(process.argv[3]));
else listenAndStall(workerData);
