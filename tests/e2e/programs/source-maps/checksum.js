// Installed as the package tiny-checksum.
'use strict';

exports.checksum = function checksum(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum += Math.sqrt(i + sum) % 7;
  return sum;
};
