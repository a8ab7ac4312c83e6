// Templates, and HTML on the server.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { article, order, orders, times } = require('../data');
const { load } = require('../load');

const [few, many] = [{ orders: orders(2) }, { orders: orders(300) }];
const sections = (section) => times(8, () => section).join('\n');

/** Writes files to a new folder. */
function views(files) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-views-'));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), text);
  return { folder, close: () => fs.rmSync(folder, { recursive: true }) };
}

module.exports = {
  'handlebars-compile': {
    title: 'Handlebars: `compile` for each rendering',
    change: 'Compile once',
    report: 'https://github.com/SillyTavern/SillyTavern/pull/1504',
    setup() {
      const Handlebars = load('handlebars');
      const source = sections('<ul>{{#each orders}}<li>{{id}}: {{#if status}}{{customer.name}}{{/if}}</li>{{/each}}</ul>');
      const template = Handlebars.compile(source);
      return {
        fault: () => Handlebars.compile(source)(few), // guilty
        fix: () => template(few),
        ordinary: () => template(many),
      };
    },
  },
  'ejs-compile': {
    title: 'EJS: a view with includes, and no cache',
    change: '`cache: true`',
    report: 'https://github.com/mde/ejs/issues/193',
    culprit: false, // It is the view's line that has the include.
    setup() {
      const ejs = load('ejs');
      const { folder, close } = views({ 'row.ejs': '<li><%= order.id %>: <%= order.customer.name %></li>' });
      const source = sections("<ul><% for (const order of orders) { %><%- include('row', { order }) %><% } %></ul>");
      const filename = path.join(folder, 'page.ejs');
      return {
        fault: () => ejs.render(source, few, { filename }), // guilty
        fix: () => ejs.render(source, few, { filename, cache: true }),
        ordinary: () => ejs.render(source, many, { filename, cache: true }),
        close,
      };
    },
  },
  'pug-compile': {
    title: 'Pug: `renderFile` with no cache',
    change: '`cache: true`',
    report: 'https://github.com/pugjs/pug/issues/2361',
    setup() {
      const pug = load('pug');
      const { folder, close } = views({ 'page.pug': sections('ul\n  each order in orders\n    li #{order.id}: #{order.customer.name}') });
      const file = path.join(folder, 'page.pug');
      return {
        fault: () => pug.renderFile(file, { ...few }), // guilty
        fix: () => pug.renderFile(file, { ...few, cache: true }),
        ordinary: () => pug.renderFile(file, { ...many, cache: true }),
        close,
      };
    },
  },
  'nunjucks-compile': {
    title: 'Nunjucks: `noCache: true`',
    change: 'Turn it off',
    report: 'https://github.com/alphagov/govuk-design-system/pull/5044',
    setup() {
      const { Environment, FileSystemLoader } = load('nunjucks');
      const { folder, close } = views({ 'page.njk': sections('<ul>{% for order in orders %}<li>{{ order.id }}: {{ order.customer.name }}</li>{% endfor %}</ul>') });
      const [uncached, cached] = [true, false].map((noCache) => new Environment(new FileSystemLoader(folder, { noCache })));
      return {
        fault: () => uncached.render('page.njk', few), // guilty
        fix: () => cached.render('page.njk', few),
        ordinary: () => cached.render('page.njk', many),
        close,
      };
    },
  },
  'mjml-per-message': {
    title: 'MJML: converted for each message',
    change: 'Convert once, and fill in the HTML',
    report: 'https://github.com/mjmlio/mjml/issues/794',
    async setup() {
      const [mjml2html, Handlebars] = [load('mjml'), load('handlebars')];
      const section = '<mj-section><mj-column><mj-text>Hello {{customer.name}}</mj-text><mj-button href="/">Open</mj-button></mj-column></mj-section>';
      const source = `<mjml><mj-body>${sections(section)}</mj-body></mjml>`;
      const [toMjml, toHtml] = [Handlebars.compile(source), Handlebars.compile((await mjml2html(source)).html)];
      return {
        fault: () => mjml2html(toMjml(order(1))), // guilty
        fix: () => toHtml(order(1)),
      };
    },
  },
  'jsdom-window': {
    title: 'jsdom: a window for each piece of HTML',
    change: 'Keep one window',
    report: 'https://github.com/jsdom/jsdom/issues/1665',
    setup() {
      const { JSDOM } = load('jsdom');
      const parser = new new JSDOM().window.DOMParser();
      const [short, long] = [article(1), article(200)];
      return {
        fault: () => new JSDOM(short).window.document.body.textContent, // guilty
        fix: () => parser.parseFromString(short, 'text/html').body.textContent,
        ordinary: () => parser.parseFromString(long, 'text/html').body.textContent,
      };
    },
  },
  'dompurify-on-jsdom': {
    title: 'DOMPurify: 30 kB of HTML, on jsdom',
    change: '`sanitize-html`',
    report: 'https://github.com/cure53/DOMPurify/issues/555',
    setup() {
      const purifier = load('dompurify')(new (load('jsdom').JSDOM)().window);
      const sanitizeHtml = load('sanitize-html');
      const html = article(200);
      return {
        fault: () => purifier.sanitize(html), // guilty
        fix: () => sanitizeHtml(html),
      };
    },
  },
  'cheerio-parse5': {
    title: 'Cheerio: `load` of 150 kB',
    change: 'Its other parser, htmlparser2',
    report: 'https://github.com/cheeriojs/cheerio/issues/1259',
    minNode: 20,
    setup() {
      const cheerio = load('cheerio');
      const html = article(1000);
      return {
        fault: () => cheerio.load(html), // guilty
        fix: () => cheerio.load(html, { xml: { xmlMode: false } }),
        ordinary: () => cheerio.load(html, { xml: { xmlMode: false } }),
      };
    },
  },
  'highlight-auto': {
    title: 'highlight.js: `highlightAuto`',
    change: 'Name the language',
    report: 'https://github.com/highlightjs/highlight.js/issues/1014',
    setup() {
      const hljs = load('highlight.js');
      const code = sections('function total(lines) {\n  return lines.reduce((sum, { price }) => sum + price, 0);\n}');
      return {
        fault: () => hljs.highlightAuto(code), // guilty
        fix: () => hljs.highlight(code, { language: 'javascript' }),
        ordinary: () => hljs.highlight(code, { language: 'javascript' }),
      };
    },
  },
};
