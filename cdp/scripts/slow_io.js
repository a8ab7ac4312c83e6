// The probe's watch on outgoing HTTP, fetch, DNS and TCP connects. Times come from
// diagnostics_channel and a performance observer. A function is wrapped only where this Node has no
// channel that fires while the caller is still on the stack.
'use strict';

const { callSitesOf, captureOrigin, isApplication } = require('./call_sites');

const CALLER_FRAMES = 10;
const TEXT_MAX = 200;
const REMEMBERED_LOOKUPS = 256;

/**
 * @typedef {object} Context
 * @property {number} thresholdNs
 * @property {() => number} nowNs
 * @property {import('./probe').Report} report
 * @property {(action: () => void) => void} attempt
 * @property {(() => void)[]} undoings
 *
 * @typedef {import('./call_sites').Origin} Origin
 * @typedef {{ startNs: number, origin?: Origin }} Operation
 * @typedef {{ kind: string, target: string, method?: string, status?: number, error?: any }} Outcome
 */

/** @param {Origin | undefined} origin */
function callerOf(origin) {
  return callSitesOf(origin)
    .filter(isApplication)
    .slice(0, CALLER_FRAMES)
    .map((site) => ({
      name: site.getFunctionName() ?? '',
      url: site.getFileName(),
      line: site.getLineNumber(),
      column: site.getColumnNumber(),
    }));
}

