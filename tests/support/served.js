// `loopscope serve`, and folders of recordings for it.
'use strict';

const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { buffer } = require('node:stream/consumers');
const zlib = require('node:zlib');

const { startLoopscope } = require('./loopscope');

const HEADER = { bytes: 128, checksum: 12, id: 16, wall: 48, host: 64 };
const PATIENCE_MS = 60_000;

/** A gzip stream ends with it, and Node 18 has no other way to it. */
const crc32 = (bytes) => zlib.gzipSync(bytes).subarray(-8).readUInt32LE();

const shardsOf = (dir) =>
  fs
    .readdirSync(dir)
    .filter((name) => name.endsWith('.shard'))
    .sort();

/**
 * Makes another recording of one, as if an agent had begun it there at `startMs`, and with `host` in
 * its headers if given.
 */
function copyRecording(from, to, { startMs, host }) {
  const id = randomBytes(8);
  id.writeUInt32LE(crc32(path.basename(to)));
  let shiftNs;
  fs.mkdirSync(to, { recursive: true });
  for (const name of shardsOf(from)) {
    const bytes = fs.readFileSync(path.join(from, name));
    const wallNs = bytes.readBigUInt64LE(HEADER.wall);
    shiftNs ??= BigInt(startMs) * 1_000_000n - wallNs;
    bytes.writeBigUInt64LE(wallNs + shiftNs, HEADER.wall);
    id.copy(bytes, HEADER.id);
    if (host) bytes.fill(0, HEADER.host, HEADER.bytes).write(host, HEADER.host);
    bytes.writeUInt32LE(0, HEADER.checksum);
    bytes.writeUInt32LE(crc32(bytes.subarray(0, HEADER.bytes)), HEADER.checksum);
    fs.writeFileSync(path.join(to, name), bytes);
  }
}

/**
 * Starts a server on a free port. The result also has `url` as it was printed, its `token`,
 * `urlOf` for other pages, and `get` and `listing` to ask it.
 */
async function startServer(dir, args = [], options = {}) {
  const server = startLoopscope(['serve', dir, '--listen', '0', ...args], options);
  const line = await server.waitForLine(/^Serving /, { fd: 2 });
  server.url = line.match(/http:\S+/)[0];
  const { hostname, port, hash } = new URL(server.url);
  server.token = hash.split('#token=')[1];
  server.urlOf = (page, query = {}) =>
    new URL(`${page}?${new URLSearchParams(query)}${hash}`, server.url).href;

  /** The path is sent as it is. `request` has options of http.request, and may have a `token`. */
  server.get = async (target, { token = server.token, ...request } = {}) => {
    const headers = { ...(token && { authorization: `Bearer ${token}` }), ...request.headers };
    const options = { hostname, port, path: target, agent: false, ...request, headers };
    const sent = http.request(options).end();
    const [response] = await once(sent, 'response');
    const text = String(await buffer(response));
    return { status: response.statusCode, headers: response.headers, text };
  };

  /** Asks until every summary is there, and `isReady` holds for the recordings, by name. */
  server.listing = async (query = {}, isReady = () => true) => {
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
      const { text } = await server.get(`/api/recordings?${new URLSearchParams(query)}`);
      const { partial, unread, recordings } = JSON.parse(text);
      const byName = Object.fromEntries(recordings.map((one) => [one.name, one]));
      const isRead = !partial && !unread && recordings.every(({ summary }) => summary);
      if (isRead && isReady(byName)) return byName;
    }
    throw server.failure('never gave the listing that was awaited');
  };
  return server;
}

module.exports = { copyRecording, shardsOf, startServer };
