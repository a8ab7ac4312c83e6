'use strict';

/** @typedef {{ id: number, name: string, price: number, tags: string[] }} Product */

const PRODUCT_COUNT = 200_000;

/** Stands for the body of a supplier's response: about 18 MB. */
const supplierFeed = JSON.stringify(
  Array.from({ length: PRODUCT_COUNT }, (_, id) => ({
    id,
    name: `Product number ${id}`,
    price: (id % 9000) / 100,
    tags: [`aisle-${id % 40}`, `brand-${id % 700}`],
  })),
);

/** @type {Product[]} */
let products = [];

/**
 * Fault: the whole feed is parsed in one call.
 * @returns {number} how many products there are now
 */
function reloadCatalog() {
  products = JSON.parse(supplierFeed);
  return products.length;
}

/**
 * @param {number} id
 * @returns {Product | undefined}
 */
function findProduct(id) {
  return products[id];
}

reloadCatalog();

module.exports = { findProduct, reloadCatalog };
