// All that a child prints is appended to one string.
'use strict';

const { keepCalling } = require('../pace');

class Runner {
  stdout = '';

  onData(id) {
    this.stdout += Buffer.alloc(1000, `line ${id}\n`).toString();
  }
}

const runner = new Runner();

keepCalling((id) => runner.onData(id), 50);
