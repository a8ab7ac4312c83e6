// Each client adds a handler to the process.
'use strict';

const { keepCalling } = require('../pace');

process.setMaxListeners(0);

class Client {
  constructor(id) {
    this.options = new Array(150).fill(id);
    process.on('beforeExit', this.close.bind(this));
  }

  close() {
    this.options = null;
  }
}

keepCalling(function connect(id) {
  return void new Client(id);
}, 50);
