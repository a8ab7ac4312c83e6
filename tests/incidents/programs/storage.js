// Calls an addon, which computes or waits as the argument says.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

const addon = require(`${process.cwd()}/addon.node`);

function verifyBlocks() {
  addon.checksum(); // guilty: checksum
}

function openStore() {
  addon.lockFile(); // guilty: file
}

function beginWrite() {
  addon.lockMutex(); // guilty: mutex
}

const actions = { checksum: () => repeat(verifyBlocks), file: openStore, mutex: beginWrite };
stallOnGo(actions[process.argv[2]]);
