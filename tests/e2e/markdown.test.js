// --markdown, as GitHub's own parser renders it; and how long the reports of one fault are.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');

const { assertRefused, nodePath, root, runLoopscope } = require('../support');
const { scratchDir } = require('../support/deployed');

const incidents = `${root}/tests/incidents/recordings`;
const EXTENSIONS = ['table', 'autolink', 'strikethrough', 'tasklist', 'footnotes'].flatMap((name) => ['-e', name]);
const OWN_TAG = /<\/?(?:p|h3|ul|li|strong|pre|code)>|<code class="language-text">/g;
const ENTITIES = { '&lt;': '<', '&gt;': '>', '&quot;': '"', '&amp;': '&' };

const squeezed = (text) => text.replace(/ +/g, ' ').trim();
const lineCount = (text) => text.trimEnd().split('\n').length;

/** Checks that it has only loopscope's own markup, and gives its text as a reader sees it. */
function rendered(markdown) {
  const html = execFileSync('cmark-gfm', ['--unsafe', ...EXTENSIONS], { input: markdown, encoding: 'utf8' });
  const text = html.replace(OWN_TAG, '');
  assert.doesNotMatch(text, /[<>]/, html);
  // What a forge makes of text after it has been parsed: mentions, references, emoji and formulas.
  assert.doesNotMatch(html.replace(/<code[^]*?<\/code>/g, ' '), /[@#$]|:[a-z]+:|GH-\d/, html);
  return squeezed(text.replace(/&\w+;/g, (entity) => ENTITIES[entity]));
}

async function printed(...args) {
  const { status, stdout, stderr } = await runLoopscope(args);
  assert.equal(status, 0, stderr);
  return stdout;
}

test('each recorded incident has all its findings, in the words of the JSON, and is short', async () => {
  for (const name of fs.readdirSync(incidents)) {
    const command = ['report', `${incidents}/${name}`];
    const [json, markdown, plain] = await Promise.all(
      [['--json'], ['--markdown', '-'], []].map((args) => printed(...command, ...args)),
    );
    const { headline, remarks, warnings, blockingPatterns } = JSON.parse(json);
    const text = rendered(markdown).replaceAll('`', '');
    const findings = blockingPatterns.filter(({ type }) => type !== 'healthy');
    const parts = findings.flatMap(({ type, suggestion, culprit }) => [type, suggestion, culprit?.source ?? '']);
    for (const part of [headline, ...remarks, ...warnings, ...parts]) {
      assert.ok(text.includes(squeezed(part.replaceAll('`', ''))), `${name} lacks "${part}":\n${markdown}`);
    }
    if (findings.length > 1) continue;
    assert.ok(lineCount(markdown) <= 40, `${name}:\n${markdown}`);
    assert.ok(lineCount(plain) <= 45, `${name}:\n${plain}`);
  }
});

test('--details adds the figures that the text leaves out', async () => {
  const command = ['report', `${incidents}/pbkdf2`];
  assert.doesNotMatch(await printed(...command), /Turns|CPU by source|Samples|Hottest/);
  assert.match(await printed(...command, '--details'), /Turns[^]*CPU by source[^]*Hottest[^]*Samples/);
});

test('blind time, warnings and routes are kept', async (t) => {
  const dir = scratchDir(t);
  fs.cpSync(`${root}/tests/recordings/version-1-requests`, dir, { recursive: true });
  const shard = `${dir}/00000001.shard`;
  fs.truncateSync(shard, Math.floor(fs.statSync(shard).size * 0.8));
  const markdown = await printed('report', dir, '--markdown', '-');
  assert.match(rendered(markdown), /a fault could have been missed[^]*Count P50 P95 P99 Route[^]*Warning .* was cut short/);
  assert.ok(lineCount(markdown) <= 40, markdown);
});

test("a live target's text stays text, and its output stays out of the report", async () => {
  const program = require.resolve('./programs/markup');
  const { status, stdout } = await runLoopscope(['--markdown', '-', '--', 'sh', '-c', `echo '<hr>'; ${nodePath()} ${program}; exit 7`]);
  const text = rendered(stdout);
  assert.equal(status, 2);
  assert.match(text, /^FAILED The program exited with status 7/);
  assert.ok(text.includes('At @octocat `x` <img src=x>|[a](b) '), text);
  assert.ok(text.includes(`Code ${fs.readFileSync(program, 'utf8').match(/return .*/)[0]}`), text);
  assert.ok(text.includes('expression /^(a+)+(`@team ``|<i>www.a.test)?$/'), text);
  assert.ok(!text.includes('<hr>'));
});

test('no mix of markup in a name changes the page', async (t) => {
  const pieces = [
    ...'`*_~|\\[]()<>!#@$&:-+=./ "\'1a',
    ...['``', '```', '**', ' ', ' ', '1.', '---', '<b>', '<!--', '&lt;', '](x)', '[^1]', '[ ]', ':tada:', 'GH-1'],
    ...['www.a.test', 'http://a', 'a@b.test', 'é', '\u00a0'],
  ];
  let seed = 1;
  const below = (bound) => (seed = (seed * 48_271) % 2_147_483_647) % bound;
  const noise = () => Array.from({ length: 1 + below(4) }, () => pieces[below(pieces.length)]).join('');
  const dir = scratchDir(t);
  const compared = async (before, after) => {
    fs.writeFileSync(`${dir}/before`, JSON.stringify(before));
    fs.writeFileSync(`${dir}/after`, JSON.stringify(after));
    return rendered(await printed('compare', `${dir}/before`, `${dir}/after`, '--unmasked', '--markdown', '-'));
  };

  const empty = { thresholdMs: 50, window: { durationMs: 1000 }, loops: [] };
  for (let round = 0; round < 10; round++) {
    const blockingPatterns = Array.from({ length: 200 }, (_, i) => ({
      type: noise(),
      culprit: { functionName: noise(), url: `${noise()}${i}`, lineNumber: 1 },
    }));
    const text = await compared(empty, { ...empty, blockingPatterns });
    for (const { type, culprit } of blockingPatterns) {
      const row = squeezed(`new ${type} ${culprit.functionName} ${culprit.url}:1`);
      assert.ok(text.includes(row), row);
    }
  }
});

test('a file comes beside the text or the JSON, and nothing is overwritten by mistake', async (t) => {
  const dir = scratchDir(t);
  const command = ['report', `${incidents}/pbkdf2`];
  const [file, saved] = [`${dir}/a.md`, `${dir}/a.json`];
  fs.writeFileSync(saved, await printed(...command, '--json', '--markdown', file));
  assert.equal(fs.readFileSync(file, 'utf8'), await printed(...command, '--markdown', '-'));
  assert.equal(await printed(...command, '--markdown', file), await printed(...command));
  await assertRefused([...command, '--json', '--markdown', '-'], /both go to standard output/);
  await assertRefused([...command, '--html', file, '--markdown', file], /both name/);
  await assertRefused([...command, '--compare', saved, '--markdown', saved], /one of the runs/);
  await assertRefused(['compare', saved, saved, '--markdown', saved], /one of the runs/);
  await assertRefused([...command, '--markdown', `${dir}/none/a.md`], /--markdown cannot write/);
});
