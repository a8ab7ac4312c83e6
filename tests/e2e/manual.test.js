// The manual page and the completion have every command and flag that the binary has.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { before, test } = require('node:test');

const { root } = require('../support');
const { scratchDir } = require('../support/deployed');
const { make, succeed } = require('../support/make');

const binary = `${root}/build/loopscope`;
const manual = `${root}/build/gen/loopscope.1`;
const completion = `${root}/build/gen/loopscope.bash`;

/** The help of each command, by its name; that of the main job is under ''. */
const helps = new Map();
const squeezed = (text) => text.replaceAll('`', '').replace(/\s+/g, ' ').trim();
const flagsOf = (help) => [...help.matchAll(/^ +(?:-\w, )?(--[\w-]+)/gm)].map(([, flag]) => flag);

before(async () => {
  await make(['build/gen/loopscope.1', 'build/gen/loopscope.bash']);
  helps.set('', await succeed([binary, '--help']));
  const table = fs.readFileSync(`${root}/userspace/cli/commands.c`, 'utf8');
  for (const [, name] of table.matchAll(/^\t\{ "([\w-]+)"/gm)) {
    helps.set(name, await succeed([binary, name, '--help']));
  }
  assert.ok(helps.has('record'));
});

/** What Tab offers after these words, the last of which is being typed. */
async function offers(words, cwd) {
  const script = `. ${completion}; COMP_WORDS=(loopscope "$@"); COMP_CWORD=$#
    _loopscope loopscope "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"; echo "\${COMPREPLY[@]}"`;
  const line = await succeed(['bash', '-c', script, 'bash', ...words], { cwd });
  return line.split(/\s/).filter(Boolean).sort();
}

test('the manual page holds all of each help, and groff has no complaint', async () => {
  const env = { MANWIDTH: '2000', LC_ALL: 'C.UTF-8' };
  const text = await succeed(['sh', '-c', `man --warnings -l ${manual} 2>&1`], { env });
  assert.doesNotMatch(text, /troff:/);
  for (const [name, help] of helps) {
    const body = name ? help : help.replace('\n\n', ' DESCRIPTION ');
    assert.ok(squeezed(text).includes(squeezed(body.replace('Usage:', ''))), `loopscope ${name}`);
  }
});

test('a flag has one letter and one kind of value in every command', () => {
  const forms = {};
  for (const help of helps.values()) {
    assert.deepEqual(flagsOf(help), [...new Set(flagsOf(help))], 'a flag is defined twice');
    for (const [form, flag] of help.matchAll(/^ {2}(?:-\w,| {3}) (--[\w-]+)(?: [A-Z:]+)?/gm)) {
      assert.equal(form, (forms[flag] ??= form));
    }
  }
  assert.equal(forms['--duration'], '  -d, --duration TIME');
});

test('the completion offers the commands, and the flags of each', async () => {
  const commands = [...helps.keys()].filter(Boolean);
  assert.deepEqual(await offers(['']), [...commands, ...flagsOf(helps.get(''))].sort());
  for (const name of commands) {
    assert.deepEqual(await offers([name, '--']), flagsOf(helps.get(name)).sort());
  }
});

test('the completion offers the values that a flag takes', async (t) => {
  const dir = scratchDir(t);
  fs.mkdirSync(`${dir}/recording`);
  fs.writeFileSync(`${dir}/report.json`, '');
  assert.deepEqual(await offers(['--engine', '']), ['auto', 'cdp', 'ebpf', 'ptrace']);
  assert.deepEqual(await offers(['agent', '--engine', '=', '']), ['auto', 'ebpf', 'ptrace']);
  assert.deepEqual(await offers(['--', 'node', 'rep'], dir), ['report.json']);
  assert.deepEqual(await offers(['record', '-o', 're'], dir), ['recording']);
  assert.deepEqual(await offers(['--compare', 're'], dir), ['recording', 'report.json']);
  assert.deepEqual(await offers(['compare', '--json', 'rep'], dir), ['report.json']);
  assert.deepEqual(await offers(['--threshold', ''], dir), []);
});
