// An async function that gathers an endless feed in a local array.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');
const { start } = require('../pace');

function decode(offset) {
  return { offset, fields: new Array(60).fill(offset) };
}

async function consume() {
  const messages = [];
  for (let offset = 0; offset >= 0; ) {
    await sleep(20);
    for (let i = 0; i < 100; i++) messages.push(decode(offset++));
  }
  return messages;
}

consume();
start();
