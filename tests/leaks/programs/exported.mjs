// An exported Set of the errors that were reported, in an ES module.

import { keepCalling } from '../pace.js';

class Failure {
  constructor(id) {
    this.attempts = new Array(30).fill(id);
  }
}

export const reported = new Set();

function report(id) {
  reported.add(new Failure(id));
}

keepCalling(report, 250);
