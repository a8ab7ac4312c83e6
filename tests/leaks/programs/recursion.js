// A polling loop in which each step returns the promise of the next.
'use strict';

const { start } = require('../pace');

const pause = () => new Promise((resolve) => setTimeout(resolve, 2));

function poll(round) {
  const page = new Array(1000).fill(round);
  return pause()
    .then(() => poll(round + 1))
    .then(function afterPoll() {
      return page.length;
    });
}

poll(0);
start();
