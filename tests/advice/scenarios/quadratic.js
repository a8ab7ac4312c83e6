// Accidentally quadratic code. `ordinary` is a look-alike, for which the same fix would be wrong.
'use strict';

const { EventEmitter, setMaxListeners } = require('node:events');

const { orders, times } = require('../data');
const { scenario } = require('../shorthand');

const users = (count) => times(count, (id) => ({ id, key: `user-${id}`, score: (id * 7919) % 1000 }));

function isPrime(number) {
  for (let divisor = 2; divisor * divisor <= number; divisor++) if (number % divisor === 0) return false;
  return true;
}

module.exports = {
  'event-target-listeners': scenario('Listeners left on a long-lived `AbortSignal`', 'Remove each', () => {
    const signalForJobs = () => {
      const { signal } = new AbortController();
      setMaxListeners(0, signal);
      return signal;
    };
    function tidy() {
      const signal = signalForJobs();
      for (let job = 0; job < 3000; job++) {
        const onAbort = () => job;
        signal.addEventListener('abort', onAbort);
        signal.removeEventListener('abort', onAbort);
      }
    }
    return {
      fault() {
        const signal = signalForJobs();
        for (let job = 0; job < 3000; job++) signal.addEventListener('abort', () => job); // guilty
      },
      fix: tidy,
      ordinary: tidy,
    };
  }),
  'emitter-listeners': scenario('Thousands of `once` listeners on one emitter', 'One listener and a Set', () => {
    const waiters = times(4000, (id) => () => id);
    const busy = new EventEmitter().on('work', () => isPrime(1e9 + 7));
    return {
      fault() {
        const emitter = new EventEmitter().setMaxListeners(0);
        for (const waiter of waiters) emitter.once('drain', waiter);
        emitter.emit('drain'); // guilty
      },
      fix() {
        const waiting = new Set(waiters);
        new EventEmitter().once('drain', () => waiting.forEach((waiter) => waiter())).emit('drain');
      },
      ordinary: () => busy.emit('work'),
    };
  }),
  'performance-entries': scenario('`performance.measure` that is never cleared', '`clearMeasures`', () => {
    function time(clears) {
      for (let job = 0; job < 3000; job++) {
        performance.measure(`job ${job}`);
        performance.getEntriesByName(`job ${job}`); // guilty
        if (clears) performance.clearMeasures();
      }
      performance.clearMeasures();
    }
    return { fault: () => time(false), fix: () => time(true) };
  }),
  'search-params': scenario('`url.searchParams.append` for each id', 'Assign once', () => {
    const ids = times(300, String);
    return {
      fault() {
        const url = new URL('http://shop.test/');
        for (const id of ids) url.searchParams.append('id', id); // guilty
      },
      fix: () => (new URL('http://shop.test/').search = new URLSearchParams(ids.map((id) => ['id', id]))),
    };
  }, { maxNode: 18 }),
  'replace-each': scenario('`replace` for each placeholder', 'One pass', () => {
    const keys = times(1000, (index) => `key${index}`);
    const template = keys.map((key) => `Some words, and then {${key}}.`).join('\n');
    return {
      fault: () => keys.reduce((text, key) => text.replace(`{${key}}`, 'value'), template), // guilty
      fix: () => template.replace(/\{(\w+)\}/g, () => 'value'),
    };
  }),
  'string-search': scenario('`includes` on one text for each word', 'A Set of its words', () => {
    const text = times(5000, (index) => `word${index}`).join(' ');
    const banned = times(500, (index) => `word${index}x`);
    return {
      fault: () => banned.filter((word) => text.includes(word)), // guilty
      fix() {
        const words = new Set(text.split(' '));
        return banned.filter((word) => words.has(word));
      },
    };
  }),
  'growing-input': scenario('Serialising a batch after each addition, for its size', 'Add up the sizes', () => {
    const rows = times(3500, (id) => ({ id }));
    return {
      fault() {
        const batch = rows.slice(0, 1000);
        for (const row of rows.slice(1000)) if (JSON.stringify(batch).length < 1e6) batch.push(row); // guilty
      },
      fix: () => rows.reduce((size, row) => size + JSON.stringify(row).length + 1, 1),
    };
  }),
  'buffer-concat': scenario('`Buffer.concat` for each chunk', 'Join once', () => {
    const chunks = times(200, () => Buffer.alloc(4096));
    return {
      fault: () => chunks.reduce((body, chunk) => Buffer.concat([body, chunk])), // guilty
      fix: () => Buffer.concat(chunks),
    };
  }),
  'string-rescan': scenario('A growing string searched after each chunk', 'Search the chunk', () => {
    const lines = times(20000, (index) => `line ${index}`);
    const chunks = times(200, (index) => String(index % 10).repeat(4096));
    return {
      fault() {
        let pending = '';
        for (const chunk of chunks) {
          pending += chunk;
          if (pending.indexOf('\n') >= 0) pending = ''; // guilty
        }
        return pending;
      },
      fix: () => chunks.filter((chunk) => chunk.indexOf('\n') < 0).join(''),
      ordinary: () => lines.reduce((page, line) => `${page}<p>${line}</p>`, '').indexOf('\r'),
    };
  }),
  'string-rescan/split': scenario('A growing string split by a pattern after each chunk', 'Split the chunk', () => {
    const chunks = times(100, (index) => String(index % 10).repeat(8192));
    return {
      fault() {
        let pending = '';
        for (const chunk of chunks) pending = (pending + chunk).split(/\r?\n/).pop(); // guilty
        return pending;
      },
      fix: () => chunks.map((chunk) => chunk.split(/\r?\n/).pop()).join(''),
    };
  }),
  'object-copy': scenario('Object spread in a `reduce`', 'Assign in place', () => {
    const all = users(500);
    const rows = orders(2000);
    return {
      fault: () => all.reduce((byKey, user) => ({ ...byKey, [user.key]: user }), {}), // guilty
      fix: () => all.reduce((byKey, user) => ((byKey[user.key] = user), byKey), {}),
      ordinary: () => rows.map((row) => ({ seen: true, ...row })),
    };
  }),
  'object-copy/assign': scenario('`Object.assign({}, all, one)` in a loop', 'Assign in place', () => {
    const parts = users(500).map((user) => ({ [user.key]: user }));
    return {
      fault() {
        let all = {};
        for (const part of parts) all = Object.assign({}, all, part); // guilty
        return all;
      },
      fix: () => Object.assign({}, ...parts),
    };
  }),
  'keys-to-count': scenario('`Object.keys(cache).length` for each insert', 'A Map', () => {
    const all = users(800);
    return {
      fault() {
        const cache = {};
        for (const user of all) if (Object.keys(cache).length < 1000) cache[user.key] = user; // guilty
      },
      fix() {
        const cache = new Map();
        for (const user of all) if (cache.size < 1000) cache.set(user.key, user);
      },
    };
  }),
  'keys-listing': scenario('`for...in` over a large table, left at once', 'A Map', () => {
    const table = Object.fromEntries(users(5000).map((user) => [user.key, user]));
    const map = new Map(Object.entries(table));
    return {
      fault() {
        for (const key in table) return key; // guilty
      },
      fix() {
        for (const key of map.keys()) return key;
      },
    };
  }),
  'oldest-entry': scenario('Evicting by `map.keys().next()`', 'Keep the iterator', () => {
    const filled = () => new Map(times(30000, (key) => [key, key]));
    const [cache, mended] = [filled(), filled()];
    const oldest = mended.keys();
    let serial = cache.size;
    return {
      fault() {
        for (let count = 0; count < 5000; count++) {
          cache.set(serial++, count);
          cache.delete(cache.keys().next().value); // guilty
        }
      },
      fix() {
        for (let count = 0; count < 5000; count++) {
          mended.set(serial++, count);
          mended.delete(oldest.next().value);
        }
      },
    };
  }),
  'array-shift': scenario('Draining a large queue with `shift`', 'An index', () => {
    const jobs = users(40000);
    return {
      fault() {
        const queue = jobs.slice();
        for (let count = 0; count < 500; count++) queue.shift(); // guilty
      },
      fix() {
        const queue = jobs.slice();
        for (let head = 0; head < 500; head++) queue[head] = undefined;
      },
    };
  }),
  'array-unshift': scenario('Filling an array with `unshift`', '`push` and `reverse`', () => {
    const all = users(12000);
    return {
      fault() {
        const newest = [];
        for (const user of all) newest.unshift(user); // guilty
      },
      fix() {
        const newest = [];
        for (const user of all) newest.push(user);
        newest.reverse();
      },
    };
  }),
  'array-splice': scenario('`splice` for each item that goes', 'One `filter`', () => {
    const all = users(15000);
    return {
      fault() {
        const left = all.slice();
        for (let index = 0; index < left.length; index++) left.splice(index, 1); // guilty
        return left;
      },
      fix: () => all.filter((_, index) => index % 2),
    };
  }),
  'array-includes': scenario('`includes` for each item', 'A Set', () => {
    const ids = times(5000, (id) => id);
    const text = 'ab'.repeat(100000);
    return {
      fault: () => ids.filter((id) => ids.includes(id + 2500)), // guilty
      fix() {
        const known = new Set(ids);
        return ids.filter((id) => known.has(id + 2500));
      },
      ordinary: () => text.includes('abc'),
    };
  }),
  'array-includes/strings': scenario('Removing duplicate strings with `indexOf`', 'A Set', () => {
    const keys = users(2000).map(({ key }) => key);
    return {
      fault: () => keys.filter((key, index) => keys.indexOf(key) === index), // guilty
      fix: () => [...new Set(keys)],
    };
  }),
  'array-find': scenario('A join by `find`', 'A Map', () => {
    const [all, rows] = [users(3000), orders(3000)];
    const numbers = times(2000, (index) => 1e6 + index);
    return {
      fault: () => rows.map((row) => all.find((user) => user.id === row.id)), // guilty
      fix() {
        const byId = new Map(all.map((user) => [user.id, user]));
        return rows.map((row) => byId.get(row.id));
      },
      ordinary: () => numbers.filter((number) => isPrime(number) === true),
    };
  }),
  'array-find/lines': scenario('Grouping by a `filter` that is written on several lines', 'A Map', () => {
    const [all, rows] = [users(1500), orders(1500)];
    const ordersOf = (user) =>
      rows.filter( // guilty
        (row) => row.id === user.id, // guilty
      );
    return {
      fault: () => all.map(ordersOf),
      fix() {
        const groups = new Map(all.map((user) => [user.id, []]));
        for (const row of rows) groups.get(row.id).push(row);
        return [...groups.values()];
      },
    };
  }),
  'nested-search': scenario('A join by two loops', 'A Map', () => {
    const [all, rows] = [users(2000), orders(2000)];
    return {
      fault() {
        for (const row of rows) {
          for (const user of all) { // guilty
            if (user.id === row.id) row.user = user; // guilty
          }
        }
      },
      fix() {
        const byId = new Map(all.map((user) => [user.id, user]));
        for (const row of rows) row.user = byId.get(row.id);
      },
      ordinary: () => isPrime(1e9 + 7),
    };
  }),
  'collection-walk': scenario('Sweeping a cache for expired entries on each insert', 'Sweep now and then', () => {
    const cache = new Map(users(5000).map((user) => [user.id, user]));
    function sweep() {
      for (const [key, entry] of cache) { // guilty
        if (entry.score < 0) cache.delete(key);
      }
    }
    let inserts = 0;
    return { fault: sweep, fix: () => inserts++ % 100 || sweep() };
  }),
  'array-includes/map': scenario('`map(…).includes` for each item', 'A Set', () => {
    const all = users(1000);
    return {
      fault: () => all.filter((user) => all.map(({ key }) => key).includes(user.key)), // guilty
      fix() {
        const keys = new Set(all.map(({ key }) => key));
        return all.filter((user) => keys.has(user.key));
      },
    };
  }),
  'collection-copy': scenario('A Set built again for each item', 'Build it once', () => {
    const ids = times(500, (id) => id);
    return {
      fault: () => ids.filter((id) => new Set(ids).has(id + 250)), // guilty
      fix() {
        const known = new Set(ids);
        return ids.filter((id) => known.has(id + 250));
      },
    };
  }),
  'array-copy': scenario('Array spread in a `reduce`', '`push`', () => {
    const all = users(3000);
    const numbers = times(2000, (index) => 1e6 + index);
    return {
      fault: () => all.reduce((list, user) => [...list, user], []), // guilty
      fix: () => all.reduce((list, user) => (list.push(user), list), []),
      ordinary: () => [...numbers].map(isPrime),
    };
  }),
  'array-copy/concat': scenario('`concat` for each page', '`push`', () => {
    const pages = times(1500, () => users(5));
    return {
      fault() {
        let all = [];
        for (const page of pages) all = all.concat(page); // guilty
        return all;
      },
      fix() {
        const all = [];
        for (const page of pages) all.push(...page);
        return all;
      },
    };
  }),
  'array-copy/slice': scenario('`slice` of the remaining tokens at each step', 'An index', () => {
    const tokens = users(5000);
    return {
      fault() {
        let sum = 0;
        for (let rest = tokens; rest.length > 0; rest = rest.slice(1)) sum += rest[0].id; // guilty
        return sum;
      },
      fix: () => tokens.reduce((sum, token) => sum + token.id, 0),
    };
  }),
  'split-for-one-piece': scenario('A line number by `split` for each match', 'Count as you go', () => {
    const text = times(1000, (index) => `line number ${index}`).join('\n');
    const offsets = times(500, (index) => index * 30);
    return {
      fault: () => offsets.map((offset) => text.substring(0, offset).split('\n').length), // guilty
      fix() {
        let [line, end] = [1, text.indexOf('\n')];
        return offsets.map((offset) => {
          for (; end >= 0 && end < offset; line++) end = text.indexOf('\n', end + 1);
          return line;
        });
      },
    };
  }),
};
