// Utility libraries and caches.
'use strict';

const crypto = require('node:crypto');
const util = require('node:util');

const { orders, times } = require('../data');
const { load } = require('../load');

const LODASH = 'https://github.com/lodash/lodash/issues';
const RAMDA = 'https://github.com/ramda/ramda/issues';

const points = (count, first = 0) => times(count, (index) => ({ id: first + index, name: `Point ${first + index}` }));
const paths = times(200, (index) => `src/module${index}/index.js`);

module.exports = {
  'deep-clone': {
    title: 'lodash: `cloneDeep` of 500 objects, to change one field of each',
    change: 'Copy only what changes',
    report: `${LODASH}/1984`,
    setup() {
      const _ = load('lodash');
      const many = orders(500);
      return {
        fault: () => _.cloneDeep(many).map((order) => Object.assign(order, { seen: true })), // guilty
        fix: () => many.map((order) => ({ ...order, seen: true })),
        ordinary: () => many.map((order) => _.clone(order)),
      };
    },
  },
  'deep-clone/ramda': {
    title: 'Ramda: `clone` of 500 objects, to change one field of each',
    change: 'Copy only what changes',
    report: `${RAMDA}/2134`,
    setup() {
      const R = load('ramda');
      const many = orders(500);
      return {
        fault: () => R.clone(many).map((order) => Object.assign(order, { seen: true })), // guilty
        fix: () => many.map((order) => ({ ...order, seen: true })),
      };
    },
  },
  'lodash-omit': {
    title: 'lodash: `omit` with a nested path',
    change: 'Rest syntax',
    report: `${LODASH}/2812`,
    setup() {
      const _ = load('lodash');
      const state = { user: { name: 'Ada', password: 'x' }, account: Object.fromEntries(orders(200).map((order) => [order.id, order])) };
      const withoutPassword = ({ password: _password, ...user }) => user;
      return {
        fault: () => _.omit(state, 'user.password'), // guilty
        fix: () => ({ ...state, user: withoutPassword(state.user) }),
      };
    },
  },
  'pairwise-comparison': {
    title: 'lodash: `uniqWith(isEqual)` on 300 objects',
    change: '`uniqBy`',
    report: `${LODASH}/5254`,
    setup() {
      const _ = load('lodash');
      const many = points(300);
      return {
        fault: () => _.uniqWith(many, _.isEqual), // guilty
        fix: () => _.uniqBy(many, 'id'),
        ordinary: () => _.uniqBy(many, 'id'),
      };
    },
  },
  'pairwise-comparison/difference': {
    title: '`lodash/differenceWith` on 200 and 200 objects',
    change: '`differenceBy`',
    report: `${LODASH}/5254`,
    setup() {
      const [differenceWith, differenceBy, isEqual] = ['differenceWith', 'differenceBy', 'isEqual'].map((name) => load(`lodash/${name}`));
      const [stored, incoming] = [points(200), points(200, 150)];
      return {
        fault: () => differenceWith(incoming, stored, isEqual), // guilty
        fix: () => differenceBy(incoming, stored, 'id'),
      };
    },
  },
  'pairwise-comparison/ramda': {
    title: 'Ramda: `uniq` on 200 objects',
    change: '`uniqBy`',
    report: `${RAMDA}/1500`,
    setup() {
      const R = load('ramda');
      const many = points(200);
      return {
        fault: () => R.uniq(many), // guilty
        fix: () => R.uniqBy(({ id }) => id, many),
        ordinary: () => R.uniqBy(({ id }) => id, many),
      };
    },
  },
  'underscore-sets': {
    title: 'Underscore: `uniq` on 2,000 ids',
    change: 'A Set',
    report: 'https://github.com/medic/cht-core/issues/5942',
    setup() {
      const _ = load('underscore');
      const ids = points(2000).map(({ name }) => name);
      return {
        fault: () => _.uniq(ids), // guilty
        fix: () => [...new Set(ids)],
        ordinary: () => _.groupBy(ids, 'length'),
      };
    },
  },
  'utility-search': {
    title: 'lodash: `find` for each of 500 rows',
    change: 'A Map',
    report: 'https://lodash.com/docs/#find',
    setup() {
      const _ = load('lodash');
      const many = points(500);
      return {
        fault: () => many.map(({ id }) => _.find(many, { id })), // guilty
        fix() {
          const byId = new Map(many.map((point) => [point.id, point]));
          return many.map(({ id }) => byId.get(id));
        },
        ordinary: () => _.find(many, ({ id }) => JSON.stringify(orders(5)).length < id - 1000),
      };
    },
  },
  'node-cache-clones': {
    title: 'node-cache: `get` of 500 objects',
    change: '`useClones: false`',
    report: 'https://github.com/node-cache/node-cache/issues/295',
    setup() {
      const NodeCache = load('node-cache');
      const [cloning, sharing] = [true, false].map((useClones) => new NodeCache({ useClones, checkperiod: 0 }));
      for (const cache of [cloning, sharing]) cache.set('orders', orders(500));
      return {
        fault: () => cloning.get('orders'), // guilty
        fix: () => sharing.get('orders'),
      };
    },
  },
  'deep-equal-package': {
    title: 'deep-equal on 10 objects',
    change: '`util.isDeepStrictEqual`',
    report: 'https://github.com/inspect-js/node-deep-equal/issues/109',
    setup() {
      const deepEqual = load('deep-equal');
      const [left, right] = [orders(10), orders(10)];
      return {
        fault: () => deepEqual(left, right, { strict: true }), // guilty
        fix: () => util.isDeepStrictEqual(left, right),
      };
    },
  },
  'object-hash': {
    title: 'object-hash of 100 objects',
    change: 'Hash their JSON',
    report: 'https://github.com/puleos/object-hash/issues/34',
    setup() {
      const [objectHash, stringify] = [load('object-hash'), load('safe-stable-stringify')];
      const many = orders(100);
      return {
        fault: () => objectHash(many), // guilty
        fix: () => crypto.createHash('sha1').update(stringify(many)).digest('hex'),
      };
    },
  },
  'glob-compile': {
    title: 'minimatch: the pattern compiled for each path',
    change: 'One `Minimatch`',
    report: 'https://github.com/isaacs/minimatch/issues/269',
    setup() {
      const { Minimatch, minimatch } = load('minimatch');
      const matcher = new Minimatch('src/**/*.{js,ts}');
      return {
        fault: () => paths.filter((path) => minimatch(path, 'src/**/*.{js,ts}')), // guilty
        fix: () => paths.filter((path) => matcher.match(path)),
        ordinary: () => paths.filter((path) => matcher.match(path)),
      };
    },
  },
  'glob-compile/micromatch': {
    title: 'micromatch: the pattern compiled for each path',
    change: 'One `matcher`',
    report: 'https://github.com/micromatch/picomatch/pull/172',
    setup() {
      const micromatch = load('micromatch');
      const matches = micromatch.matcher('src/**/*.{js,ts}');
      return {
        fault: () => paths.filter((path) => micromatch.isMatch(path, 'src/**/*.{js,ts}')), // guilty
        fix: () => paths.filter((path) => matches(path)),
        ordinary: () => paths.filter((path) => matches(path)),
      };
    },
  },
};
