// An HTTP/2 server and a gRPC server, and their clients. As a program, it calls another like itself.
'use strict';

const { once } = require('node:events');
const fs = require('node:fs');
const http2 = require('node:http2');
const { promisify } = require('node:util');

const grpc = require('@grpc/grpc-js');

const { cpuMs, nowMs, onGo, send } = require('../support/program');

const SLOW_MS = 120;
const BLOCK_CPU_MS = 150;
const STREAMS = ['Watch'];

const encode = (value) => Buffer.from(JSON.stringify(value));
const definition = Object.fromEntries(
  ['Get', 'RefreshToken', 'Fail', 'Hang', 'Block', 'Slow', 'Relay', ...STREAMS].map((name) => [
    name,
    {
      path: `/shop.v1beta123.TokenService/${name}`,
      requestStream: false,
      responseStream: STREAMS.includes(name),
      requestSerialize: encode,
      responseSerialize: encode,
      requestDeserialize: JSON.parse,
      responseDeserialize: JSON.parse,
    },
  ]),
);

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** It computes for long enough that the stall is the code's, however little CPU it gets. */
function blockUntilExists(file) {
  const untilCpuMs = cpuMs() + BLOCK_CPU_MS;
  send('blocking');
  while (!fs.existsSync(file) || cpuMs() < untilCpuMs);
}

/** Each answer has the times at which its handler began and ended. */
async function timesOf(work) {
  const beganMs = nowMs();
  await work();
  return { beganMs, endedMs: nowMs() };
}

/** `pem` is the file with the key and the certificate; without one, both servers are plain. */
async function serve(pem, upstream) {
  const key = pem && fs.readFileSync(pem);
  const web = key ? http2.createSecureServer({ key, cert: key }) : http2.createServer();
  web.on('stream', async (stream, headers) => {
    const [, name, argument] = headers[':path'].split(/[/?]/);
    stream.on('error', () => {});
    if (name === 'reset') return stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR);
    if (name === 'events') return stream.respond({ ':status': 200 });
    if (name === 'graphql') await once(stream.resume(), 'end');
    const times = await timesOf(() => {
      if (name === 'wait') return sleep(Number(argument));
      return name === 'relay' && upstream.get(`/wait/${SLOW_MS}?${headers.cookie}`);
    });
    stream.respond({ ':status': name === 'fail' ? 503 : 200 });
    return stream.end(encode(times));
  });
  await once(web.listen(0, '127.0.0.1'), 'listening');

  const unary = (work) => async (call, answer) => answer(null, await timesOf(() => work(call.request)));
  const rpc = new grpc.Server();
  rpc.addService(definition, {
    Get: unary(({ ms }) => sleep(ms)),
    RefreshToken: unary(() => {}),
    Fail: (call, answer) => {
      if (call.request.late) call.sendMetadata(new grpc.Metadata());
      answer({ code: grpc.status.UNAVAILABLE, details: call.request.secret });
    },
    Hang: () => upstream?.leaveOpen('Hang'),
    Block: unary(({ file }) => blockUntilExists(file)),
    Slow: (call, answer) => setTimeout(answer, SLOW_MS, { code: grpc.status.NOT_FOUND }),
    Relay: unary(() => upstream.call('Slow')),
    Watch: () => {},
  });
  const credentials = key
    ? grpc.ServerCredentials.createSsl(null, [{ private_key: key, cert_chain: key }])
    : grpc.ServerCredentials.createInsecure();
  const grpcPort = await promisify(rpc.bindAsync).call(rpc, '127.0.0.1:0', credentials);
  return { ports: { web: web.address().port, grpc: grpcPort }, stop: () => [web.close(), rpc.forceShutdown()] };
}

/** One connection to each server. A result has the times by the client's clock, and the handler's. */
class RpcClient {
  constructor(ports, pem) {
    const ca = pem && fs.readFileSync(pem);
    const Client = grpc.makeGenericClientConstructor(definition, 'TokenService');
    const credentials = ca ? grpc.credentials.createSsl(ca) : grpc.credentials.createInsecure();
    const options = { 'grpc.enable_http_proxy': 0, ...(ca && { 'grpc.ssl_target_name_override': 'localhost' }) };
    this.rpc = new Client(`127.0.0.1:${ports.grpc}`, credentials, options);
    this.web = http2.connect(`${ca ? 'https' : 'http'}://127.0.0.1:${ports.web}`, { rejectUnauthorized: false });
    this.web.on('error', () => {});
  }

  open(path, headers = {}, body = undefined) {
    const stream = this.web.request({ ':path': path, ...(body && { ':method': 'POST' }), ...headers });
    return stream.on('error', () => {}).end(body);
  }

  get(path, headers, body) {
    const sentMs = nowMs();
    let text = '';
    const stream = this.open(path, headers, body).on('data', (chunk) => (text += chunk));
    return new Promise((resolve) => {
      stream.on('close', () => resolve({ sentMs, gotMs: nowMs(), ...JSON.parse(text || '{}') }));
    });
  }

  call(name, request = {}, headers = {}) {
    const metadata = new grpc.Metadata();
    for (const [key, value] of Object.entries(headers)) metadata.set(key, value);
    const sentMs = nowMs();
    return new Promise((resolve) => {
      this.rpc[name](request, metadata, (error, times) => resolve({ sentMs, gotMs: nowMs(), ...times }));
    });
  }

  /** A call that gets no answer, to cancel later. */
  leaveOpen(name) {
    return STREAMS.includes(name) ? this.rpc[name]({}).on('error', () => {}) : this.rpc[name]({}, () => {});
  }

  /** Resolves once the servers have read all that was sent before. */
  roundTrip() {
    return Promise.all([this.get('/ping'), this.call('RefreshToken')]);
  }

  close() {
    this.web.destroy();
    this.rpc.close();
  }
}

async function main({ pem, ports }) {
  const upstream = new RpcClient(ports, pem);
  await upstream.roundTrip();
  onGo(() => {}, { ports: (await serve(pem, upstream)).ports });
}

if (require.main === module) main(JSON.parse(process.argv[2]));

module.exports = { RpcClient, SLOW_MS, blockUntilExists, serve, sleep };
