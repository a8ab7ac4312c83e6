// Every latency is kept, as a number.
'use strict';

const { keepCalling } = require('../pace');

class Histogram {
  values = [];

  record(id) {
    for (let i = 0; i < 200; i++) this.values.push(id + i / 3);
  }
}

const latency = new Histogram();

keepCalling(function onResponse(id) {
  latency.record(id);
}, 40);
