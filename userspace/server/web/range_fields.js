// The fields in which a stretch of wall time is chosen, in the reader's zone.

import { h, input } from '../../report/html/web/dom.js';

/** @import { WallRange } from './served.js' */

const MS_PER_MINUTE = 60_000;

/** @param {number | undefined} ms */
function fieldText(ms) {
  if (!ms) return '';
  return new Date(ms - new Date(ms).getTimezoneOffset() * MS_PER_MINUTE).toISOString().slice(0, 19);
}

export class RangeFields {
  #fields = ['From', 'To'].map((label) => input(label, { type: 'datetime-local', step: '1' }));
  #complaint = h('span.bad');

  /** @param {(range: WallRange) => void} onRange called once a field is left, or at Enter */
  constructor(onRange) {
    const [first, last] = this.#fields;
    this.element = h('span.controls', first, h('span.faint', 'to'), last, this.#complaint);
    let edited = false;
    const commit = () => {
      // A browser gives nothing of a field that is partly filled.
      const isPartial = this.#fields.some(({ validity }) => validity.badInput);
      this.#complaint.textContent = isPartial ? 'Give both a date and a time, such as 00:00:00' : '';
      if (isPartial) return;
      const [from, to] = this.#fields.map(({ value }) => new Date(value).getTime() || undefined);
      if (edited) onRange({ from, to });
      edited = false;
    };
    this.element.addEventListener('input', () => (edited = true));
    this.element.addEventListener('keydown', ({ key }) => key === 'Enter' && commit());
    this.element.addEventListener('focusout', ({ relatedTarget }) => {
      if (!this.#fields.some((field) => field === relatedTarget)) commit();
    });
  }

  /** @param {WallRange} range */
  show({ from, to }) {
    this.#complaint.textContent = '';
    [this.#fields[0].value, this.#fields[1].value] = [from, to].map(fieldText);
  }
}
