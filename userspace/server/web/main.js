// Shows the page that the address names.

import { h } from '../../report/html/web/dom.js';
import { themeButton } from '../../report/html/web/theme.js';
import { currentView, keepViewInQuery } from '../../report/html/web/view.js';
import { adoptToken } from './api.js';
import { comparisonPage, reportPage } from './report_pages.js';
import { Overview } from './overview.js';
import { traceForm, tracePage } from './trace.js';
import { link } from './widgets.js';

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
keepViewInQuery();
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
  PAGES[location.pathname.replace(/.*\//, '')](currentView()),
  h(
    'footer',
    'Drawn with uPlot and d3-flame-graph; their licences are in ',
    link('site.js', {}, 'site.js'),
    '.',
  ),
);
