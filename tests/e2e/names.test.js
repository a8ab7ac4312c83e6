// The names and places of WebAssembly, evaluated code, callbacks and stripped TypeScript; and of
// the process that took the CPU.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { after, before, describe, test } = require('node:test');

const { majorOf, markedLines, observe, stallDuring, versions, withTarget } = require('../support');

const PROGRAM = path.join(__dirname, 'programs', 'named.js');
const TYPED_LINE = 'for (let i: number = 0; i < count; i++) sum = ((sum as number) * 31 + i) % 1009;';

/** `run` calls a function with no name, which calls `count_down`. An import shifts their indexes. */
function wasmModule() {
  const sized = (bytes) => [bytes.length, ...bytes];
  const text = (name) => sized([...Buffer.from(name)]);
  const section = (id, ...bytes) => [id, ...sized(bytes)];
  const [CALL, END, GET, TEE, CONST, SUBTRACT, LOOP, BRANCH_IF] = [16, 11, 32, 34, 65, 107, 3, 13];
  const calling = (index) => sized([0, GET, 0, CALL, index, END]);
  const countDown = sized([0, LOOP, 64, GET, 0, CONST, 1, SUBTRACT, TEE, 0, BRANCH_IF, 0, END, END]);
  return [
    ...[0, 97, 115, 109, 1, 0, 0, 0],
    ...section(1, 1, 96, 1, 127, 0),
    ...section(2, 1, ...text('host'), ...text('unused'), 0, 0),
    ...section(3, 3, 0, 0, 0),
    ...section(7, 1, ...text('run'), 0, 1),
    ...section(10, 3, ...calling(2), ...calling(3), ...countDown),
    ...section(0, ...text('name'), ...section(1, 1, 3, ...text('count_down'))),
  ];
}

let folder;

before(() => {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-names-'));
  fs.mkdirSync(`${folder}/node_modules`);
  fs.mkdirSync(`${folder}/node_modules/counter`);
  fs.writeFileSync(
    `${folder}/node_modules/counter/index.js`,
    `const compiled = new WebAssembly.Module(new Uint8Array([${wasmModule()}]));
     const { run } = new WebAssembly.Instance(compiled, { host: { unused() {} } }).exports;
     exports.count = (times) => run(times);`,
  );
  fs.writeFileSync(
    `${folder}/total.cts`,
    `exports.total = function total(count: number): number {\n  let sum = 0;\n  ${TYPED_LINE}\n  return sum;\n};\n`,
  );
  fs.writeFileSync(
    `${folder}/reindex.js`,
    `console.log('ready ' + JSON.stringify({ pid: process.pid }));
     process.stdin.on('data', () => {
       for (const end = Date.now() + 500; Date.now() < end;);
       console.log('done');
     });`,
  );
});
after(() => fs.rmSync(folder, { recursive: true }));

async function checkNames(version) {
  const { report, measured } = await withTarget(PROGRAM, { version, args: [folder] }, (target) =>
    observe(target, { args: ['--threshold', '30'] }),
  );
  const stallOf = (step) => stallDuring(report, measured.spans[measured.steps.indexOf(step)]);

  const wasm = stallOf('wasm');
  const wasmFrames = wasm.stack.filter(({ generated }) => generated?.url === '(WebAssembly)');
  assert.deepEqual(
    wasmFrames.map((frame) => `${frame.package} ${frame.functionName}`),
    ['counter count_down', 'counter wasm-function[2]', 'counter run'],
  );
  assert.deepEqual([wasm.evidence.function, wasm.evidence.package], ['count_down', 'counter']);

  for (const [step, name] of Object.entries({ eval: 'evaluated', Function: '(anonymous)', nested: '(anonymous)' })) {
    const { functionName, url, lineNumber, generated } = stallOf(step).culprit;
    assert.deepEqual(
      [functionName, url, lineNumber, generated?.url],
      [name, PROGRAM, markedLines(PROGRAM, step)[0], '(evaluated code)'],
    );
  }

  for (const [step, name] of Object.entries({ argument: '(anonymous)', assigned: 'table.second', element: '(anonymous)' })) {
    const caller = stallOf(step).stack.filter(({ url }) => url === PROGRAM)[1];
    assert.deepEqual([caller.functionName, caller.lineNumber], [name, markedLines(PROGRAM, step)[0]]);
  }

  if (majorOf(version) >= 22) assert.equal(stallOf('typescript').culprit.source, TYPED_LINE);
}

describe('frames that are hard to name have their names and places', { concurrency: 2 }, () => {
  for (const version of versions.latest) test(`on Node ${version}`, () => checkNames(version));
});

test('a Node process that takes the CPU is named by its script', () => {
  const onOneCpu = (nice) => ['taskset', '--cpu-list', '0', 'nice', '-n', nice];
  const script = path.join(__dirname, 'programs', 'sized.js');
  return withTarget(script, { args: ['stuck'], wrapper: onOneCpu('0') }, (target) =>
    // At -20 there would be only one or two waits, and any task that ran last in one could outvote it.
    withTarget('reindex.js', { cwd: folder, wrapper: onOneCpu('-10') }, async (hog) => {
      const during = async () => {
        target.go();
        await target.message('blocking');
        await hog.run();
      };
      const { report } = await observe(target, { during });
      const holders = report.stalls.map(({ evidence }) => evidence.heldBy);
      assert.ok(holders.includes(`node reindex.js (pid ${hog.pid})`), JSON.stringify(holders));
    }),
  );
});
