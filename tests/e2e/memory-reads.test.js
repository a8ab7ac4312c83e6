// A read just below the main stack grows it on older kernels, and newer ones log a backtrace.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { startLoopscope, versions, withTarget } = require('../support');
const { scratchDir } = require('../support/deployed');

const primes = require.resolve('./programs/primes');
const ROOM_TO_GROW = 8 * 2 ** 20;

const hex = (digits) => parseInt(digits, 16);

for (const version of versions.latest) {
  test(`Node ${version}: nothing is read where the main stack has yet to grow`, (t) =>
    withTarget(primes, { version }, async ({ pid }) => {
      const calls = `${scratchDir(t)}/calls`;
      const wrapper = ['strace', '-e', 'trace=process_vm_readv', '-s', 1, '-o', calls];
      await startLoopscope([pid, '--json', '-d', 0.1], { wrapper }).report();

      const maps = fs.readFileSync(`/proc/${pid}/maps`, 'utf8');
      const [start, end] = /^(\w+)-(\w+) .*\[stack\]$/m.exec(maps).slice(1).map(hex);
      const reads = fs.readFileSync(calls, 'utf8').matchAll(/\], \d+, \[\{iov_base=0x(\w+)/g);
      const addresses = Array.from(reads, ([, address]) => hex(address));
      const within = (low, high) => addresses.filter((address) => address >= low && address < high);
      assert.notDeepEqual(within(start, end), []);
      assert.deepEqual(within(start - ROOM_TO_GROW, start), []);
    }));
}
