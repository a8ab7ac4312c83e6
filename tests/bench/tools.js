// The tools compared. `during` attaches one, runs an action once it is at work, and detaches it.
// The default numbers of pairs go to the tools whose cost is hardest to tell from zero.
'use strict';

const { Child, startLoopscope } = require('../support');
const { withoutPerf } = require('../accuracy/without-perf');
const { moveToToolCore, threadsOf } = require('./cores');
const { ask } = require('./workloads');

const LOOPSCOPE_LIMIT_S = 3600;

/** The action is given the running loopscope. */
async function underLoopscope(target, { loopscopeArgs, wrapper }, action) {
  const args = [target.pid, '--json', '-d', LOOPSCOPE_LIMIT_S, ...loopscopeArgs];
  const loopscope = startLoopscope(args, { wrapper });
  try {
    await loopscope.watching();
    const result = await action(loopscope);
    await loopscope.interrupt();
    await loopscope.report();
    return result;
  } finally {
    await loopscope.kill();
  }
}

/** loopscope with these arguments, in place of the benchmark's own. */
function loopscopeWith(loopscopeArgs, makeWrapper = () => []) {
  return (target, _settings, action) =>
    underLoopscope(target, { loopscopeArgs, wrapper: makeWrapper() }, action);
}

/** perf at this rate, on the target or on the whole host. It keeps nothing of what it samples. */
const perfAt = (hz, { wholeHost = false } = {}) => (target, _settings, action) =>
  underPerf(['-F', hz, ...(wholeHost ? ['--all-cpus'] : ['--pid', target.pid])], action);

async function underPerf(args, action) {
  const record = ['perf', 'record', '-g', ...args, '--output', '/dev/null'];
  // These shorten only the start and the end. The answer to "enable" says that it is sampling.
  const quickly = ['--no-buildid', '--no-bpf-event', '--synth', 'no', '--delay', -1, '--control', 'fd:3,4'];
  const perf = new Child([...record, ...quickly], { stdio: Array(5).fill('pipe') });
  try {
    perf.process.stdio[3].write('enable\n');
    await perf.waitForLine(/ack/, { fd: 4 });
    return await action();
  } finally {
    await perf.kill();
  }
}

/** A profiler that the target starts and stops itself, on a command of workloads/counter.js. */
function ownProfiler(name) {
  return async (target, _settings, action) => {
    const threadsBefore = threadsOf(target.pid);
    await ask(target, `start-${name}`);
    // Its sampling thread is the tool, and would otherwise share the target's core.
    moveToToolCore(threadsOf(target.pid).filter((tid) => !threadsBefore.includes(tid)));
    const result = await action();
    await ask(target, `stop-${name}`);
    return result;
  };
}

// A tool that is `inside` costs even an idle target, so it cannot be measured on twins that take turns.
const tools = {
  none: {
    title: 'Nothing',
    pairs: 280,
    neverStops: true,
    during: (_target, _settings, action) => action(),
  },
  loopscope: { title: 'loopscope', pairs: 480, neverStops: true, during: underLoopscope },
  fixed: {
    title: '`--sample-rate 1000`',
    pairs: 160,
    neverStops: true,
    during: loopscopeWith(['--sample-rate', 1000]),
  },
  requests: {
    title: '`--requests`',
    pairs: 160,
    neverStops: true,
    during: loopscopeWith(['--requests']),
  },
  ptrace: { title: '`--engine ptrace`', pairs: 160, during: loopscopeWith(['--engine', 'ptrace']) },
  stops: {
    title: '`--engine ptrace`, stops only',
    pairs: 160,
    during: loopscopeWith(['--engine', 'ptrace'], withoutPerf),
  },
  perf99: { title: '`perf record -g -F 99`', pairs: 160, neverStops: true, during: perfAt(99) },
  perf: { title: '`perf record -g -F 999`', pairs: 160, neverStops: true, during: perfAt(999) },
  'perf-host': {
    title: '`perf record -a -g -F 19`',
    pairs: 16,
    inside: true,
    wholeHost: true,
    during: perfAt(19, { wholeHost: true }),
  },
  // Last, since these work within the target and could leave it changed for the others.
  inspect: {
    title: '`--inspect`',
    pairs: 160,
    neverStops: true,
    during: loopscopeWith(['--inspect']),
  },
  cdp: {
    title: '`--engine cdp`',
    pairs: 16,
    inside: true,
    during: loopscopeWith(['--engine', 'cdp']),
  },
  datadog: { title: '`@datadog/pprof`', pairs: 32, inside: true, during: ownProfiler('datadog') },
  v8: { title: "V8's profiler, 100 µs", pairs: 16, inside: true, during: ownProfiler('profiler') },
};

module.exports = { perfAt, tools, underLoopscope };
