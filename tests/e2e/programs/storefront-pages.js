// Renders small pages with React, in turns that are never stalls.
'use strict';

const { load } = require('../../advice/load');
const { onGo, shortTurns } = require('../../support/program');

const { createElement } = load('react');
const { renderToString } = load('react-dom/server');

const Row = ({ id }) => createElement('li', null, `item ${id}`);
const rows = () => Array.from({ length: 20 }, (_, id) => createElement(Row, { key: id, id }));
const renderPage = () => renderToString(createElement('ul', null, rows()));

renderPage();
onGo(() => shortTurns(renderPage, { durationMs: 600 }));
