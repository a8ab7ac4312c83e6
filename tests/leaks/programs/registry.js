// A static list of every instance ever made.
'use strict';

const { keepCalling } = require('../pace');

class Watcher {
  static all = new Set();

  constructor(id) {
    this.dependencies = new Array(40).fill(id);
    Watcher.all.add(this);
  }
}

function watch(id) {
  return new Watcher(id);
}

keepCalling(watch, 150);
