// The eBPF engine with the inspector's probe in the target, which must change no answer.
'use strict';

module.exports = {
  ...require('./ebpf'),
  args: ['--engine', 'ebpf', '--inspect'],
  ownNetwork: true,
  // A late probe runs at the end of the stall that held it up.
  toleranceMs: 2,
};
