// How much of their queries' time concurrent requests are charged with, and how much wrongly.
'use strict';

const { finish, newNetwork } = require('../../support/inspected');
const { startPostgres } = require('../../support/databases');
const { askShop, chargesOf, queriesMs, shop, sum } = require('../../support/shop');

// A report keeps a hundred in full.
const REQUEST_COUNT = 96;
const POOL_SIZES = [10, 3];

/** The same every time: one to four steps of 5 to 25 ms, of which a quarter are timers. */
function plannedPaths() {
  let state = 1;
  const below = (limit) => (state = (state * 48271) % 0x7fffffff) % limit;
  const step = () => `${below(4) ? 'q' : 't'}${5 + below(21)}`;
  const path = () => `/${below(2) ? 'own' : 'pooled'}/${Array.from({ length: 1 + below(4) }, step)}`;
  return Object.fromEntries(Array.from({ length: REQUEST_COUNT }, (_, index) => [`request-${index}`, path()]));
}

async function measure(scope, network, version, [port, way, poolSize]) {
  const paths = plannedPaths();
  const target = await network.start({ script: shop, version, args: [port, way, poolSize] });
  const loopscope = await network.watch([target.pid, '--requests', '--slow', 0]);
  await askShop(scope, network, target, { lease: '/leased/t0' });
  const awaited = await askShop(scope, network, target, paths);
  const { requests } = await finish(loopscope);
  await target.kill();

  const charges = Object.entries(paths).map(([id, path]) => ({
    askedMs: sum(queriesMs(path)),
    ...chargesOf(requests.find(({ traceId }) => traceId === id), `127.0.0.1:${port}`, awaited[id]),
  }));
  const share = (of) => `${((100 * sum(charges.map(of))) / sum(charges.map(({ askedMs }) => askedMs))).toFixed(1)}%`;
  return [share(({ askedMs, waitedMs }) => Math.min(askedMs, waitedMs)), share(({ wrongMs }) => wrongMs)];
}

async function waits({ version }) {
  const [rows, cleanups] = [[], []];
  const scope = { after: (cleanup) => cleanups.unshift(cleanup) };
  try {
    const network = await newNetwork(scope);
    const port = await startPostgres(scope, network);
    for (const poolSize of POOL_SIZES) {
      for (const way of ['plain', 'sdk']) {
        rows.push([poolSize, way === 'sdk' ? 'Yes' : 'No', ...(await measure(scope, network, version, [port, way, poolSize]))]);
      }
    }
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
  return {
    heading: 'Waits for PostgreSQL',
    note: 'Eight clients. Half of the requests use pool.query(), and half pool.connect().',
    columns: ['Connections', 'SDK', 'Named', 'Charged wrongly'],
    rows,
  };
}

module.exports = { sections: { waits } };
