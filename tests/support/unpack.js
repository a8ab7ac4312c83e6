// A recording as text, to search for what must not be in it.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const { nodePath } = require('./nodes');

/**
 * The records of every shard. Blocks are the pieces of a zstd frame; see
 * docs/internals/recording-format.md.
 */
function unpack(dir) {
  return fs.readdirSync(dir).map((name) => {
    const shard = fs.readFileSync(path.join(dir, name));
    const sections = { 1: [], 2: [] };
    const endOf = (at) => at + 12 + shard.readUInt32LE(at + 8);
    // The bits of the trace index that follows may look like a section's number.
    const isBlock = (at) => at + 12 <= shard.length && shard.readUInt32LE(at + 4) in sections && endOf(at) <= shard.length;
    for (let at = 128; isBlock(at); at = endOf(at)) {
      sections[shard.readUInt32LE(at + 4)].push(shard.subarray(at + 12, endOf(at)));
    }
    const inflate =
      'const z = zlib.createZstdDecompress().on("error", () => {}); process.stdin.pipe(z).pipe(process.stdout)';
    const records = Object.values(sections).map((blocks) =>
      execFileSync(nodePath(), ['-e', inflate], { input: Buffer.concat(blocks) }),
    );
    return Buffer.concat([shard, ...records]).toString('latin1');
  });
}

module.exports = { unpack };
