// One TypeScript module, built by the real tools, and what becomes of it when its map is bad.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { promisify } = require('node:util');

const esbuild = require('esbuild');
const ts = require('typescript');
const webpack = require('webpack');

const { markedLines, nodePath, observe, root, stallDuring, withTarget } = require('../support');

const fixtures = path.join(__dirname, 'programs', 'source-maps');
const fixture = path.join(fixtures, 'orders.ts');
const [guiltyLine] = markedLines(fixture);
const guiltyText = fs.readFileSync(fixture, 'utf8').split('\n')[guiltyLine - 1].trim();
const NOBODY = 65534;
const MAP_MAX_BYTES = 2 ** 30;
const UNDER_TSX = {
  flags: ['--import', pathToFileURL(require.resolve('tsx')).href],
  env: { TSX_DISABLE_CACHE: '1' },
};

/** A folder with the sources, as a function from a name in it to its path. */
function makeProject(t) {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope maps-')));
  const at = (name) => path.join(folder, name);
  t.after(() => fs.rmSync(folder, { recursive: true }));
  fs.chmodSync(folder, 0o755);
  fs.cpSync(fixture, at('src/orders.ts'));
  fs.cpSync(path.join(fixtures, 'checksum.js'), at('node_modules/tiny-checksum/index.js'));
  fs.cpSync(path.join(fixtures, 'main.js'), at('main.js'));
  fs.cpSync(path.join(root, 'tests', 'support', 'program.js'), at('program.js'));
  return at;
}

function tsc(at, options = { sourceMap: true }) {
  const { emitSkipped } = ts
    .createProgram([at('src/orders.ts')], {
      target: ts.ScriptTarget.ES2022,
      module: ts.ModuleKind.CommonJS,
      outDir: at('dist'),
      noLib: true,
      types: [],
      ...options,
    })
    .emit();
  assert.equal(emitSkipped, false);
  return at('dist/orders.js');
}

function bundle(at, { outfile = at('dist/orders.js'), ...options } = {}) {
  const entryPoints = [at('src/orders.ts')];
  const defaults = { bundle: true, minify: true, platform: 'node', sourcemap: true };
  esbuild.buildSync({ entryPoints, outfile, ...defaults, ...options });
  return outfile;
}

async function pack(at, mode) {
  const stats = await promisify(webpack)({
    mode,
    context: at('.'),
    target: 'node',
    devtool: 'source-map',
    entry: './src/orders.ts',
    module: { rules: [{ test: /\.ts$/, loader: path.join(fixtures, 'typescript-loader.js') }] },
    output: {
      path: at('dist'),
      filename: 'orders.js',
      uniqueName: '@acme/shop',
      library: { type: 'commonjs2' },
    },
  });
  assert.deepEqual(stats.compilation.errors, []);
  return at('dist/orders.js');
}

/** Puts two lines before a bundle, and makes its map the one section of an indexed map. */
function indexed(at) {
  const script = bundle(at);
  const map = JSON.parse(fs.readFileSync(`${script}.map`, 'utf8'));
  const sections = [{ offset: { line: 2, column: 0 }, map }];
  fs.writeFileSync(script, `\n\n${fs.readFileSync(script, 'utf8')}`);
  fs.writeFileSync(`${script}.map`, JSON.stringify({ version: 3, sections }));
  return script;
}

/** The source, the script and its map each start with a BOM, and end their lines in CRLF. */
function fromWindows(at) {
  const convert = (file) =>
    fs.writeFileSync(file, `\ufeff${fs.readFileSync(file, 'utf8')}\n`.replaceAll('\n', '\r\n'));
  convert(at('src/orders.ts'));
  const script = tsc(at);
  convert(script);
  convert(`${script}.map`);
  return script;
}

/** The stall of one run, and the warnings about maps. `onceRunning` comes before the attach. */
function diagnose(at, args, { onceRunning, ...options } = {}) {
  return withTarget(at('main.js'), { args, cwd: at('.'), ...options }, async (target) => {
    // Its work ends at a deadline, so other load could leave it too little CPU to be at fault.
    os.setPriority(target.pid, os.constants.priority.PRIORITY_HIGH);
    onceRunning?.();
    const { report, measured } = await observe(target);
    const warnings = report.warnings.filter((warning) => warning.includes('source map'));
    return { ...stallDuring(report, measured.spans[0]), warnings, report };
  });
}

function assertOriginal({ culprit, warnings }, source, script) {
  assert.deepEqual(warnings, []);
  assert.deepEqual(
    [culprit.functionName, culprit.url, culprit.lineNumber, culprit.source],
    ['priceOrders', source, guiltyLine, guiltyText],
  );
  assert.equal(culprit.generated.url, script);
}

function assertGenerated({ culprit, warnings }, script, line, reason) {
  assert.deepEqual([culprit.url, culprit.lineNumber], [script, line]);
  assert.ok(!culprit.generated, 'the culprit was mapped');
  assert.equal(warnings.length, 1, warnings.join('\n'));
  assert.match(warnings[0], reason);
}

const BANNER = '/*\n * Copyright Example Ltd.\n */\n';

/** Edits a built script, as a later step of a release does, and leaves its map as it was. */
function edited(script, edit) {
  fs.writeFileSync(script, edit(fs.readFileSync(script, 'utf8')));
  return script;
}

const underBanner = (script) => edited(script, (text) => BANNER + text);

