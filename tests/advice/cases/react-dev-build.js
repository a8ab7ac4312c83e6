// Run with NODE_ENV unset.
// Expected: cpu-hog in React's DEVELOPMENT build, called from a marked line: none has half of the time.
// Advice must say: the development build is running; set NODE_ENV=production.
'use strict';

const { stallOnGo } = require('../../support/program');
const { load } = require('../load');

const { createElement: h } = load('react');
const { renderToString } = load('react-dom/server');
const items = Array.from({ length: 6000 }, (_, id) => ({ id, name: `item ${id}` }));
const Price = ({ value }) => h('span', { className: 'price' }, value);
const Row = ({ item }) => h('li', null, h('a', { href: `/i/${item.id}` }, item.name), h(Price, { value: item.id })); // guilty
const Page = () => h('ul', null, items.map((item) => h(Row, { key: item.id, item }))); // guilty

function renderPage() {
  return renderToString(h(Page)); // guilty
}

// A service renders again and again.
renderPage();
stallOnGo(() => [1, 2, 3].forEach(renderPage));
