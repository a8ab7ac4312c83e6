// The rules of docs/internals/architecture.md: which folder may include which, how large a folder
// may be, and where knowledge of the machine and of libuv may lie. It only reads the source.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const ROOT = path.resolve(__dirname, '../..');
const SOURCE_FOLDERS = ['bpf', 'cdp', 'core', 'symbols', 'userspace'];
const MODULES_MAX = 22;

const CAPTURE = 'userspace/capture';
const ENGINES = ['ebpf', 'ptrace', 'inspector'].map((name) => `${CAPTURE}/${name}`);

// A part may include itself, those that it is built on, and whatever those may include.
const BUILT_ON = {
  bpf: [],
  core: [],
  symbols: ['core', 'bpf'],
  cdp: ['core'],
  'userspace/target': ['symbols'],
  [CAPTURE]: ['userspace/target', 'cdp'], // with stacks/, which the sources share
  [`${CAPTURE}/ebpf`]: [CAPTURE, 'userspace/requests'],
  [`${CAPTURE}/ptrace`]: [CAPTURE],
  [`${CAPTURE}/inspector`]: [CAPTURE],
  'userspace/requests': ['core'],
  'userspace/recording': ['core'],
  'userspace/analysis': ['core'],
  'userspace/report': ['userspace/analysis'],
  'userspace/run': [...ENGINES, 'userspace/requests', 'userspace/recording', 'userspace/analysis'],
  'userspace/server': ['userspace/run', 'userspace/report'],
  'userspace/cli': ['userspace/server'],
};

// Plain definitions that the kernel side shares with a part that may not include bpf/.
const SHARED_WITH_BPF = [
  'core/record_header.h',
  'userspace/requests/records.h',
  'userspace/requests/http2/records.h',
  'userspace/requests/protocols/table.h',
];