const builds = {
  tsc,
  'tsc, inline': (at) => tsc(at, { inlineSourceMap: true, inlineSources: true }),
  'esbuild, minified': bundle,
  'esbuild, an ES module': (at) => bundle(at, { format: 'esm', outfile: at('dist/orders.mjs') }),
  'webpack, development': (at) => pack(at, 'development'),
  'webpack, minified': (at) => pack(at, 'production'),
  'an indexed map': indexed,
  'files with a BOM and CRLF': fromWindows,
  'tsc, under a banner': (at) => underBanner(tsc(at)),
  'tsc, inline, under a banner': (at) => underBanner(tsc(at, { inlineSourceMap: true })),
  'esbuild, under a banner': (at) => underBanner(bundle(at, { minify: false })),
  'esbuild, minified, under a banner': (at) => underBanner(bundle(at)),
  'esbuild, with a banner of its own': (at) => bundle(at, { banner: { js: BANNER } }),
  'tsc, with the path of an import rewritten': (at) =>
    edited(tsc(at), (text) => text.replace('"tiny-checksum"', '"../node_modules/tiny-checksum"')),
};

for (const [name, build] of Object.entries(builds)) {
  test(`${name}: the original name, file, line and text`, async (t) => {
    const at = makeProject(t);
    const script = await build(at);
    assertOriginal(await diagnose(at, [script]), at('src/orders.ts'), script);
  });
}

for (const extension of ['ts', 'mts']) {
  test(`tsx, a .${extension} file: the original name, file, line and text`, async (t) => {
    const at = makeProject(t);
    const source = at(`src/orders.${extension}`);
    fs.cpSync(fixture, source);
    assertOriginal(await diagnose(at, [source], UNDER_TSX), source, source);
  });
}

test('tsx: an arrow function keeps its name', async (t) => {
  const at = makeProject(t);
  const { culprit } = await diagnose(at, [at('src/orders.ts'), 'package'], UNDER_TSX);
  assert.equal(culprit.functionName, 'signOrders');
});

for (const name of ['esbuild, minified', 'webpack, minified']) {
  test(`${name}: a bundled package is still a package when only dist is deployed`, async (t) => {
    const at = makeProject(t);
    const script = await builds[name](at);
    for (const folder of ['src', 'node_modules']) fs.rmSync(at(folder), { recursive: true });
    const { culprit, stack } = await diagnose(at, [script, 'package']);
    assert.equal(stack.find(({ url }) => url?.endsWith('/index.js'))?.package, 'tiny-checksum');
    assert.equal(culprit.functionName, 'signOrders');
    assert.match(culprit.url, /\/src\/orders\.ts$/);
    assert.deepEqual([culprit.lineNumber], markedLines(fixture, 'calls the package'));
    assert.match(culprit.source, /^return checksum/);
  });
}

const damages = {
  missing: (map) => fs.rmSync(map),
  'too large': (map) => fs.truncateSync(map, MAP_MAX_BYTES + 1),
  malformed: (map) => fs.truncateSync(map, 100),
};

for (const [reason, damage] of Object.entries(damages)) {
  test(`a map that is ${reason} leaves the generated position and one warning`, async (t) => {
    const at = makeProject(t);
    const script = tsc(at);
    damage(`${script}.map`);
    assertGenerated(await diagnose(at, [script]), script, ...markedLines(script), RegExp(reason));
  });
}

test('a banner within the line of minified code leaves the generated position', async (t) => {
  const at = makeProject(t);
  const script = edited(bundle(at), (text) => `/*! shop 1.2.3 */${text}`);
  assertGenerated(await diagnose(at, [script]), script, 1, /does not fit its script/);
});

test('a deploy under a running process makes its map stale', async (t) => {
  const at = makeProject(t);
  const script = tsc(at);
  const [line] = markedLines(script);
  const onceRunning = () => {
    fs.writeFileSync(at('src/orders.ts'), `console.log('new');\n${fs.readFileSync(fixture)}`);
    tsc(at);
  };
  assertGenerated(await diagnose(at, [script], { onceRunning }), script, line, /stale/);
});

/** Each gives the options of a target, and a folder that loopscope can read but the target not. */
const barriers = {
  "out of the target's root": (at) => {
    // A mount over the folder, in the target's own namespace.
    const hide = 'mount -t tmpfs tmpfs "$0" && exec "$@"';
    return { wrapper: ['unshare', '--mount', 'sh', '-c', hide, at('private')] };
  },
  "to a file that the target's user cannot read": (at) => {
    fs.chmodSync(at('private'), 0o700);
    // That user may have no way into the folder of the Node builds.
    fs.copyFileSync(nodePath(), at('node'));
    return { node: at('node'), uid: NOBODY, gid: NOBODY };
  },
};

function moveBehindLink(at, file) {
  fs.mkdirSync(at('private'));
  fs.renameSync(file, at('private/file'));
  fs.symlinkSync(at('private/file'), file);
}

for (const [name, barrier] of Object.entries(barriers)) {
  test(`a map that links ${name} is not read`, async (t) => {
    const at = makeProject(t);
    const script = tsc(at);
    moveBehindLink(at, `${script}.map`);
    const result = await diagnose(at, [script], barrier(at));
    assertGenerated(result, script, ...markedLines(script), /missing|not readable/);
  });

  test(`a source that links ${name} shows no text`, async (t) => {
    const at = makeProject(t);
    const script = tsc(at);
    fs.writeFileSync(at('src/orders.ts'), 'confidential\n'.repeat(2 * guiltyLine));
    moveBehindLink(at, at('src/orders.ts'));
    const { culprit, report } = await diagnose(at, [script], barrier(at));
    assert.deepEqual([culprit.url, culprit.lineNumber], [at('src/orders.ts'), guiltyLine]);
    assert.doesNotMatch(JSON.stringify(report), /confidential/);
  });
}
