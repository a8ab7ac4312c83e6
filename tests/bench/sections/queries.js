// What following database calls costs, beside OpenTelemetry's auto-instrumentation.
'use strict';

const { once } = require('node:events');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

const { startDatabase } = require('../../support/databases');
const { compare } = require('../paired');
const { asLoss, mean, meanRatio, trimmedMean } = require('../statistics');
const { tools } = require('../tools');
const { ask, withPausedTarget, withTwins } = require('../workloads');

const PAIRS = 240;
const BLOCK_PAIRS = 20;
// The database shares a core with the load, so windows go by requests, not by the clock.
const WINDOW_REQUESTS = 150;
const WARM_UP_REQUESTS = 8000;
const LOOK_MS = 25;

/** Requests for each second of the target's CPU time. */
async function measureRequests(target, cnt) {
  const start = await ask(target, 'mark');
  for (;;) {
    await sleep(LOOK_MS);
    const end = await ask(target, 'mark');
    if (end.count - start.count >= cnt) return { value: ((end.count - start.count) * 1000) / (end.cpuMs - start.cpuMs) };
  }
}

const measureWindow = (target) => measureRequests(target, WINDOW_REQUESTS);

/** As its documentation says, but with no search for a cloud, and only traces sent. */
const traced = (collectorPort) => ({
  flags: ['--require', require.resolve('@opentelemetry/auto-instrumentations-node/register')],
  env: {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collectorPort}`,
    OTEL_NODE_RESOURCE_DETECTORS: 'env',
    OTEL_METRICS_EXPORTER: 'none',
    OTEL_LOGS_EXPORTER: 'none',
  },
});

/** It must be in the process from the start, so its twin cannot be swapped with the plain one. */
async function compareTraced(plain, tracedTwin, pairs) {
  const window = async (twin) => (await twin.working(() => measureWindow(twin))).value;
  const blocks = [];
  while (blocks.length < Math.max(4, pairs / BLOCK_PAIRS / 2)) {
    const logs = [];
    while (logs.length < BLOCK_PAIRS) logs.push(Math.log((await window(tracedTwin)) / (await window(plain))));
    blocks.push(Math.exp(trimmedMean(logs)));
  }
  return meanRatio(blocks);
}

async function queries(settings) {
  const pairs = settings.pairs ?? PAIRS;
  const database = await startDatabase('postgres');
  let exportCnt = 0;
  const collector = http.createServer((request, response) => {
    exportCnt++;
    request.resume().on('end', () => response.end());
  });
  const withService = (options) => (use) =>
    withPausedTarget({ file: 'queries.js', connections: 32, args: [database.url], ...options }, settings.version, async (target) => {
      await target.working(() => measureRequests(target, WARM_UP_REQUESTS));
      return use(target);
    });
  try {
    await once(collector.listen(0, '127.0.0.1'), 'listening');
    const [ours, theirs] = await withTwins(withService(), async (twins) => [
      await compare(twins, tools.requests, { ...settings, pairs }, measureWindow),
      await withService(traced(collector.address().port))((twin) => compareTraced(twins[0], twin, pairs)),
    ]);
    if (!exportCnt) throw new Error('OpenTelemetry sent no spans');
    const share = (own, other) => ((1 - ours.ratio[own]) / (1 - theirs[other])).toFixed(2);
    return {
      heading: 'Database calls',
      note: 'Express and a `pg` pool, five queries a request, 32 connections. By the CPU time of the service, with 95% confidence intervals.',
      columns: ['Requests a CPU-second', 'Lost to `--requests`', 'Lost to OpenTelemetry', 'Ratio of the losses'],
      rows: [
        [
          Math.round(mean(ours.off.map(({ value }) => value))).toLocaleString('en-US'),
          asLoss(ours.ratio),
          asLoss(theirs),
          `${share('value', 'value')} (${share('high', 'low')} to ${share('low', 'high')})`,
        ],
      ],
    };
  } finally {
    collector.close();
    collector.closeAllConnections();
    await database.stop();
  }
}

module.exports = { sections: { queries } };
