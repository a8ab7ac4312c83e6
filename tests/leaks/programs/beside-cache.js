// A small leak beside a larger cache of the same class that only turns over.
'use strict';

const { keepCalling } = require('../pace');

class Page {
  constructor(id) {
    this.words = new Array(100).fill(id);
  }
}

const recent = new Map(Array.from({ length: 20_000 }, (_, id) => [-id, new Page(id)]));
const audit = [];

function render(id) {
  recent.delete(recent.keys().next().value);
  recent.set(id + 1, new Page(id));
  audit.push(new Page(id));
}

keepCalling(render, 50);
