// The target of heap_test.c: answers each command on standard input with one number.
// With an argument, it does so in a worker with that many MiB of old generation.
'use strict';

const fs = require('node:fs');
const v8 = require('node:v8');
const { Worker, isMainThread } = require('node:worker_threads');

const kept = { last: null, list: null };
const arrayBytes = (length) => 48 + 8 * length;

const commands = {
  // V8 starts each line of its trace with the Isolate's address.
  trace() {
    v8.setFlagsFromString('--trace-gc');
    globalThis.gc();
    v8.setFlagsFromString('--no-trace-gc');
    return 0;
  },
  discard(count, length) {
    for (let i = 0; i < count; i++) kept.last = new Array(length);
    return count * arrayBytes(length);
  },
  retain(count, length) {
    for (let i = 0; i < count; i++) {
      const link = new Array(length);
      link[0] = kept.list;
      kept.list = link;
    }
    return count * arrayBytes(length);
  },
  // Leaves the first number of bytes in a Buffer after a collection, and then adds the second.
  buffers(heldBytes, addedBytes) {
    kept.list = Buffer.alloc(heldBytes);
    globalThis.gc();
    kept.last = Buffer.alloc(addedBytes);
    return heldBytes;
  },
  release() {
    kept.last = kept.list = null;
    return 0;
  },
  collect() {
    globalThis.gc();
    return v8
      .getHeapSpaceStatistics()
      .filter((space) => !/^(new|read_only)_/.test(space.space_name))
      .reduce((sum, space) => sum + space.space_used_size, 0);
  },
};

function serve() {
  const buffer = Buffer.alloc(100);
  for (let size; (size = fs.readSync(0, buffer)) > 0; ) {
    const [name, ...numbers] = buffer.toString('latin1', 0, size).trim().split(' ');
    fs.writeSync(1, `${commands[name](...numbers.map(Number))}\n`);
  }
}

if (isMainThread && process.argv[2]) {
  new Worker(__filename, { resourceLimits: { maxOldGenerationSizeMb: Number(process.argv[2]) } });
} else {
  serve();
}
