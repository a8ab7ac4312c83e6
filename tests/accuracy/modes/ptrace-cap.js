// The ptrace engine, with every capability but CAP_SYS_PTRACE dropped.
'use strict';

module.exports = {
  args: ['--engine', 'ptrace'],
  wrapper: ['setpriv', '--bounding-set=-all,+sys_ptrace', '--inh-caps=-all'],
  toleranceMs: 5,
  passPercent: { cause: 90, function: 90, timing: 90 },
  blindSpots: [
    {
      incidents: ['cpu-starved'],
      aspects: ['evidence'],
      why: 'the scheduler does not tell who had the CPU instead',
    },
  ],
};
