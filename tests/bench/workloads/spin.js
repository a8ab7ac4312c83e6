// The most turns that a loop can make.
'use strict';

const { acceptCommands, counter } = require('./counter');

let next;

function spin() {
  counter.count++;
  next = setImmediate(spin);
}

acceptCommands({}, { resume: spin, pause: () => clearImmediate(next) });
