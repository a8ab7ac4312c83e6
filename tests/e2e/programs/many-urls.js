// Parses URLs in one turn after another, and then in one long turn.
'use strict';

const { stallOnGo } = require('../../support/program');

function parseUrls(count) {
  for (let i = 0; i < count; i++) new URL(`https://example.com/items/${i}`);
}

setInterval(parseUrls, 20, 1000).unref();
stallOnGo(() => parseUrls(1_000_000));
