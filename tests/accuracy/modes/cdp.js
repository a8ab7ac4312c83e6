// The cdp engine, given only a port, with no capability.
'use strict';

const PORT = 9229;

module.exports = {
  aim: () => ['--port', PORT],
  wrapper: ['setpriv', '--bounding-set=-all', '--inh-caps=-all'],
  targetFlags: [`--inspect=127.0.0.1:${PORT}`],
  ownNetwork: true,
  toleranceMs: 5,
  passPercent: { cause: 90, function: 90, timing: 85 },
  skips: {
    'already-stuck-in-syscall': 'a thread in a system call does not answer the inspector',
    'paused-terminal': 'Node blocks on the terminal to say that a debugger has attached',
  },
  blindSpots: [
    { aspects: ['evidence'], why: 'a profile holds no path, command, pattern or quota' },
    {
      incidents: ['lock-wait', 'stdout-blocked', 'cpu-throttled', 'cpu-starved', 'paging', 'stopped'],
      aspects: ['cause'],
      why: 'V8 does not tell why a thread is off the CPU',
    },
    { incidents: ['half-a-cpu'], aspects: ['report'], why: 'a port does not lead to a cgroup' },
    {
      incidents: ['stacks-with-source-maps'],
      aspects: ['line'],
      why: "source maps need the target's files, and so its pid",
    },
    {
      incidents: ['reverse-dns'],
      aspects: ['cause'],
      why: 'V8 does not tell what native code waits for',
    },
    {
      incidents: ['flushed-writes'],
      aspects: ['cause'],
      why: 'V8 does not tell a file from standard output',
    },
    {
      incidents: ['microtask-starvation', 'overload'],
      aspects: ['cause'],
      why: 'a profile does not show where one callback ends and the next begins',
    },
    {
      incidents: ['throttled-wake-up', 'starved-wake-up'],
      aspects: ['timing'],
      why: 'to libuv, a loop that has yet to wake is idle',
    },
    {
      incidents: ['already-stuck-in-javascript', 'stuck-before-loop-starts', 'slow-before-loop-starts'],
      aspects: ['function', 'line'],
      why: 'V8 cannot name a loop that it optimised, while it ran, before the profiler started',
    },
    {
      incidents: ['out-of-memory'],
      aspects: ['cause', 'function', 'line'],
      why: 'a crash loses the last piece of the profile',
    },
    {
      incidents: ['sqlite-busy'],
      aspects: ['function', 'line', 'timing'],
      why: "the profiler's signal cuts SQLite's sleeps short",
    },
  ],
};
