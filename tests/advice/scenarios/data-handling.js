// Costly ways to copy, compare, sort, match or convert data.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');
const { inspect, isDeepStrictEqual } = require('node:util');

const { orders, times } = require('../data');
const { scenario } = require('../shorthand');

const shuffled = (count) => times(count, (index) => (index * 7919) % count);

module.exports = {
  'json-deep-copy': scenario('A deep copy through JSON, to change one field', 'Copy what changes', () => {
    const state = { orders: orders(500), user: { name: 'a' } };
    const text = JSON.stringify(state);
    return {
      fault: () => (JSON.parse(JSON.stringify(state)).user.name = 'b'), // guilty
      fix: () => ({ ...state, user: { ...state.user, name: 'b' } }),
      ordinary: () => JSON.parse(text),
    };
  }),
  'json-comparison': scenario('Finding duplicates by comparing JSON', 'A Set of the strings', () => {
    const all = orders(60);
    const same = (a, b) => JSON.stringify(a) === JSON.stringify(b); // guilty
    return {
      fault: () => all.filter((order, index) => all.findIndex((other) => same(order, other)) === index),
      fix: () => new Set(all.map((order) => JSON.stringify(order))),
    };
  }),
  'json-of-buffer': scenario('`JSON.stringify` of a Buffer', 'Base64', () => {
    const file = { name: 'scan.png', data: Buffer.alloc(200000, 200) };
    return {
      fault: () => JSON.stringify(file), // guilty
      fix: () => JSON.stringify({ ...file, data: file.data.toString('base64') }),
    };
  }),
  'json-reviver': scenario('`JSON.parse` with a reviver', 'Convert afterwards', () => {
    const text = JSON.stringify(orders(500));
    return {
      fault: () => JSON.parse(text, (key, value) => (key === 'id' ? BigInt(value) : value)), // guilty
      fix: () => JSON.parse(text).map((order) => ((order.id = BigInt(order.id)), order)),
    };
  }),
  'json-many-small': scenario('The same settings parsed for each row', 'Parse once', () => {
    const [text, large] = [JSON.stringify(orders(10)), JSON.stringify(orders(5000))];
    const settings = JSON.parse(text);
    return {
      fault: () => JSON.parse(text).length, // guilty
      fix: () => settings.length,
      ordinary: () => JSON.parse(large),
    };
  }),
  'deep-equality': scenario('Finding duplicates by `isDeepStrictEqual`', 'A Set of keys', () => {
    const all = orders(200);
    return {
      fault: () => all.filter((order) => all.some((other) => isDeepStrictEqual(order, other))), // guilty
      fix: () => new Set(all.map((order) => JSON.stringify(order))),
    };
  }),
  'object-inspection': scenario('`inspect` for a log line that is dropped', 'Check the level first', () => {
    const all = orders(20);
    const log = Object.assign((line) => line.length, { enabled: false });
    return {
      fault: () => log(inspect(all, { depth: null })), // guilty
      fix: () => log.enabled && log(inspect(all, { depth: null })),
    };
  }),
  'structured-clone': scenario('`structuredClone`, to change one field', 'Copy what changes', () => {
    const state = { orders: orders(500), user: { name: 'a' } };
    return {
      fault: () => (structuredClone(state).user.name = 'b'), // guilty
      fix: () => ({ ...state, user: { ...state.user, name: 'b' } }),
    };
  }),
  'byte-by-byte': scenario('A binary string built by `fromCharCode`', '`Buffer`', () => {
    const bytes = new Uint8Array(100000).fill(65);
    return {
      fault() {
        let binary = '';
        for (let index = 0; index < bytes.length; index++) binary += String.fromCharCode(bytes[index]); // guilty
        return binary;
      },
      fix: () => Buffer.from(bytes).toString('latin1'),
    };
  }),
  'busy-wait': scenario('Waiting in a loop on `Date.now()`', 'A timer', () => ({
    fault() {
      const end = Date.now() + 10;
      while (Date.now() < end); // guilty
    },
    fix: () => sleep(10),
    ordinary() {
      const end = Date.now() + 10;
      while (Date.now() < end) {
        shuffled(1000).reverse();
      }
    },
  })),
  'sort-keys': scenario('Dates parsed in a comparator', 'Parse each once', () => {
    const dates = shuffled(2000).map((day) => new Date(day * 864e5).toISOString());
    const numbers = shuffled(2000);
    return {
      fault: () => [...dates].sort((a, b) => new Date(a) - new Date(b)), // guilty
      fix: () => dates.map((date) => [Date.parse(date), date]).sort((a, b) => a[0] - b[0]),
      ordinary: () => [...numbers].sort((a, b) => a - b),
    };
  }),
  'sort-repeated': scenario('Sorting after each addition', 'Sort once', () => {
    const scores = shuffled(3000);
    const large = shuffled(100000);
    return {
      fault() {
        const ranking = scores.slice(0, 2500);
        for (const score of scores.slice(2500)) {
          ranking.push(score);
          ranking.sort((a, b) => a - b); // guilty
        }
      },
      fix: () => [...scores].sort((a, b) => a - b),
      ordinary: () => [...large].sort((a, b) => a - b),
    };
  }),
  sort: scenario('Sorting everything for the largest', 'One pass', () => {
    const scores = shuffled(100000);
    return {
      fault: () => [...scores].sort((a, b) => b - a)[0], // guilty
      fix: () => scores.reduce((a, b) => Math.max(a, b)),
    };
  }),
  'regex-long-subject': scenario('A harmless pattern on megabytes of text', 'Match the head', () => {
    const text = Buffer.alloc(4e6, 'some words ').toString();
    return {
      fault: () => /[<&]title|[0-9]x/i.test(text), // guilty
      fix: () => /[<&]title|[0-9]x/i.test(text.slice(0, 4096)),
    };
  }),
  'regex-nested-repeat': scenario('`/^(\\w+\\s?)*$/` on a near match', 'One way to match', () => {
    const name = `${'a'.repeat(20)}!`;
    const words = 'some words '.repeat(1000);
    return {
      fault: () => /^(\w+\s?)*$/.test(name), // guilty
      fix: () => /^\w+(?:\s\w+)*$/.test(name),
      ordinary: () => words.replace(/(some|other) /g, '$1'),
    };
  }),
  'regex-trailing-repeat': scenario('Trimming by `/\\s+$/`', 'A lookbehind', () => {
    const text = `a${' '.repeat(3000)}b`;
    return {
      fault: () => text.replace(/^\s+|\s+$/g, ''), // guilty
      fix: () => text.replace(/^\s+|(?<!\s)\s+$/g, ''),
    };
  }),
  'regex-leading-repeat': scenario('`/\\w+@/` on a long word', 'Bound the repeat', () => {
    const text = 'a'.repeat(3000);
    const words = 'some words '.repeat(1000);
    return {
      fault: () => /\w+@/.test(text), // guilty
      fix: () => /\w{1,64}@/.test(text),
      ordinary: () => words.replace(/\s+/g, ' '),
    };
  }),
  'deep-recursion': scenario('Walking a graph with no record of what was visited', 'A Set', () => {
    const root = times(20, () => 0).reduce((shared) => ({ needs: [shared, shared] }), { needs: [] });
    function visit(node, visited) {
      if (visited?.has(node)) return; // guilty
      visited?.add(node); // guilty
      for (const needed of node.needs) visit(needed, visited); // guilty
    }
    return { fault: () => visit(root), fix: () => visit(root, new Set()) };
  }, { culprit: false }),
};
