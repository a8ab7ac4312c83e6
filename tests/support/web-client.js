// The client's side of programs/web-service.js, and the scoring of what loopscope says of it.
'use strict';

const { execFileSync } = require('node:child_process');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const path = require('node:path');
const tls = require('node:tls');

const { observe } = require('./loopscope');
const { nowMs } = require('./program');
const { overlapping } = require('./report');
const { withTarget } = require('./target');

const webService = require.resolve('../e2e/programs/web-service');
const blockingCalls = [
  'GET /at-once/7',
  'POST /after-body',
  'GET /after-timer',
  'GET /after-file',
  'GET /between-awaits',
  'GET /ask-for-job',
];
const BYSTANDERS = 6;
// A stall that the load starves of CPU is rightly blamed on no request.
const favoured = ['nice', '-n', '-15'];

/** The path of a new file with a key and its certificate. */
function makeCertificate(dir) {
  const file = path.join(dir, 'localhost.pem');
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost';
  execFileSync('openssl', [...request.split(' '), '-keyout', file, '-out', file], { stdio: 'pipe' });
  return file;
}

function newTrace() {
  const traceId = randomBytes(16).toString('hex');
  return { traceId, traceparent: `00-${traceId}-00f067aa0ba902b7-01` };
}

/** One connection, with no HTTP client whose own work would count in the time. */
class BareClient {
  constructor(port, isTls) {
    this.socket = (isTls ? tls : net).connect({ port, host: '127.0.0.1', rejectUnauthorized: false });
    this.socket.setNoDelay().unref().on('error', () => {});
  }

  /** For an answer that comes in one piece. Gives { traceId, durationMs }. */
  async call(line) {
    const { traceId, traceparent } = newTrace();
    if (this.socket.connecting) await once(this.socket, 'connect');
    const startMs = nowMs();
    this.socket.write(`${line} HTTP/1.1\r\nHost: x\r\ntraceparent: ${traceparent}\r\n\r\n`);
    await once(this.socket, 'data');
    return { traceId, durationMs: nowMs() - startMs };
  }
}

class WebClient {
  constructor(port, isTls) {
    this.port = port;
    this.protocol = isTls ? https : http;
    this.agent = new this.protocol.Agent({ keepAlive: true, rejectUnauthorized: false });
  }

  /** For "GET /path". Gives { traceId, status }. */
  call(line, { body = line.startsWith('POST') ? '{}' : undefined, headers } = {}) {
    const [method, target] = line.split(' ');
    const { traceId, traceparent } = newTrace();
    return new Promise((resolve, reject) => {
      const request = this.protocol.request(
        {
          host: '127.0.0.1',
          port: this.port,
          agent: this.agent,
          method,
          path: target,
          headers: headers ?? { traceparent, 'content-type': 'application/json' },
        },
        (response) => {
          response.resume().on('end', () => resolve({ traceId, status: response.statusCode }));
        },
      );
      request.on('error', reject).end(body);
    });
  }

  /** Keeps several harmless requests going while `work` runs. */
  async underLoad(work) {
    let isBusy = true;
    const bystanders = Array.from({ length: BYSTANDERS }, async (_, number) => {
      while (isBusy) await this.call(number ? `GET /users/${number}` : 'GET /ping');
    });
    try {
      return await work();
    } finally {
      isBusy = false;
      await Promise.all(bystanders);
    }
  }
}

/**
 * Calls each of `lines` under load, `rounds` times. `args` are the service's, and `flags` loopscope's.
 * Gives the report, and for each block of the service
 * { route, cause, named, inferred }, where `named` is the route that loopscope blamed, or null.
 */
function blameUnderLoad({ version, args, flags, lines, rounds }) {
  return withTarget(webService, { version, args, wrapper: favoured }, async (target) => {
    const client = new WebClient(target.ready.port);
    const during = () =>
      client.underLoad(async () => {
        // The SDK looks for a lease every 100 ms.
        for (let warmUp = 0; warmUp < 30; warmUp++) await client.call('GET /users/0');
        for (let round = 0; round < rounds; round++) {
          for (const line of lines) {
            await client.call(line);
            await client.call('GET /users/0');
          }
        }
      });
    // A favoured target would else keep loopscope from reading its heap in time.
    const { report } = await observe(target, { args: flags, during, wrapper: favoured });
    const blames = (await target.run()).blocks.map((block) => {
      const { cause, request } = overlapping(report.stalls, block) ?? {};
      return { route: block.route, cause, named: request?.route ?? null, inferred: request?.inferred };
    });
    return { report, blames };
  });
}

module.exports = { BareClient, WebClient, blameUnderLoad, blockingCalls, favoured, makeCertificate, webService };
