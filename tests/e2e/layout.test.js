// Includes point one way: a folder uses those that it is built on, and those that they use.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { root } = require('../support');

const BUILT_ON = {
  bpf: [],
  core: [],
  symbols: ['core', 'bpf'],
  cdp: ['core'],
  'userspace/target': ['symbols'],
  'userspace/capture': ['userspace/target', 'cdp'],
  'userspace/requests': ['userspace/target'],
  'userspace/recording': ['core'],
  'userspace/analysis': ['core'],
  'userspace/report': ['userspace/analysis'],
  'userspace/run': ['userspace/capture', 'userspace/recording', 'userspace/analysis'],
  'userspace/server': ['userspace/run', 'userspace/report'],
  'userspace/cli': ['userspace/server'],
};

const reachOf = (folder) => [folder, ...BUILT_ON[folder].flatMap(reachOf)];

test('every folder has its place', () => {
  const folders = fs.readdirSync(`${root}/userspace`).filter((name) => !name.includes('.')).map((name) => `userspace/${name}`);
  assert.deepEqual(
    folders.filter((folder) => !BUILT_ON[folder]),
    [],
  );
});

test('no include points against the layout', () => {
  const strays = [];
  for (const folder of Object.keys(BUILT_ON)) {
    const allowed = reachOf(folder);
    for (const name of fs.readdirSync(`${root}/${folder}`, { recursive: true })) {
      if (!/\.[ch]$/.test(name)) continue;
      const source = fs.readFileSync(`${root}/${folder}/${name}`, 'utf8');
      for (const [, header] of source.matchAll(/^#include "(.*\/.*)"/gm)) {
        if (allowed.some((one) => header.startsWith(`${one}/`))) continue;
        strays.push(`${folder}/${name} includes ${header}`);
      }
    }
  }
  assert.deepEqual(strays, []);
});
