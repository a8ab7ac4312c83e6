// The most turns that a loop can make.
'use strict';

const { acceptCommands, counter } = require('./counter');

function spin() {
  counter.count++;
  setImmediate(spin);
}

spin();
acceptCommands();
