// A counter whose labels hold a raw path, so that each request makes a series.
'use strict';

const { keepCalling } = require('../pace');

class Counter {
  constructor() {
    this.hashMap = {};
  }

  inc(labels) {
    const key = JSON.stringify(labels);
    this.hashMap[key] ??= { value: 0, labels };
    this.hashMap[key].value++;
  }
}

const requestsTotal = new Counter();

keepCalling((id) => requestsTotal.inc({ method: 'GET', route: `/orders/${id}` }), 250);