/** @param {unknown} url whose query may hold secrets */
const withoutQuery = (url) => String(url ?? '').split(/[?#]/, 1)[0];

/** @param {unknown} host @param {unknown} port */
function hostAndPort(host, port) {
  const name = String(host).includes(':') ? `[${host}]` : `${host}`;
  return port ? `${name}:${port}` : name;
}

/** @param {Function} source @param {string} channel the name of a variable in Node's own code */
const publishes = (source, channel) => Function.prototype.toString.call(source).includes(channel);

class Watch {
  /** @type {WeakMap<object, Operation>} */
  #open = new WeakMap();
  #active = true;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
    context.undoings.push(() => (this.#active = false));
  }

  /** @param {() => void} action which is left out once the probe is gone */
  safely(action) {
    if (this.#active) this.context.attempt(action);
  }

  /** @returns {Operation} */
  newOperation() {
    return { startNs: this.context.nowNs(), origin: captureOrigin() };
  }

  /** @param {Operation} operation @param {() => Outcome} describe */
  conclude({ startNs, origin }, describe, atNs = this.context.nowNs()) {
    if (atNs - startNs < this.context.thresholdNs) return;
    this.context.report(() => {
      const { target, error, ...outcome } = describe();
      return {
        type: 'io',
        atNs,
        durationNs: atNs - startNs,
        ...outcome,
        target: target.slice(0, TEXT_MAX),
        error: error && String(error.message || error.code).slice(0, TEXT_MAX),
        caller: callerOf(origin),
      };
    });
  }

  /** @param {object} subject @returns {boolean} false if its operation has begun already */
  begin(subject) {
    if (this.#open.has(subject)) return false;
    this.#open.set(subject, this.newOperation());
    return true;
  }

  /** @param {object} subject @param {() => Outcome} describe */
  end(subject, describe) {
    const operation = this.#open.get(subject);
    this.#open.delete(subject);
    if (operation) this.conclude(operation, describe);
  }

  /** @param {string} name @param {(message: any) => void} action */
  subscribe(name, action) {
    const channel = require('node:diagnostics_channel').channel(name);
    const listener = (/** @type {unknown} */ message) => this.safely(() => action(message));
    channel.subscribe(listener);
    this.context.undoings.push(() => channel.unsubscribe(listener));
  }

  /**
   * A proxy keeps the function's name, length and promisified form. If the application wraps it in
   * turn, it stays in that chain, and only passes calls on.
   * @param {any} owner
   * @param {string} key
   * @param {(original: Function, self: any, args: any[]) => unknown} apply
   */
  wrap(owner, key, apply) {
    const original = owner[key];
    const wrapper = new Proxy(original, {
      apply: (...call) => (this.#active ? apply : Reflect.apply)(...call),
    });
    if (!Reflect.set(owner, key, wrapper)) return;
    this.context.undoings.push(() => owner[key] === wrapper && Reflect.set(owner, key, original));
  }
}

/** From the call to the response's headers. @param {Watch} watch */
function watchHttp(watch) {
  const { errorMonitor } = require('node:events');
  const { Agent, ClientRequest } = require('node:http');

  /** @param {any} request @param {Partial<Outcome>} result */
  const end = (request, result) =>
    watch.end(request, () => ({
      kind: request.protocol === 'https:' ? 'https' : 'http',
      method: request.method,
      target: `${request.getHeader('host') ?? request.host}${withoutQuery(request.path)}`,
      ...result,
    }));
  /** @param {any} request */
  const begin = (request) => {
    // Unlike a listener for 'error', this one does not count as handling it.
    const failed = (/** @type {Error} */ error) => watch.safely(() => end(request, { error }));
    if (watch.begin(request)) request.once(errorMonitor, failed);
  };

  watch.subscribe('http.client.response.finish', ({ request, response }) =>
    end(request, { status: response.statusCode }),
  );
  if (publishes(ClientRequest, 'onClientRequestCreatedChannel')) {
    watch.subscribe('http.client.request.created', ({ request }) => begin(request));
    return;
  }
  // For a request that has no agent. It fires too late to see the caller.
  watch.subscribe('http.client.request.start', ({ request }) => request.res || begin(request));
  watch.wrap(Agent.prototype, 'addRequest', (original, agent, args) => {
    watch.safely(() => begin(args[0]));
    return Reflect.apply(original, agent, args);
  });
}

/** Node's fetch() is undici, so that package's requests are seen too. @param {Watch} watch */
function watchFetch(watch) {
  /** @param {any} request @param {Partial<Outcome>} result */
  const end = (request, result) =>
    watch.end(request, () => ({
      kind: 'fetch',
      method: request.method,
      target: `${new URL(request.origin).host}${withoutQuery(request.path)}`,
      ...result,
    }));

  watch.subscribe('undici:request:create', ({ request }) => watch.begin(request));
  watch.subscribe('undici:request:error', ({ request, error }) => end(request, { error }));
  watch.subscribe('undici:request:headers', ({ request, response }) => {
    if (response.statusCode >= 200) end(request, { status: response.statusCode });
  });
}

/** From the call, name lookup included, until the connection is made. @param {Watch} watch */
function watchTcp(watch) {
  const { errorMonitor } = require('node:events');
  const { Socket } = require('node:net');

  /** @param {any} socket */
  function begin(socket) {
    if (!watch.begin(socket)) return;
    /** @param {any} [error] */
    const end = (error) => {
      socket.off('connect', end).off(errorMonitor, end).off('close', abandon);
      const tried = error?.errors?.[0] ?? error;
      const describe = () => ({
        kind: 'tcp',
        target: hostAndPort(
          socket._host ?? socket.remoteAddress ?? tried?.address ?? 'unknown',
          socket.remotePort ?? tried?.port,
        ),
        error,
      });
      watch.safely(() => watch.end(socket, describe));
    };
    const abandon = () => end({ message: 'closed while connecting' });
    socket.prependListener('connect', end).on(errorMonitor, end).on('close', abandon);
  }

  if (publishes(Socket.prototype.connect, 'netClientSocketChannel')) {
    watch.subscribe('net.client.socket', ({ socket }) => begin(socket));
    return;
  }
  watch.wrap(Socket.prototype, 'connect', (original, socket, args) => {
    watch.safely(() => begin(socket));
    return Reflect.apply(original, socket, args);
  });
}

/**
 * The observer times every lookup and query that succeeds, however the function was imported. DNS
 * has no channel, so callers and failures are known only for the lookups that are wrapped.
 * @param {Watch} watch
 */
function watchDns(watch) {
  const dns = require('node:dns');
  const { PerformanceObserver, performance } = require('node:perf_hooks');
  /** @type {(Operation & { target: unknown, fromMs: number, untilMs: number })[]} */
  const lookups = [];

  /**
   * @param {unknown} target
   * @param {(failed: (error: unknown) => void) => unknown} call makes the lookup
   */
  function follow(target, call) {
    const lookup = { ...watch.newOperation(), target, fromMs: performance.now(), untilMs: 0 };
    if (lookups.push(lookup) > REMEMBERED_LOOKUPS) lookups.shift();
    const describe = (/** @type {unknown} */ error) => ({ kind: 'dns', target: `${target}`, error });
    const result = call((error) => watch.safely(() => watch.conclude(lookup, () => describe(error))));
    lookup.untilMs = performance.now();
    return result;
  }

  /** @param {any} entry */
  function observe({ startTime, duration, detail }) {
    const startNs = watch.context.nowNs() - (performance.now() - startTime) * 1e6;
    const target = detail?.hostname ?? detail?.host ?? 'unknown';
    // Node stamps an entry during the call, so one that began at any other time is another's.
    const origin = lookups.findLast(
      (it) => it.target === target && it.fromMs <= startTime && startTime <= it.untilMs,
    )?.origin;
    watch.conclude({ startNs, origin }, () => ({ kind: 'dns', target }), startNs + duration * 1e6);
  }

  const observer = new PerformanceObserver((list) =>
    watch.safely(() => list.getEntries().forEach(observe)),
  );
  observer.observe({ entryTypes: ['dns'] });
  watch.context.undoings.push(() => observer.disconnect());

  watch.wrap(dns, 'lookup', (original, self, args) => {
    const callback = args.at(-1);
    if (typeof callback !== 'function') return Reflect.apply(original, self, args);
    return follow(args[0], (failed) => {
      /** @this {unknown} @param {unknown[]} results */
      function onLookup(...results) {
        if (results[0]) failed(results[0]);
        return Reflect.apply(callback, this, results);
      }
      return Reflect.apply(original, self, [...args.slice(0, -1), onLookup]);
    });
  });
  watch.wrap(dns.promises, 'lookup', (original, self, args) =>
    // The caller gets the derived promise, so a rejection that it ignores is still unhandled.
    follow(args[0], (failed) =>
      Reflect.apply(original, self, args).catch((/** @type {unknown} */ error) => {
        failed(error);
        throw error;
      }),
    ),
  );
}

/** @param {Context} context */
module.exports = function watchSlowIo(context) {
  const watch = new Watch(context);
  for (const start of [watchHttp, watchFetch, watchTcp, watchDns]) watch.safely(() => start(watch));
};
