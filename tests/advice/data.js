// Data for the scenarios.
'use strict';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const order = (id) => ({
  id,
  status: id % 3 ? 'paid' : 'open',
  customer: { name: `Customer ${id}`, email: `customer${id}@example.com` },
  lines: times(3, (line) => ({ sku: `SKU-${id}-${line}`, quantity: line + 1, price: 9.5 })),
});

const orders = (count) => times(count, order);

/** A page of about 150 bytes a paragraph. */
const article = (paragraphs) =>
  times(
    paragraphs,
    (index) =>
      `<div class="post"><h2>Part ${index}</h2><p>Some <b>bold</b> words and ` +
      `<a href="/parts/${index}">a link</a>, then the rest of the sentence.</p></div>`,
  ).join('\n');

module.exports = { article, order, orders, times };
