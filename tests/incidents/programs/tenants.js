// Does for every request what could be done once. The argument chooses what.
'use strict';

const tls = require('node:tls');
const vm = require('node:vm');

const { repeat, stallOnGo } = require('../../support/program');
const { products } = require('./data');

const defaults = products(2000);

function copyDefaults() {
  return structuredClone(defaults); // guilty: clone
}

function applyRule() {
  return vm.runInNewContext('total > 100', { total: 120 }); // guilty: vm
}

function trustPartners() {
  return tls.createSecureContext({ ca: tls.rootCertificates }); // guilty: tls
}

const work = { clone: copyDefaults, vm: applyRule, tls: trustPartners }[process.argv[2]];
work();
stallOnGo(() => repeat(work));
