// Chooses the page by its address. This module takes the place of the report's own main.js, so
// every other file here needs a name that report/web does not have.
/* global document, location, window */
'use strict';

const { h } = require('../../report/web/dom');
const { themeButton } = require('../../report/web/theme');
const { adoptToken, currentQuery } = require('./api');
const { comparisonPage, reportPage } = require('./drill');
const { Overview } = require('./overview');
const { traceForm, tracePage } = require('./trace');
const { link } = require('./widgets');

/** @type {Record<string, (query: Record<string, string>) => HTMLElement>} */
const PAGES = {
  '': () => new Overview().element,
  report: reportPage,
  compare: comparisonPage,
  trace: tracePage,
};

/** A theme that was chosen holds on the next page too. */
function lastingThemeButton() {
  const element = themeButton();
  const { dataset } = document.documentElement;
  if ((sessionStorage.getItem('theme') ?? dataset.theme) !== dataset.theme) element.click();
  element.addEventListener('click', () => sessionStorage.setItem('theme', dataset.theme ?? ''));
  return element;
}

adoptToken();
window.addEventListener('hashchange', () => location.reload());
const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
const banner = h(
  'header.banner',
  h('b', link('.', {}, 'loopscope')),
  h('span', `Times are in ${zone}`),
  traceForm(),
  lastingThemeButton(),
);
document.body.replaceChildren(
  banner,
  PAGES[location.pathname.replace(/.*\//, '')](currentQuery()),
  h(
    'footer',
    'Drawn with uPlot and d3-flame-graph; their licences are in ',
    link('page.js', {}, 'page.js'),
    '.',
  ),
);
