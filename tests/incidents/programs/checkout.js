// One turn that parses, derives a key and waits for a child, and times each part.
'use strict';

const { execFileSync } = require('node:child_process');
const crypto = require('node:crypto');

const { nowMs, onGo, repeat, timed } = require('../../support/program');
const { products } = require('./data');

const body = JSON.stringify(products(5000));

function readBasket() {
  return JSON.parse(body); // guilty
}

function signReceipt() {
  return crypto.pbkdf2Sync('receipt', 'till', 5000, 64, 'sha512');
}

function printLabel() {
  return execFileSync('sleep', ['0.06']);
}

function lengthMs(work) {
  const startMs = nowMs();
  work();
  return nowMs() - startMs;
}

onGo(async () => {
  const partsMs = {};
  await timed(() => {
    partsMs['crypto-heavy'] = lengthMs(() => repeat(signReceipt, 100));
    partsMs['json-heavy'] = lengthMs(() => repeat(readBasket, 200));
    partsMs['child-process'] = lengthMs(printLabel);
  });
  return { partsMs };
});
