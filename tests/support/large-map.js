// A small TypeScript module at the end of a bundle whose source map is as large as is asked for.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const esbuild = require('esbuild');

const { root } = require('.');

const fixtures = path.join(root, 'tests', 'e2e', 'programs', 'source-maps');
const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';

// Each module of filler is a line of the bundle. A third of its share of the map is mappings.
const MODULE_BYTES = 10_000;
const WORD_PAIRS = 330;
const WORDS = 'abcd efgh '.repeat(WORD_PAIRS + 1);
const CONTENT = 'export const label = (item) => "n\\u00b0 " + item.id;\n'.repeat(110);
const NAMES = Array.from({ length: 30 }, (_, index) => `name${index}`);

function vlq(number) {
  let bits = number < 0 ? -number * 2 + 1 : number * 2;
  let text = '';
  for (; bits >= 32; bits >>>= 5) text += DIGITS[32 + (bits % 32)];
  return text + DIGITS[bits];
}

// The lines differ, so that the map fits at only one shift.
const columnOf = (line) => 2 + (((line * line) % 2003) % 5);
const lineOf = (line) => `${'//'.padEnd(columnOf(line))}${WORDS}\n`;

/** Leaves every running field as it was, so that any mappings can follow. */
const mappingsOf = (line, source) =>
  `${vlq(columnOf(line))}${vlq(source)}AA,${'KAAC,KAAD,'.repeat(WORD_PAIRS)}K${vlq(-source)}AA;`;

function plainMap(real, sources) {
  return {
    version: 3,
    sources: [...real.sources, ...sources],
    sourcesContent: [...real.sourcesContent, ...sources.map(() => CONTENT)],
    mappings: sources.map((_, line) => mappingsOf(line, real.sources.length + line)).join('') + real.mappings,
    names: [...real.names, ...sources.flatMap(() => NAMES)],
  };
}

function indexMap(real, sources) {
  const filler = { version: 3, sourcesContent: [CONTENT], names: NAMES };
  const maps = sources.map((source, line) => ({ ...filler, sources: [source], mappings: mappingsOf(line, 0) }));
  maps.push(real);
  return { version: 3, sections: maps.map((map, line) => ({ offset: { line, column: 0 }, map })) };
}

/**
 * Fills `folder`. Its `main` stalls in `source` when it is given `script` as an argument.
 * @param {string} folder
 * @param {{ megabytes: number, form: string, banner?: string }} options `form`: file, indexed or inline
 */
function buildWithLargeMap(folder, { megabytes, form, banner = '' }) {
  const [main, source, script] = ['main.js', 'src/orders.ts', 'dist/orders.js'].map((name) =>
    path.join(folder, name),
  );
  fs.cpSync(path.join(fixtures, 'main.js'), main);
  fs.cpSync(path.join(fixtures, 'orders.ts'), source);
  fs.cpSync(path.join(fixtures, 'checksum.js'), path.join(folder, 'node_modules/tiny-checksum/index.js'));
  fs.cpSync(path.join(__dirname, 'program.js'), path.join(folder, 'program.js'));
  const options = { bundle: true, minify: true, sourcemap: true };
  esbuild.buildSync({ entryPoints: [source], outfile: script, platform: 'node', ...options });

  const length = Math.round((megabytes * 1e6) / MODULE_BYTES);
  const sources = Array.from({ length }, (_, index) => `../src/filler/module-${index}.ts`);
  const real = JSON.parse(fs.readFileSync(`${script}.map`, 'utf8'));
  const json = JSON.stringify((form === 'indexed' ? indexMap : plainMap)(real, sources));
  let code = banner + sources.map((_, line) => lineOf(line)).join('') + fs.readFileSync(script, 'utf8');
  if (form === 'inline') {
    const url = `data:application/json;base64,${Buffer.from(json).toString('base64')}`;
    code = `${code.slice(0, code.lastIndexOf('orders.js.map'))}${url}\n`;
    fs.rmSync(`${script}.map`);
  } else {
    fs.writeFileSync(`${script}.map`, json);
  }
  fs.writeFileSync(script, code);
  return { main, source, script };
}

module.exports = { buildWithLargeMap };