// Not bpf/, where libbpf's headers are too.
const OWN_HEADER = /^(cdp|core|symbols|userspace)\//;
const IN_ARCH = /^(bpf|symbols)\/arch\//;
const IN_LIBUV = /^(bpf|symbols)\/libuv\//;
// Parsers of formats that have opcodes or tag bytes of their own: DWARF, UTF-8 and so on.
const READS_OTHER_BYTES = /^symbols\/(unwind\/eh_frame\.c|source_map\/)/;
const OPCODE = '0x(?:0f|4[0189c]|8[0139bd]|c[37c]|e[89b]|f[3f])\\b';
const legacySyscalls = () =>
  [...fs.readFileSync(`${ROOT}/bpf/arch/x86_64/machine.h`, 'utf8').matchAll(/\bX\((\w+),/g)].map((row) => row[1]);

// What may be known only at home, by the marks that it leaves in code.
const CONFINED = [
  {
    what: 'a register',
    home: IN_ARCH,
    marks: [/\b(?:(?:orig_)?r[a-d]x|r[sd]i|r[sbi]p|r[89]|r1[0-5]|[fg]s_base)\b/i, /\b(?:regs|registers|ctx|context)(?:->|\.)(?:[a-d]x|[sd]i|[bi]p)\b|\bREG_R\w+|\beflags\b/, /\b\w*(?:X86|x86|AARCH64|aarch64)\w*/, /\bPTRACE_(?:[GS]ETREGS|(?:PEEK|POKE)USER)\b/],
  },
  {
    what: 'an opcode',
    home: IN_ARCH,
    except: READS_OTHER_BYTES,
    marks: [
      new RegExp(`(?:[\\w\\])] *[=!]=|\\bcase|\\{) *${OPCODE}`, 'i'),
      /#define \w*(?:OPCODE|JUMP|CALL|TRAP|MODRM)\w* 0x[\da-f]{2}\b/i,
      /"\\x(?:0f|4[189c]|55|8[9b]|e[89])\\x[\da-f]{2}/i,
    ],
  },
  { what: 'a frame slot', home: IN_ARCH, marks: [/(?:\b|anchor_|exit_|entry_|first_)fp [-+] \(?(?:[2-9]|\d\d|(?:V8_)?WORD_SZ|sizeof\(\w*64)/, /#define \w*_(?:BELOW|ABOVE)_FP\b/] },
  {
    what: "a system call's number",
    home: IN_ARCH,
    marks: [/\bsyscall\(\d/, /(?:(?:syscall_|call(?:->|\.))number|\bnr) [=!]= \d/, new RegExp(`\\b(?:__NR|SYS)_(?:${legacySyscalls().join('|')})\\b`)],
  },
  {
    what: 'a libuv offset',
    home: IN_LIBUV,
    marks: [
      /(?:#define UV_\w+|\bUV_\w+ =) \(?-?\d/,
      /#define (?:LOOP|HANDLE|STREAM|WORK|\w+_WORK)_(?!\w*(?:MAX|MIN|CNT|SZ|BITS|[MUN]S)\b)\w+ \(?-?\d[\dxa-f]*\)?\s*$/m,
      /(?:\b|_)(?:loop|handle|work)(?:_address|(?:->|\.)address)? [-+] (?:[2-9]|\d\d|0x)/,
      /\bstruct uv_\w+ \{/,
    ],
  },
];

const partOf = (file) =>
  Object.keys(BUILT_ON)
    .filter((part) => file.startsWith(`${part}/`))
    .sort((a, b) => b.length - a.length)[0];
const reachOf = (part) => [part, ...BUILT_ON[part].flatMap(reachOf)];

function mayInclude(file, header) {
  if (header.endsWith('.skel.h')) return partOf(file) === `${CAPTURE}/ebpf`;
  if (partOf(file) === 'bpf' && SHARED_WITH_BPF.includes(header)) return true;
  if (header.endsWith('.bpf.h') && partOf(file) !== 'bpf') return false;
  if (/\/arch\/.*\//.test(header) && !IN_ARCH.test(file)) return false;
  return !header.includes('..') && reachOf(partOf(file)).includes(partOf(header));
}

/** What is wrong with one C file, a line each. */
function faultsOf(file, text) {
  if (!partOf(file)) return [`${file} lies in no part of the layout`];
  const code = text.replace(/("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')|\/\*[^]*?\*\/|\/\/.*/g, '$1');
  const faults = [];
  for (const [, opening, header] of code.matchAll(/^#\s*include\s*(["<])(.*)[">]/gm)) {
    if (opening === '<' && !OWN_HEADER.test(header)) continue;
    if (!mayInclude(file, header)) faults.push(`${file} includes ${header}`);
  }
  for (const { what, home, except, marks } of CONFINED) {
    if (home.test(file) || except?.test(file)) continue;
    const found = marks.map((mark) => mark.exec(code)).find(Boolean);
    if (found) faults.push(`${file} knows ${what}: ${found[0].trim()}`);
  }
  return faults;
}

/** A module is a .c file with its header, or either alone. */
function crowdedFolders(files) {
  const modules = [...new Set(files.map((file) => file.replace(/\.[ch]$/, '')))];
  const countIn = (folder) => modules.filter((module) => path.dirname(module) === folder).length;
  return [...new Set(modules.map((module) => path.dirname(module)))]
    .filter((folder) => countIn(folder) > MODULES_MAX)
    .map((folder) => `${folder} holds ${countIn(folder)} modules`);
}

const files = SOURCE_FOLDERS.flatMap((folder) =>
  fs.readdirSync(`${ROOT}/${folder}`, { recursive: true }).map((name) => `${folder}/${name}`),
).filter((file) => /\.[ch]$/.test(file));

test('every file keeps to its part of the layout', () => {
  assert.deepEqual([...new Set(files.map(partOf))].sort(), Object.keys(BUILT_ON).sort());
  assert.deepEqual(
    files.flatMap((file) => faultsOf(file, fs.readFileSync(`${ROOT}/${file}`, 'utf8'))),
    [],
  );
});

test('no folder is crowded', () => {
  assert.deepEqual(crowdedFolders(files), []);
});

test('planted violations are caught', () => {
  const planted = [
    ['userspace/misc/a.c', '', 'no part'],
    ['core/a.c', '#include "symbols/namer.h"', 'includes'],
    ['core/a.c', '#include "core/../symbols/namer.h"', 'includes'],
    ['symbols/a.c', '#include "bpf/maps.bpf.h"', 'includes'],
    ['symbols/a.c', '#include "bpf/arch/arm64/machine.h"', 'includes'],
    ['userspace/requests/a.c', '#include "userspace/target/thread.h"', 'includes'],
    ['userspace/analysis/a.c', '#include "userspace/report/a.h"', 'includes'],
    [`${CAPTURE}/ebpf/a.c`, `#include "${CAPTURE}/ptrace/a.h"`, 'includes'],
    [`${CAPTURE}/stacks/a.c`, `#include "${CAPTURE}/ebpf/a.h"`, 'includes'],
    [`${CAPTURE}/a.c`, `#include "${CAPTURE}/inspector/a.h"`, 'includes'],
    ['core/a.c', '# include <userspace/target/thread.h>', 'includes'],
    ['userspace/requests/a.c', '#include "loopscope.skel.h"', 'includes'],
    ['bpf/a.bpf.h', 'loop = ctx->di;', 'a register'],
    ['core/a.c', 'pc = gregs[REG_RIP];', 'a register'],
    ['symbols/a.c', 'if (byte == 0xe8)', 'an opcode'],
    [`${CAPTURE}/a.c`, 'if (call.entry.nr == 232)', 'a system call'],
    ['core/a.c', '#define LOOP_TIME 0x220', 'a libuv offset'],
    ['core/a.c', 'enum { UV_LOOP_TIME = 544 };', 'a libuv offset'],
    ['core/a.c', 'now = read_word(uv_loop + 0x220);', 'a libuv offset'],
    ['bpf/a.bpf.h', 'sp = saved->rsp;', 'a register'],
    ['symbols/a.c', 'unw_get_reg(&cursor, UNW_X86_64_RBP, &fp);', 'a register'],
    ['symbols/a.c', 'if (code[at] == 0xe8)', 'an opcode'],
    ['symbols/a.c', '#define JUMP_OPCODE 0xe9', 'an opcode'],
    ['symbols/a.c', 'memmem(code, sz, "\\x48\\x83\\xec", 3);', 'an opcode'],
    [`${CAPTURE}/a.c`, 'const uint8_t add[] = { 0x48, 0x01, 0xf2 };', 'an opcode'],
    [`${CAPTURE}/a.c`, 'marker = stack_word(image, fp - WORD_SZ);', 'a frame slot'],
    ['bpf/a.bpf.h', 'if (call->number == 232)', 'a system call'],
    ['bpf/a.bpf.h', 'case __NR_epoll_wait:', 'a system call'],
    ['userspace/target/a.c', '#define LOOP_TIME 544', 'a libuv offset'],
    ['bpf/a.h', '#define FILE_WORK_PATH (-232)', 'a libuv offset'],
    ['bpf/a.bpf.h', 'fd = user_word(handle + 184);', 'a libuv offset'],
  ];
  for (const [file, text, fault] of planted) {
    assert.match(faultsOf(file, text).join(), new RegExp(fault), `${file}: ${text}`);
  }
  const crowd = Array.from({ length: MODULES_MAX + 1 }, (_, i) => `core/m${i}.c`);
  assert.equal(crowdedFolders(crowd).length, 1);
  assert.deepEqual(crowdedFolders([...crowd.slice(1), 'core/m1.h']), []);
});

test('the same knowledge is allowed at home, and in a comment', () => {
  assert.deepEqual(faultsOf('symbols/arch/x86_64/a.c', 'if (code[0] == 0xe8) return saved->rsp;'), []);
  assert.deepEqual(faultsOf('bpf/libuv/a.h', '#define LOOP_TIME 544'), []);
  assert.deepEqual(faultsOf('core/a.c', '/* in rsp */'), []);
});
