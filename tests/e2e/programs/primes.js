// Computes for a time by the clock, so that the stall is as long under emulation as anywhere.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

const STALL_MS = 3000;
const CANDIDATE = 1_000_003;

function countDivisors(number) {
  let count = 0;
  for (let divisor = 2; divisor < number; divisor++) if (number % divisor === 0) count++; // guilty
  return count;
}

let divisors = 0;
stallOnGo(() => repeat(() => (divisors += countDivisors(CANDIDATE + divisors)), STALL_MS));
