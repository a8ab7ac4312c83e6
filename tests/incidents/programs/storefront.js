// Serves the route that the argument names in short turns: costly, but never a stall.
'use strict';

const crypto = require('node:crypto');
const fs = require('node:fs');

const { onGo, shortTurns } = require('../../support/program');
const { compute, products } = require('./data');

fs.writeFileSync('layout.html', Buffer.alloc(100_000, '<p>'));
const basket = JSON.stringify(products(500));
const visits = new Array(30_000).fill(null);
let visitors = 0;

function homePage() {
  compute(2000);
  return fs.readFileSync('layout.html'); // guilty: home
}

function showBasket() {
  return JSON.parse(basket); // guilty: basket
}

function checkCoupon() {
  return /^([A-Z]+-?)+$/.test(`${'A'.repeat(16)}?`); // guilty: coupon
}

function checkToken() {
  return crypto.pbkdf2Sync('token', 'shop', 1000, 32, 'sha256'); // guilty: token
}

function trackVisits() {
  for (let i = 0; i < 2000; i++) visits[visitors++ % visits.length] = { at: { i }, by: {} };
}

function shippingCost() {
  let cost = 1;
  for (let i = 0; i < 50_000; i++) cost = Math.sqrt(cost + i); // guilty: shipping
  return cost;
}

const routes = {
  home: homePage,
  basket: showBasket,
  coupon: checkCoupon,
  token: checkToken,
  visits: trackVisits,
  shipping: shippingCost,
};
onGo(() => shortTurns(routes[process.argv[2]]));
