// Parsers and writers of text and files.
'use strict';

const { once } = require('node:events');
const readline = require('node:readline');
const { PassThrough } = require('node:stream');
const zlib = require('node:zlib');

const { orders, times } = require('../data');
const { load } = require('../load');

module.exports = {
  'split2-long-line': {
    title: 'split2: a line of 2 MB, in chunks of 16 kB',
    change: '`node:readline`',
    report: 'https://github.com/mcollina/split2/issues/49',
    setup() {
      const split = load('split2');
      const [long, short] = [Buffer.alloc(16_384, 'x'), Buffer.alloc(65_536, `${'word '.repeat(40)}\n`)];
      const feed = (stream) => {
        for (let count = 0; count < 128; count++) stream.write(long); // guilty
        return once(stream.end('\n'), 'end');
      };
      return {
        fault: () => feed(split().resume()),
        fix: () => feed(readline.createInterface({ input: new PassThrough() }).input),
        ordinary: () => once(split().resume().end(short), 'end'),
      };
    },
  },
  'yaml-parse': {
    title: 'yaml: `parse` of 50 kB',
    change: '`js-yaml`',
    report: 'https://github.com/eemeli/yaml/issues/537',
    setup() {
      const [yaml, jsYaml] = [load('yaml'), load('js-yaml')];
      const text = jsYaml.dump(orders(200));
      return {
        fault: () => yaml.parse(text), // guilty
        fix: () => jsYaml.load(text),
      };
    },
  },
  'js-yaml-references': {
    title: 'js-yaml: `dump` of 24,000 objects',
    change: '`noRefs: true`',
    report: 'https://github.com/nodeca/js-yaml/issues/362',
    setup() {
      const { dump } = load('js-yaml');
      const [many, few] = [times(24_000, (id) => ({ id })), orders(10)];
      return {
        fault: () => dump(many), // guilty
        fix: () => dump(many, { noRefs: true }),
        ordinary: () => dump(few),
      };
    },
  },
  'json5-parse': {
    title: 'JSON5: `parse` of plain JSON',
    change: '`JSON.parse`',
    report: 'https://github.com/openclaw/openclaw/issues/14529',
    setup() {
      const JSON5 = load('json5');
      const text = JSON.stringify(orders(300));
      return {
        fault: () => JSON5.parse(text), // guilty
        fix: () => JSON.parse(text),
      };
    },
  },
  'json-bigint': {
    title: 'json-bigint: `parse` of JSON with no long numbers',
    change: '`JSON.parse`, unless a number is long',
    report: 'https://github.com/lbdremy/solr-node-client/issues/114',
    setup() {
      const JSONbig = load('json-bigint');
      const text = JSON.stringify(orders(300));
      return {
        fault: () => JSONbig.parse(text), // guilty
        fix: () => (/\d{16}/.test(text) ? JSONbig : JSON).parse(text),
      };
    },
  },
  'mathjs-evaluate': {
    title: 'math.js: `evaluate` of the same formula',
    change: '`compile` once',
    report: 'https://github.com/josdejong/mathjs/issues/649',
    setup() {
      const math = load('mathjs/number');
      const [formula, scope] = ['price * quantity * (1 + tax / 100) - max(discount, 2)', { price: 9.5, quantity: 3, tax: 20, discount: 1 }];
      const compiled = math.compile(formula);
      return {
        fault: () => math.evaluate(formula, scope), // guilty
        fix: () => compiled.evaluate(scope),
        ordinary: () => compiled.evaluate(scope),
      };
    },
  },
  'xlsx-empty-range': {
    title: 'SheetJS: `sheet_to_json` of a sheet that declares 30,000 empty rows',
    change: 'Give it the range in use',
    report: 'https://github.com/SheetJS/sheetjs/issues/1921',
    setup() {
      const { utils } = load('xlsx');
      const sheet = { ...utils.json_to_sheet(times(100, (id) => ({ id, name: `Row ${id}` }))), '!ref': 'A1:J30000' };
      return {
        fault: () => utils.sheet_to_json(sheet), // guilty
        fix() {
          const cells = Object.keys(sheet).filter((key) => key[0] !== '!').map(utils.decode_cell);
          const last = cells.reduce((a, b) => ({ r: Math.max(a.r, b.r), c: Math.max(a.c, b.c) }));
          return utils.sheet_to_json(sheet, { range: { s: { r: 0, c: 0 }, e: last } });
        },
      };
    },
  },
  'exceljs-merges': {
    title: 'ExcelJS: a merge in each of 600 rows',
    change: 'Align in place of merging',
    report: 'https://github.com/exceljs/exceljs/issues/637',
    setup() {
      const { Workbook } = load('exceljs');
      const eachRow = (span) => {
        const sheet = new Workbook().addWorksheet('Items');
        for (let row = 1; row <= 600; row++) span(sheet, sheet.addRow([`Item ${row}`, '', row]));
      };
      return {
        fault: () => eachRow((sheet, { number }) => sheet.mergeCells(number, 1, number, 2)), // guilty
        fix: () => eachRow((_, row) => (row.alignment = { horizontal: 'centerContinuous' })),
      };
    },
  },
  'exceljs-styles': {
    title: 'ExcelJS: a style object for each of 6,000 cells',
    change: 'Share one style object',
    report: 'https://github.com/exceljs/exceljs/issues/2041',
    setup() {
      const { Workbook } = load('exceljs');
      const edge = { style: 'thin', color: { argb: 'FFE0E0E0' } };
      const style = () => ({ font: { name: 'Arial', size: 10 }, border: { top: edge, left: edge, bottom: edge, right: edge } });
      const workbookOf = (styleOf) => {
        const workbook = new Workbook();
        const rows = workbook.addWorksheet('Orders').addRows(times(600, (row) => times(10, (column) => row * column)));
        for (const row of rows) row.eachCell((cell) => (cell.style = styleOf()));
        return workbook;
      };
      const shared = style();
      const [separately, sharing] = [workbookOf(style), workbookOf(() => shared)];
      return {
        fault: async () => await separately.xlsx.writeBuffer(), // guilty
        fix: () => sharing.xlsx.writeBuffer(),
      };
    },
  },
  'zlib-in-javascript': {
    title: 'pako: `gzip` of 500 kB',
    change: '`node:zlib`, in the thread pool',
    report: 'https://github.com/101arrowz/fflate/issues/284',
    setup() {
      const pako = load('pako');
      const bytes = Buffer.from(JSON.stringify(orders(2000)));
      return {
        fault: () => pako.gzip(bytes), // guilty
        fix: () => new Promise((resolve) => zlib.gzip(bytes, resolve)),
      };
    },
  },
  'diff-edit-length': {
    title: 'jsdiff: two texts of 500 lines with little in common',
    change: '`maxEditLength`',
    report: 'https://github.com/kpdecker/jsdiff/pull/365',
    setup() {
      const { diffLines } = load('diff');
      const [before, after] = ['old', 'new'].map((word) => times(500, (index) => `${word} line ${index}`).join('\n'));
      return {
        fault: () => diffLines(before, after), // guilty
        fix: () => diffLines(before, after, { maxEditLength: 200 }),
      };
    },
  },
  'protobuf-parse': {
    title: 'protobuf.js: a .proto parsed for each message',
    change: 'Load it once',
    report: 'https://github.com/protobufjs/protobuf.js/issues/549',
    setup() {
      const protobuf = load('protobufjs');
      const messages = times(20, (index) => `message Order${index} { int32 id = 1; string status = 2; repeated string tags = 3; }`);
      const source = `syntax = "proto3"; ${messages.join('\n')}`;
      const Order = protobuf.parse(source).root.lookupType('Order0');
      const message = { id: 1, status: 'paid', tags: ['gift'] };
      return {
        fault: () => protobuf.parse(source).root.lookupType('Order0').encode(message).finish(), // guilty
        fix: () => Order.encode(message).finish(),
        ordinary: () => Order.decode(Order.encode(message).finish()),
      };
    },
  },
  'user-agent-parsing': {
    title: 'UAParser.js: the same few strings, parsed for each request',
    change: 'Cache by the string',
    report: 'https://github.com/ua-parser/uap-core/issues/153',
    setup() {
      const { UAParser } = load('ua-parser-js');
      const agents = times(20, (index) => `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${110 + index}.0.0.0 Safari/537.36`);
      const cached = load('lodash').memoize((agent) => UAParser(agent));
      return {
        fault: () => agents.map((agent) => UAParser(agent)), // guilty
        fix: () => agents.map((agent) => cached(agent)),
      };
    },
  },
  'tiktoken-encoder': {
    title: 'js-tiktoken: an encoder for each count of tokens',
    change: 'Keep one encoder',
    report: 'https://github.com/Cainier/gpt-tokens/issues/25',
    setup() {
      const { Tiktoken } = load('js-tiktoken/lite');
      const ranks = load('js-tiktoken/ranks/gpt2');
      const encoder = new Tiktoken(ranks);
      const prompt = 'Summarise the orders of this week in three sentences.';
      return {
        fault: () => new Tiktoken(ranks).encode(prompt), // guilty
        fix: () => encoder.encode(prompt),
        ordinary: () => encoder.encode(prompt),
      };
    },
  },
};
