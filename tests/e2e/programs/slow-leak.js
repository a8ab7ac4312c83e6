// Leaks a few large objects, which an emulated guest can afford, until medley.js moves on.
'use strict';

const { announce } = require('../../support/program');

const kept = [];

function keepPage() {
  kept.push(new Array(8000).fill(0));
}

const timer = setInterval(keepPage, 20);

process.once('SIGUSR2', () => {
  clearInterval(timer);
  kept.length = 0;
});
setTimeout(announce, 100);
