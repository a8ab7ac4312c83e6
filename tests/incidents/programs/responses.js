// Compresses a response of 3 MB with the codec that the argument names.
'use strict';

const zlib = require('node:zlib');

const { repeat, stallOnGo } = require('../../support/program');
const { products } = require('./data');

const body = Buffer.from(JSON.stringify(products(30_000))).subarray(0, 3_000_000);

function encodeForBrowser() {
  // The default quality would take several seconds.
  const params = { [zlib.constants.BROTLI_PARAM_QUALITY]: 7 };
  return zlib.brotliCompressSync(body, { params }); // guilty: brotli
}

function encodeForProxy() {
  return zlib.gzipSync(body); // guilty: zlib
}

function encodeForArchive() {
  const params = { [zlib.constants.ZSTD_c_compressionLevel]: 9 };
  return zlib.zstdCompressSync(body, { params }); // guilty: zstd
}

const encoders = { brotli: encodeForBrowser, zlib: encodeForProxy, zstd: encodeForArchive };
stallOnGo(() => repeat(encoders[process.argv[2]]));
