// Leaks of kinds that public reports describe, each with its right answer. The answers are
// model-labelled, from the programs alone.
//
//   class      the subject of the first holder
//   chain      names that its chain must pass, from the inside out
//   file       where that chain ends
//   allocator  a function that makes most of what is kept; the headline must name one
//   advice     what the fix must say
//   on26       what is otherwise on that major
'use strict';

const leaks = {
  'sessions.js': {
    report: 'FontoXML/fontoxpath#17',
    class: /^Session$/,
    chain: ['Map', 'sessions'],
    allocator: ['remember', 'Session'],
    advice: /Delete each/,
  },
  'listeners.js': {
    report: 'sindresorhus/p-timeout#42, on an EventEmitter',
    class: /^closure onChange$/,
    chain: ['Array', '_events', 'settings'],
    allocator: ['subscribe'],
    advice: /off\(\)/,
  },
  'intervals.js': {
    report: 'nodejs/node#48951, with setInterval()',
    class: /^Timeout$/,
    chain: ['timerListMap'],
    file: 'node:internal/timers',
    allocator: ['connect'],
    advice: /clearInterval/,
  },
  'race.js': {
    report: 'nodejs/node#17469',
    class: /^\{id, at, tags\}$/,
    chain: ['Array', 'Promise', 'shutdown'],
    allocator: ['toRecord', 'nextBatch'],
    advice: /Promise\.race/,
    // That V8 lets go of the results, and keeps only a few bytes for each race.
    on26: { class: /^promise reaction$/, chain: ['Promise', 'shutdown'], allocator: [undefined, 'pump'] },
  },
  'queue.js': {
    report: 'nodejs/node#9254, as a queue of the program',
    class: /^Job$/,
    chain: ['#head', 'outbox'],
    allocator: ['submit', 'Job'],
    advice: /linked/,
  },
  'slices.js': {
    report: 'nodejs/node#31891',
    class: /string$/,
    chain: ['Array', 'titles'],
    allocator: ['download', 'crawl'],
    advice: /Copy the part/,
  },
  'uploads.js': {
    report: 'nodejs/node#9254, with Buffers',
    class: /^Buffer$/,
    chain: ['Array', 'chunks', 'uploads'],
    allocator: ['receive'],
    advice: /array/,
  },
  'labels.js': {
    report: 'SoroLabs/SoroTask#1054',
    class: /^\{value, labels\}$/,
    chain: ['hashMap', 'requestsTotal'],
    allocator: ['inc'],
    advice: /labels/,
  },
  'signal.js': {
    report: 'browserbase/sdk-node#203',
    class: /^Listener$/,
    chain: ['kEvents', 'signal'],
    allocator: ['callApi'],
    advice: /removeEventListener/,
  },
  'backpressure.js': {
    report: 'nodejs/node#9254',
    class: /^\{chunk, encoding, callback\}$/,
    chain: ['_writableState', 'sink'],
    allocator: ['exportRow'],
    advice: /'drain'/,
  },
  'reload.js': {
    report: 'nodejs/node#14569',
    class: /^Module$/,
    chain: ['Array', 'children'],
    file: null,
    allocator: ['buildTable'],
    advice: /require\.cache/,
  },
  'exported.mjs': {
    report: 'Yeachan-Heo/oh-my-claudecode#1274',
    class: /^Failure$/,
    chain: ['Set', 'reported'],
    allocator: ['report', 'Failure'],
    advice: /Delete each/,
  },
  'recursion.js': {
    report: 'nodejs/node#6673',
    class: /^closure afterPoll$/,
    chain: ['Promise'],
    file: null,
    allocator: ['poll'],
    advice: /returns the promise of the next/,
  },
  'marks.js': {
    report: 'elastic/kibana#116636',
    class: /Mark$/,
    chain: ['Array', 'markEntryBuffer'],
    file: 'node:internal/perf/observe',
    allocator: ['runTask'],
    advice: /clearMarks/,
  },
  'output.js': {
    report: 'nodejs/node#49631',
    class: /string$/,
    chain: ['stdout', 'runner'],
    allocator: ['onData'],
    advice: /appended/,
  },
  'contexts.js': {
    report: 'Jeff-Lewis/cls-hooked#11',
    class: /^\{requestId, user\}$/,
    chain: ['Map', '_contexts', 'namespace'],
    allocator: ['serve'],
    advice: /Delete each/,
  },
  'interceptors.js': {
    report: 'axios/axios#4345',
    class: /^\{fulfilled, rejected\}$/,
    chain: ['Array', 'handlers'],
    allocator: ['render'],
    advice: /array/,
  },
  'memo.js': {
    report: '3rd-Eden/node-hashring#8',
    class: /^string$/,
    chain: ['cache', 'ring'],
    allocator: ['get'],
    advice: /cache/,
  },
  'pending.js': {
    report: 'Yeachan-Heo/oh-my-claudecode#1274',
    class: /^suspended callTool$/,
    chain: ['Map', 'pendingRequests'],
    allocator: ['callTool'],
    advice: /Delete each/,
  },
  'paused.js': {
    report: 'nodejs/node#29118',
    class: /^(Reading|\{data, next\})$/,
    chain: ['_readableState', 'feed'],
    allocator: ['publish', 'Reading'],
    advice: /push\(\)/,
  },
  'requests.js': {
    report: 'mafintosh/why-is-node-running#35, with requests',
    class: /^IncomingMessage$/,
    chain: ['Array', 'seenRequests'],
    file: null,
    allocator: ['handle'],
    advice: /array/,
  },
  'registry.js': {
    report: 'nuxt/nuxt#33705, as a static Set',
    class: /^Watcher$/,
    chain: ['Set', 'all', 'Watcher'],
    allocator: ['watch', 'Watcher'],
    advice: /Delete each/,
  },
  'gather.js': {
    report: 'm-ld/m-ld-js#86, in a local variable',
    class: /^\{offset, fields\}$/,
    chain: ['Array', 'suspended consume'],
    file: null,
    allocator: ['decode', 'consume'],
    advice: /array/,
  },
  'ports.js': {
    report: 'nodejs/node#4049, with message ports',
    class: /^MessagePort$/,
    chain: [],
    file: null,
    allocator: ['openChannel'],
    advice: /Close or destroy/,
  },
};

module.exports = { leaks };
