// Links between the pages lead somewhere, and so do the pages that the source names.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const root = path.join(__dirname, '..', '..');
const SOURCE_FOLDERS = ['bpf', 'cdp', 'core', 'packaging', 'symbols', 'userspace'];

const read = (file) => fs.readFileSync(path.join(root, file), 'utf8');
const exists = (file) => fs.existsSync(path.join(root, file));
const prose = (page) => read(page).replace(/^```[^]*?^```/gm, '');

const filesUnder = (folder) =>
  fs.readdirSync(path.join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    return entry.isDirectory() ? filesUnder(file) : [file];
  });

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** A page's relative links, with each file as a path from the root. */
const linksOf = (page) =>
  [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, to, anchor]) => ({
    page,
    file: to ? path.join(path.dirname(page), to) : page,
    anchor,
  }));

const docs = filesUnder('docs').filter((file) => file.endsWith('.md'));
const links = ['README.md', 'CHANGELOG.md', 'sdk/README.md', ...docs].flatMap(linksOf);

test('every relative link leads to a file, and to a heading in it', () => {
  const works = ({ file, anchor }) => exists(file) && (!anchor || anchorsOf(file).includes(anchor));
  const broken = links.filter((link) => !works(link));
  assert.deepEqual(broken, []);
});

test('links lead from the README to every page', () => {
  const reached = new Set(['README.md']);
  for (const from of reached) {
    for (const { page, file } of links) if (page === from) reached.add(file);
  }
  const unreached = docs.filter((page) => !reached.has(page));
  assert.deepEqual(unreached, []);
});

test('the pages that the source names exist', () => {
  const named = SOURCE_FOLDERS.flatMap(filesUnder).flatMap(
    (file) => read(file).match(/\bdocs\/[\w/-]+\.md/g) ?? [],
  );
  assert.ok(named.length > 0);
  const missing = named.filter((page) => !exists(page));
  assert.deepEqual(missing, []);
});
