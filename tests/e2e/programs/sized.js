// Stalls on inputs of known sizes. With "stuck", it matches one subject for minutes instead.
'use strict';

const { sayBlocking, stallOnGo } = require('../../support/program');
const { compute, stepsOnGo } = require('../../support/steps');

const flat = (text) => Buffer.from(text).toString();
const numbers = (length) => Array.from({ length }, (_, i) => (i * 7919) % 1000003);
const document = flat(`[${'{"a":1},'.repeat(500000)}0]`.padEnd(4200000));
const records = Array.from({ length: 20000 }, (_, i) => flat(`[${'1.5,'.repeat(20 + (i % 80))}0]`));
const spaces = flat(`${' '.repeat(6000)}x`);
const prose = flat('lorem ipsum dolor sit amet, consectetur adipiscing elit 1234567; '.padEnd(100).repeat(9000));
const list = numbers(150000);
const index = new Map(numbers(4000).map((key) => [key, key]));
const secrets = new RegExp(['Tr0ub4dor&3', 4111111111111000 + 111, '[a-z]+\\d'].join('|'), 'g');
const rows = numbers(5000);

function countPairs(label, entries) {
  let count = label.length;
  for (const a of entries.keys()) for (const b of entries.keys()) count += a < b;
  return count;
}

function countInversions(items) {
  let count = 0;
  for (let i = 0; i < items.length; i++) for (let j = 0; j < i; j++) count += items[j] > items[i];
  return count;
}

function rescan() {
  let gathered = '';
  compute(() => {
    gathered += 'x'.repeat(200000);
    gathered.split(/\r?\n/);
  });
}

const quadratic = (length) => {
  const subject = flat(`${'-'.repeat(length - 1)}x`);
  return () => /-+$/.test(subject);
};

const steps = {
  parse: () => compute(() => JSON.parse(document)),
  records: () => compute(() => records.forEach((record) => JSON.parse(record))),
  stringify: () => compute(() => JSON.stringify(list)),
  test: () => compute(() => /\s+$/.test(spaces)),
  replace: () => compute(() => prose.replace(/[a-z]+\d/g, '-')),
  replaceOften: () => compute(() => prose.replace(/[aeiou]/g, '$&$&')),
  replaceByFunction: () => compute(() => prose.replace(/[b-z]+\d/g, (word) => word)),
  replaceAll: () => compute(() => prose.replaceAll(/[c-z]+\d/g, '')),
  match: () => compute(() => prose.match(/[d-z]+\d/g)),
  matchAll: () => compute(() => [...prose.matchAll(/[e-z]+\d/g)]),
  split: () => compute(() => prose.split(/[f-z]+\d/g)),
  literal: () => compute(() => prose.replace(/total|[g-z]+\d/g, '-')),
  built: () => compute(() => prose.replace(secrets, '-')),
  callback: () => compute(() => rows.map((row) => Math.sin(row) ** Math.cos(row) + Math.tan(row))),
  sort: () => compute(() => list.slice().sort((a, b) => a - b)),
  shift: () =>
    compute(() => {
      for (let i = 0; i < 100; i++) list.push(list.shift());
    }),
  search: () => compute(() => list.lastIndexOf(-1, list.length) + prose.length),
  argument: () => compute(() => countPairs('pairs', index)),
  small: () => compute(() => numbers(200).forEach(() => countInversions(numbers(300)))),
  rescan,
};

if (process.argv[2] === 'stuck') {
  stallOnGo(() => {
    const work = quadratic(900001);
    sayBlocking();
    work();
  });
} else if (process.argv[2] === 'growing') {
  // Far apart, so that a neighbour on the same core cannot hide the slope.
  const lengths = [9000, 28000, 10000, 30000, 11000, 32000, 12000];
  quadratic(2000)();
  stepsOnGo(Object.fromEntries(lengths.map((length) => [length, quadratic(length)])));
} else {
  stepsOnGo(steps);
}
