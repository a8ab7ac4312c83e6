// An OTLP/HTTP receiver on loopback. It decodes with the code that the OpenTelemetry project
// generates from its own protobuf definitions.
'use strict';

const { once } = require('node:events');
const http = require('node:http');
const https = require('node:https');
const { buffer } = require('node:stream/consumers');
const zlib = require('node:zlib');

const { collector } = require('@opentelemetry/otlp-transformer/build/src/generated/root').opentelemetry.proto;

const SIGNALS = {
  spans: {
    Request: collector.trace.v1.ExportTraceServiceRequest,
    Response: collector.trace.v1.ExportTraceServiceResponse,
    lists: ['resourceSpans', 'scopeSpans', 'spans'],
  },
  logs: {
    Request: collector.logs.v1.ExportLogsServiceRequest,
    Response: collector.logs.v1.ExportLogsServiceResponse,
    lists: ['resourceLogs', 'scopeLogs', 'logRecords'],
  },
};
const ID_KEYS = ['traceId', 'spanId', 'parentSpanId'];

/** JSON goes through the binary form, which loses whatever the definitions do not have. */
function decode({ Request }, type, body) {
  const withIds = (key, value) => (ID_KEYS.includes(key) ? Buffer.from(value, 'hex') : value);
  const bytes =
    type === 'application/json' ? Request.encode(Request.fromObject(JSON.parse(body, withIds))).finish() : body;
  return Request.toObject(Request.decode(bytes), { longs: String });
}

const valueOf = (value) => (value.intValue ? Number(value.intValue) : Object.values(value)[0]);

function attributesOf({ attributes = [] }) {
  const result = Object.fromEntries(attributes.map(({ key, value }) => [key, valueOf(value)]));
  if (Object.keys(result).length < attributes.length) throw new Error('an attribute is there twice');
  return result;
}

function withHexIds(record) {
  const ids = ID_KEYS.filter((key) => record[key]).map((key) => [key, Buffer.from(record[key]).toString('hex')]);
  return { ...record, ...Object.fromEntries(ids) };
}

function recordsOf({ lists: [resources, scopes, records] }, message) {
  return message[resources].flatMap((group) =>
    group[scopes].flatMap((scoped) =>
      scoped[records].map((record) => ({
        ...withHexIds(record),
        ...(record.links && { links: record.links.map(withHexIds) }),
        ...(record.body && { body: valueOf(record.body) }),
        attributes: attributesOf(record),
        resource: attributesOf(group.resource),
        scope: scoped.scope.name,
      })),
    ),
  );
}

/**
 * Starts one that ends with the test. It has `url`, all `posts`, and the `spans` and `logs` that it
 * accepted. `tls` has the options of an HTTPS server. `answer(post, response)` may answer a post
 * itself, or leave it unanswered, and then returns true.
 */
async function startCollector(t, { tls, answer = () => false } = {}) {
  const seen = { posts: [], spans: [], logs: [] };
  const serve = async (request, response) => {
    const { headers, url } = request;
    const raw = await buffer(request).catch(() => undefined);
    if (!raw) return;
    const signal = url.includes('logs') ? 'logs' : 'spans';
    const body = headers['content-encoding'] === 'gzip' ? zlib.gunzipSync(raw) : raw;
    const records = recordsOf(SIGNALS[signal], decode(SIGNALS[signal], headers['content-type'], body));
    const tryNumber = 1 + seen.posts.filter((post) => post.body.equals(body)).length;
    const post = { signal, url, headers, body, records, tryNumber, atMs: Date.now(), socket: request.socket };
    seen.posts.push(post);
    response.setHeader('content-type', headers['content-type']);
    if (answer(post, response)) return;
    seen[signal].push(...records);
    response.end(headers['content-type'] === 'application/json' ? '{}' : '');
  };
  const server = tls ? https.createServer(tls, serve) : http.createServer(serve);
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  seen.port = server.address().port;
  seen.url = `http${tls ? 's' : ''}://127.0.0.1:${seen.port}`;
  return seen;
}

/** The body of an answer to `post`, from an object such as { partialSuccess }. */
function responseTo(post, fields) {
  const { Response } = SIGNALS[post.signal];
  if (post.headers['content-type'] === 'application/json') return JSON.stringify(fields);
  return Response.encode(Response.fromObject(fields)).finish();
}

/** The environment for loopscope: these OTEL_* variables, and none of the machine's own. */
function otelEnv(variables = {}) {
  const own = Object.keys(process.env).filter((name) => name.startsWith('OTEL_'));
  return { ...Object.fromEntries(own.map((name) => [name, undefined])), ...variables };
}

module.exports = { otelEnv, responseTo, startCollector };
