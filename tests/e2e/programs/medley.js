// Is each program that the arguments name, in turn: SIGUSR2 moves on to the next. Under emulation,
// starting a process for each would take most of the time.
'use strict';

const programs = process.argv.slice(2);

function becomeNext() {
  process.stdin.removeAllListeners('data');
  require(programs.shift());
}

process.on('SIGUSR2', becomeNext);
becomeNext();
