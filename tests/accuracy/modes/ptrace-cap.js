// The ptrace engine, with every capability but CAP_SYS_PTRACE dropped. As in a container, it is
// also refused perf_event_open, so every stack takes a stop.
'use strict';

const { withoutPerf } = require('../without-perf');

module.exports = {
  args: ['--engine', 'ptrace'],
  wrapper: [...withoutPerf(), 'setpriv', '--bounding-set=-all,+sys_ptrace', '--inh-caps=-all'],
  toleranceMs: 5,
  passPercent: { cause: 90, function: 90, timing: 90 },
  blindSpots: [
    {
      incidents: ['cpu-starved'],
      aspects: ['evidence'],
      why: 'the scheduler does not tell who had the CPU instead',
    },
    {
      incidents: ['spawn-from-large-process'],
      aspects: ['evidence'],
      why: 'a child program is named only while the loop waits for it',
    },
  ],
};
