// Makes values at random from a fixed seed, and blocks with each as an argument. It prints each as
// tests/unit/v8_values_test.c does.
'use strict';

const { block } = require('./block');

const VALUE_CNT = 60;

let state = 1;
const below = (limit) => ((state = (Math.imul(state, 1103515245) + 12345) >>> 0) >>> 8) % limit;
const times = (cnt, make) => Array.from({ length: cnt }, (_, index) => make(index));

class Base {}
class Derived extends Base {}
class WithPrivate extends Derived {
  #secret = 7;
  get secret() {
    return this.#secret;
  }
}
function Old() {}
const blanks = [() => ({}), () => Object.create(null), () => new Base(), () => new Derived(), () => new WithPrivate(), () => new Old()];

/** Each maker gives a value and its text. */
function makeObject(depth) {
  const object = blanks[below(blanks.length)]();
  const name = object.constructor?.name ?? '';
  const texts = new Map(object instanceof WithPrivate ? [[Symbol('#secret'), '7']] : []);
  for (let i = below([4, 24, 160][depth ? 0 : below(3)]); i--; ) {
    const key = below(6) ? `k${i}${below(9) ? '' : 'é€'}` : Symbol(`s${i}`);
    const [value, text] = make(depth + 1);
    object[key] = value;
    texts.set(key, text);
  }
  if (!below(4)) Object.defineProperty(object, 'accessor', { get: () => 1 });
  const doomed = below(3) ? undefined : Object.keys(object)[0];
  texts.delete(doomed);
  delete object[doomed];
  const members = [...texts].map(([key, text]) => `${key.description ? `@${key.description}` : key}=${text}`);
  return [object, `${name}${object instanceof Base ? '<Base' : ''}{${members.sort()}}`];
}

function makeArray(depth) {
  const items = times(below(6), () => make(depth + 1));
  return [items.map(([value]) => value), `[${items.map(([, text]) => text)}]`];
}

function makeMap(depth) {
  const entries = times(below(8), (index) => [`e${index}`, ...make(depth + 1)]);
  const isSet = !below(3);
  const map = isSet ? new Set(entries.map(([key]) => key)) : new Map(entries);
  const kept = entries.filter(([key]) => below(4) || !map.delete(key));
  return [map, `(${kept.map(([key, , text]) => `"${key}":${isSet ? `"${key}"` : text}`)})`];
}

/** A variable that is assigned again is marked with "!". Many are named in a hash table. */
function makeClosure(depth) {
  const items = times(depth || below(2) ? 1 + below(3) : 90, () => make(depth + 2));
  const names = items.map((item, index) => `v${index}`);
  const body = `${names.map((name, index) => `let ${name} = items[${index}];`).join('')} v0 = items[0];
    return function inner() { return [${names}]; }`;
  const closure = new Function(`let file; return (items) => { file; ${body} }`)()(items.map(([value]) => value));
  return [closure, `inner<${items.map(([, text], index) => `v${index}${index ? '' : '!'}=${text}`).sort()}>`];
}

function makeString() {
  const long = `${'a long string, '.repeat(2)}${below(100)}`;
  const text = [`s${below(100)}`, long, long.slice(3), 'zwei€'][below(4)];
  return [text, `"${text}"`];
}

const simple = (value) => [value, String(value)];
const makers = [() => simple(below(2000) - 1000), () => simple(!below(2)), makeString, makeObject, makeObject, makeArray, makeMap, makeClosure];

function make(depth) {
  return makers[depth ? below(depth > 1 ? 3 : makers.length) : 3 + below(makers.length - 3)](depth);
}

function hold(value, text) {
  block(text);
}

async function main() {
  for (let i = 0; i < VALUE_CNT; i++) {
    await null;
    hold(...make(0));
  }
}

(async () => {
  await Promise.all([main()]);
})();
