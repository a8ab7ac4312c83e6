// The Makefile joins this folder into one script: this file, then each of the others as a CommonJS
// module. That keeps them apart, and checkable, with no bundler to install.
/* global document */
'use strict';

/** @typedef {(module: { exports: object }, require: (name: string) => object) => void} Factory */

/** @type {Record<string, { factory: Factory, module?: { exports: object } }>} */
const definitions = {};

/**
 * @param {string} name
 * @param {Factory} factory
 */
// eslint-disable-next-line no-unused-vars -- the Makefile writes the calls
function defineModule(name, factory) {
  definitions[name] = { factory };
}

/** @param {string} name */
function loadModule(name) {
  const definition = definitions[name.replace(/^.*\/(.*?)(\.js)?$/, './$1.js')];
  if (!definition.module) {
    definition.module = { exports: {} };
    definition.factory(definition.module, loadModule);
  }
  return definition.module.exports;
}

document.addEventListener('DOMContentLoaded', () => loadModule('./main'));
