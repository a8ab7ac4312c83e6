// An object that remembers the answer for every key.
'use strict';

const { keepCalling } = require('../pace');

function HashRing() {
  this.cache = {};
}

HashRing.prototype = {
  get(key) {
    return (this.cache[key] ??= Buffer.alloc(300, key).toString('hex'));
  },
};

const ring = new HashRing();

keepCalling((id) => ring.get(`customer:${id}`), 80);
