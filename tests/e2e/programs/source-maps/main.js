// Usage: main.js BUILT_MODULE [package]
'use strict';

const { pathToFileURL } = require('node:url');

const { calibrate, stallOnGo } = require('./program');

const [file, mode] = process.argv.slice(2);

async function main() {
  const orders = /\.m[jt]s$/.test(file) ? await import(pathToFileURL(file)) : require(file);
  const work =
    mode === 'package'
      ? orders.signOrders
      : (rounds) => orders.priceOrders({ quantity: 3, price: 5 }, rounds);
  const rounds = calibrate(work);
  stallOnGo(() => work(rounds));
}

main();
