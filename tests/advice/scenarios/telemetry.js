// Loggers, metrics clients and error reporters.
'use strict';

const { Writable } = require('node:stream');

const { order, orders, times } = require('../data');
const { load } = require('../load');

const PROM_CLIENT = 'https://github.com/prometheus/client_js';

const discard = () => new Writable({ write: (_chunk, _encoding, done) => done() });
const nowhere = { write() {} };

/** A registry that has seen 1,000 requests, labelled with what `routeOf` makes of their ids. */
function registryOf(routeOf) {
  const { Histogram, Registry } = load('prom-client');
  const registry = new Registry();
  const seconds = new Histogram({ name: 'seconds', help: 'Latency', labelNames: ['route'], registers: [registry] });
  times(1000, (id) => seconds.observe({ route: routeOf(id) }, 0.02));
  return registry;
}

module.exports = {
  'winston-format': {
    title: 'winston: `debug` of a large object, below the level',
    change: '`isDebugEnabled()`',
    report: 'https://github.com/winstonjs/winston/issues/1669',
    setup() {
      const { createLogger, format, transports } = load('winston');
      const logger = createLogger({ level: 'info', format: format.json(), transports: [new transports.Stream({ stream: discard() })] });
      const cart = orders(50);
      return {
        fault: () => logger.debug('cart', { cart }), // guilty
        fix: () => logger.isDebugEnabled() && logger.debug('cart', { cart }),
      };
    },
  },
  'winston-pretty-print': {
    title: 'winston: `prettyPrint` of a large object',
    change: '`format.json()`',
    report: 'https://github.com/winstonjs/winston/issues/1458',
    setup() {
      const { createLogger, format, transports } = load('winston');
      const loggerOf = (chosen) => createLogger({ format: chosen, transports: [new transports.Stream({ stream: discard() })] });
      const [pretty, plain] = [format.prettyPrint(), format.json()].map(loggerOf);
      const cart = orders(50);
      return {
        fault: () => pretty.info('cart', { cart }), // guilty
        fix: () => plain.info('cart', { cart }),
      };
    },
  },
  'pino-redact': {
    title: 'pino: `redact` with wildcards',
    change: 'Name the paths',
    report: 'https://github.com/pinojs/pino/blob/main/docs/redaction.md',
    setup() {
      const pino = load('pino');
      const wildcards = pino({ redact: ['password', 'token', 'secret'].flatMap((key) => [`*.${key}`, `*.*.${key}`, `*.*.*.${key}`]) }, nowhere);
      const named = pino({ redact: ['user.password', 'user.token', 'user.secret'] }, nowhere);
      const event = { user: { name: 'Ada', password: 'x' }, cart: orders(20) };
      return {
        fault: () => wildcards.info(event), // guilty
        fix: () => named.info(event),
        ordinary: () => named.info(event),
      };
    },
  },
  'pino-pretty': {
    title: "pino-pretty on the application's thread",
    change: 'Log JSON',
    report: 'https://github.com/pinojs/pino/blob/main/docs/pretty.md',
    setup() {
      const pino = load('pino');
      const [pretty, plain] = [pino(load('pino-pretty')({ destination: discard() })), pino(discard())];
      const event = { order: order(1) };
      return {
        fault: () => pretty.info(event, 'paid'), // guilty
        fix: () => plain.info(event, 'paid'),
      };
    },
  },
  'bunyan-src': {
    title: 'bunyan: `src: true`',
    change: 'Turn it off',
    report: 'https://github.com/trentm/node-bunyan/issues/312',
    minNode: 22, // On Node 20 the option costs nothing.
    setup() {
      const [withSource, plain] = [true, false].map((src) => load('bunyan').createLogger({ name: 'shop', src, stream: nowhere }));
      return {
        fault: () => withSource.info('paid'), // guilty
        fix: () => plain.info('paid'),
        ordinary: () => plain.info('paid'),
      };
    },
  },
  'log4js-call-stack': {
    title: 'log4js: `enableCallStack`',
    change: 'Turn it off',
    report: 'https://github.com/log4js-node/log4js-node/issues/1343',
    setup() {
      const log4js = load('log4js');
      const category = { appenders: ['nowhere'], level: 'info' };
      log4js.configure({
        appenders: { nowhere: { type: { configure: (_config, layouts) => (event) => layouts.basicLayout(event) } } },
        categories: { default: category, located: { ...category, enableCallStack: true } },
      });
      const [located, plain] = [log4js.getLogger('located'), log4js.getLogger()];
      return {
        fault: () => located.info('paid'), // guilty
        fix: () => plain.info('paid'),
        ordinary: () => plain.info('paid'),
      };
    },
  },
  'prom-client-series': {
    title: 'prom-client: a scrape, with ids in a label',
    change: 'Label by route',
    report: `${PROM_CLIENT}/issues/543`,
    setup() {
      const [byPath, byRoute] = [registryOf((id) => `/orders/${id}`), registryOf((id) => `/route${id % 20}/:id`)];
      return {
        fault: async () => await byPath.metrics(), // guilty
        fix: () => byRoute.metrics(),
      };
    },
  },
  'prom-client-series/cluster': {
    title: "prom-client: adding up a cluster's metrics, with ids in a label",
    change: 'Label by route',
    report: `${PROM_CLIENT}/issues/543`,
    async setup() {
      const { AggregatorRegistry } = load('prom-client');
      const byPath = await registryOf((id) => `/orders/${id}`).getMetricsAsJSON();
      const byRoute = await registryOf((id) => `/route${id % 20}/:id`).getMetricsAsJSON();
      return {
        fault: () => AggregatorRegistry.aggregate([byPath, byPath]), // guilty
        fix: () => AggregatorRegistry.aggregate([byRoute, byRoute]),
      };
    },
  },
  'prom-client-summary': {
    title: 'prom-client: `observe` on a Summary',
    change: 'A Histogram',
    report: `${PROM_CLIENT}/pull/234`,
    setup() {
      const { Histogram, Summary } = load('prom-client');
      const options = { name: 'seconds', help: 'Latency', registers: [] };
      const [summary, histogram] = [new Summary({ ...options, maxAgeSeconds: 600, ageBuckets: 5 }), new Histogram(options)];
      const latencies = times(1000, (index) => Math.abs(Math.sin(index)));
      return {
        fault: () => latencies.forEach((seconds) => summary.observe(seconds)), // guilty
        fix: () => latencies.forEach((seconds) => histogram.observe(seconds)),
      };
    },
  },
  'sentry-normalize': {
    title: 'Sentry: a large object in `extra`, with `normalizeDepth: 10`',
    change: 'The default depth',
    report: 'https://github.com/getsentry/sentry-javascript/issues/1395',
    setup() {
      const { ServerRuntimeClient, createTransport } = load('@sentry/core');
      const transport = (options) => createTransport(options, async () => ({ statusCode: 200 }));
      const options = { dsn: 'http://key@127.0.0.1/1', integrations: [], stackParser: () => [], transport };
      const [deep, shallow] = [10, 3].map((normalizeDepth) => new ServerRuntimeClient({ ...options, normalizeDepth }));
      const extra = { response: { data: orders(500) } };
      const capture = (client) => new Promise((resolve) => {
        const stop = client.on('afterSendEvent', () => resolve(stop()));
        client.captureEvent({ message: 'failed', extra }); // guilty
      });
      return { fault: () => capture(deep), fix: () => capture(shallow) };
    },
  },
  'bluebird-long-traces': {
    title: 'Bluebird: long stack traces, which `NODE_ENV=development` turns on',
    change: '`NODE_ENV=production`',
    report: 'https://github.com/petkaantonov/bluebird/issues/676',
    env: { NODE_ENV: 'development' },
    fixEnv: { NODE_ENV: 'production' },
    setup() {
      const Bluebird = load('bluebird');
      const ids = times(10_000, (id) => id);
      return {
        fault: () => Bluebird.all(ids.map((id) => Bluebird.resolve(id).then(String))), // guilty
      };
    },
  },
};
