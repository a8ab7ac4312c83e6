// Has a secret wherever loopscope looks. Each of them holds "planted", in some case.
'use strict';

const { execFileSync } = require('node:child_process');
const { pbkdf2Sync } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

const { onGo, repeat, sayBlocking, timed } = require('../../support/program');
const { tracing } = require('../../support/tracing');

const { span, trace, untilRecorded } = tracing('sdk');
const JWT = 'eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.PLANTEDsignature';
const file = `${process.env.SCRATCH}/planted.ann@example.com`;
const inline = 'data:text/javascript,export function spin(end) { while (performance.now() < end); }%0A//planted';

function hashPassword() {
  pbkdf2Sync('plantedword', 'salt', 600_000, 64, 'sha512');
}

const server = http.createServer((request, response) =>
  trace(undefined, async () => {
    if (request.url?.startsWith('/users/')) {
      await span('mail planted.bob@example.org', hashPassword);
      await get('/hooks/T0PLANTED/planted.eve%40example.org');
    } else {
      await sleep(80);
    }
    response.end();
  }),
);

/**
 * @param {string} path
 * @param {http.OutgoingHttpHeaders} [headers]
 */
async function get(path, headers) {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  const [response] = await once(http.get({ host: '127.0.0.1', port, path, headers }), 'response');
  await once(response.resume(), 'end');
}

async function leak() {
  const { spin } = await import(inline);
  await untilRecorded();
  await get(`/users/42/reset/${JWT}`, { 'x-request-id': JWT });
  await get('/verify/planted7');
  await timed(() => spin(performance.now() + 100));
  await timed(() => repeat(() => /^(a+)+$|ghp_PLANTED0123456789/.test(`${'a'.repeat(20)}!`), 100));
  await timed(() => repeat(() => fs.readFileSync(file), 100));
  await timed(() => execFileSync('sh', ['-c', 'sleep 0.1', '-pplanted']));
}

function hang() {
  sayBlocking();
  for (;;) pbkdf2Sync('plantedword', 'salt', 200_000, 64, 'sha512');
}

fs.writeFileSync(file, Buffer.alloc(8 << 20));
server.listen(0, '127.0.0.1', () => onGo(process.env.HANG ? () => timed(hang) : leak));
