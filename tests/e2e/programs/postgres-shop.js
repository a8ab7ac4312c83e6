// A service in front of PostgreSQL. The arguments are its port, "sdk" for spans, and the size of
// the pool. /own/q300,t50 makes a query of 300 ms on a connection that it takes out, and
// then sleeps for 50; /pooled/... uses pool.query(). The answer is when it awaited the database.
'use strict';

const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

const { Pool } = require('pg');

const { announce, nowMs } = require('../../support/program');
const { tracing } = require('../../support/tracing');

const { span, trace, untilRecorded } = tracing(process.argv[3]);
const pool = new Pool({ host: '127.0.0.1', port: Number(process.argv[2]), user: 'shop', database: 'postgres', max: Number(process.argv[4]) });
const SQL = "SELECT 'PLANTED', pg_sleep($1)";

async function findOrders(seconds) {
  const client = await pool.connect();
  try {
    return await client.query(SQL, [seconds]); // query
  } finally {
    client.release(); // release
  }
}

async function play(style, steps) {
  const awaited = [];
  for (const step of steps) {
    const [startMs, ms] = [nowMs(), Number(step.slice(1))];
    if (step[0] === 't') {
      await span('pause', () => sleep(ms));
    } else {
      await span('query', () => (style === 'pooled' ? pool.query(SQL, [ms / 1000]) : findOrders(ms / 1000))); // pooled
      awaited.push({ startMs, durationMs: nowMs() - startMs });
    }
  }
  return awaited;
}

const server = http.createServer(async (request, response) => {
  const [, style, steps] = request.url.split('/');
  const answer = async () => response.end(JSON.stringify(await play(style, steps.split(','))));
  if (style === 'leased') await untilRecorded();
  trace(request.headers['x-request-id'], answer);
});
server.listen(0, '127.0.0.1', () => announce({ port: server.address().port }));
