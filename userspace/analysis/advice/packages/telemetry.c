/* Loggers, metrics clients and error reporters. */
#include "userspace/analysis/advice/row.h"

static const struct advice_row rows[] = {
	{ .id = "winston-pretty-print",
	  .clues = { { 50, .in = "logform/*pretty-print.js" } },
	  .why = "winston's prettyPrint format runs util.inspect on each entry.",
	  .fix = "Log JSON, and make it pretty when it is read. Log a few fields in place of whole "
		 "objects.",
	  .code = "createLogger({ format: format.json() })" },
	{ .id = "winston-format",
	  .clues = { { 50, .in = "winston/*logger.js#*_transform", .calling = "logform/*",
		       .not_in = "winston-transport/*", .with_callbacks = true } },
	  .why = "winston is formatting log entries. It does so even for a level that is off.",
	  .fix = "Log a few fields in place of whole objects, and drop costly formats. If this "
		 "level is off, check that before the call.",
	  .code = "if (logger.isDebugEnabled()) logger.debug('cart', { id: cart.id });" },
	{ .id = "pino-redact",
	  .clues = { { 50, .in = "@pinojs/redact/*,slow-redact/*,fast-redact/*" },
		     { 10, .in = "@pinojs/redact/*,slow-redact/*,fast-redact/"
				 "*#*ildcard*,*nestedRedact,*groupRedact" } },
	  .why = "Each wildcard in pino's redact paths makes it walk the logged object again.",
	  .fix = "Name the paths in full, or log smaller objects.",
	  .code = "pino({ redact: ['req.headers.authorization', 'user.password'] })" },
	{ .id = "pino-pretty",
	  .clues = { { 45, .in = "pino-pretty/*" } },
	  .why = "pino-pretty parses and formats each line again, on this thread.",
	  .fix = "Log plain JSON in production, and pipe it through pino-pretty to read it.",
	  .code = "const logger = pino(); // node app.js | pino-pretty" },
	{ .id = "bunyan-src",
	  .clues = { { 35, .in = "bunyan/*#*getCaller3Info" } },
	  .why = "With src: true, bunyan captures a stack trace for every entry.",
	  .fix = "Turn that option off in production.",
	  .code = "bunyan.createLogger({ name, src: false })" },
	{ .id = "log4js-call-stack",
	  .clues = { { 35, .in = "log4js/lib/logger.js#*_log",
		       .calling = "log4js/*#*ParseCallStack|builtin#Error|native#" V8
				  "Builtin_Error*," V8 "ErrorUtils::*" } },
	  .why = "With enableCallStack, log4js captures and parses a stack trace for every entry.",
	  .fix = "Turn that option off in production, with the layout's %f, %l and %s that need "
		 "it.",
	  .code = "categories: { default: { appenders, level, enableCallStack: false } }" },

	{ .id = "prom-client-summary",
	  .clues = { { 45,
		       .in = "prom-client/lib/summary.js,prom-client/lib/timeWindowQuantiles.js",
		       .calling = "tdigest/*" } },
	  .why = "A Summary keeps a t-digest for each label set and age bucket, and updates them "
		 "for "
		 "each value.",
	  .fix = "Use a Histogram, and compute quantiles in Prometheus with histogram_quantile().",
	  .code = "new Histogram({ name, help, buckets: [0.01, 0.1, 1, 10] })" },
	{ .id = "prom-client-series",
	  .clues = { { 50,
		       .in = "prom-client/lib/registry.js,prom-client/lib/cluster.js,prom-client/"
			     "lib/metricAggregators.js|prom-client/lib/histogram.js#*get*",
		       .not_in = "prom-client/lib/metrics/*" } },
	  .why = "A scrape goes through a great many time series. Usually a label holds ids or raw "
		 "paths, and each new value adds series for good.",
	  .fix = "Find the metric with the most lines in /metrics, and give its labels few values, "
		 "such as the route in place of the URL.",
	  .code = "histogram.observe({ route: req.route.path }, seconds)" },

	{ .id = "sentry-normalize",
	  .clues = { { 40, .in = "@sentry/core/*/normalize.*,@sentry/utils/*/normalize.*" } },
	  .why = "Sentry is copying large objects that were attached to an event or a breadcrumb.",
	  .fix = "Attach a few fields in place of whole responses or models, and keep "
		 "normalizeDepth "
		 "low.",
	  .code = "Sentry.init({ normalizeDepth: 3 })" },
	{ .id = "bluebird-long-traces",
	  .clues = { { 35, .in = "bluebird/*#*CapturedTrace,*longStackTraces*" } },
	  .why = "Bluebird captures a stack trace for every promise. NODE_ENV=development, "
		 "BLUEBIRD_DEBUG and Promise.config() turn that on.",
	  .fix = "Set NODE_ENV=production, and remove longStackTraces: true and BLUEBIRD_DEBUG." },
};

ADVICE_TABLE(telemetry_advice, rows);
