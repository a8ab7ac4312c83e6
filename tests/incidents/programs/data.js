// Data and filler work that several programs share.
'use strict';

function products(count) {
  return Array.from({ length: count }, (_, id) => ({
    id,
    name: `Product ${(id * 7919).toString(36)}`,
    description: `Made in workshop ${id % 97}, and sold in packs of ${id % 12}`,
    price: (id % 1000) + 0.99,
  }));
}

function compute(steps = 100_000) {
  let value = 1;
  for (let i = 0; i < steps; i++) value = Math.sqrt(value + i);
  return value;
}

module.exports = { compute, products };
