// The controls that choose recordings. They stay in place while the list changes under them.

import { button, choice, h } from '../../report/html/web/dom.js';
import { visible } from '../../report/html/web/format.js';
import { RangeFields } from './range_fields.js';
import { rangeOf } from './scope.js';
import { PROBLEM_STATES, servicesOf } from './summaries.js';

/** @import { Query } from './api.js' */
/** @import { Listing } from './served.js' */

const HOUR_MS = 3_600_000;

class Menu {
  #chosen = '';

  /**
   * @param {string} label
   * @param {(value: string) => void} onValue
   */
  constructor(label, onValue) {
    this.element = choice(label, [], () => onValue(this.element.value));
    this.element.add(new Option(`All ${label.toLowerCase()}s`, ''));
  }

  /**
   * @param {string[]} values
   * @param {string} chosen
   */
  show(values, chosen = '') {
    const all = [...new Set(['', ...values, chosen])];
    const { options } = this.element;
    // Replacing the options would close an open menu, and setting its value would move its cursor.
    for (const option of [...options]) if (!all.includes(option.value)) option.remove();
    for (const [i, value] of all.entries()) {
      if (options[i]?.value !== value) options.add([...options].find((one) => one.value === value) ?? new Option(visible(value), value), i);
    }
    if (chosen !== this.#chosen) this.element.value = this.#chosen = chosen;
  }
}

export class Filters {
  #service;
  #host;
  #state;
  #range;

  /** @param {(change: Query) => void} onChange */
  constructor(onChange) {
    this.#service = new Menu('Service', (service) => onChange({ service }));
    this.#host = new Menu('Host', (host) => onChange({ host }));
    this.#state = new Menu('State', (state) => onChange({ state }));
    this.#range = new RangeFields(onChange);
    /** @param {number} hours */
    const last = (hours) => () => onChange({ from: Date.now() - hours * HOUR_MS, to: null });
    this.element = h(
      'div.panel.controls',
      this.#service.element,
      this.#host.element,
      this.#state.element,
      this.#range.element,
      button(last(1), 'Last hour'),
      button(last(24), 'Last day'),
      button(() => onChange({ from: null, to: null }), 'All time'),
    );
  }

  /** @param {Record<string, string>} query */
  showQuery(query) {
    this.#range.show(rangeOf(query));
  }

  /**
   * @param {Listing} listing
   * @param {Record<string, string>} query
   */
  showChoices({ services, hosts, states, recordings }, { service, host, state }) {
    this.#service.show([...services, ...recordings.flatMap(servicesOf)].sort(), service);
    this.#state.show([...states, ...PROBLEM_STATES], state);
    this.#host.show(hosts, host);
  }
}
