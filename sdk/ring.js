// Writes the buffer that loopscope reads. docs/internals/span-buffer.md has its format.
'use strict';

const MAGIC = 'loopscope spans\0';
const VERSION = 1;
const PAGE_BYTES = 65536;
const SLOT_BYTES = 16;
const SLOT_COUNT = 1 << 18;
const PAGE_COUNT = 1 + (SLOT_COUNT * SLOT_BYTES) / PAGE_BYTES;
const TEXT_BYTES = 96;
const RECORD_SLOTS = 1 + (2 * TEXT_BYTES) / SLOT_BYTES;
const HEADER = { VERSION: 4, THREAD: 5, HEAD: 6 };
const QUESTION_MARK = 63;

const KIND = {
  PAD: 1,
  TRACE: 2,
  SPAN: 3,
  END: 4,
  FAIL: 5,
  SWITCH: 6,
  LEAVE: 7,
  HEAP_USED: 8,
  HEAP_ALLOCATED: 9,
  OFF: 10,
};

class Ring {
  /** @param {number} threadId */
  constructor(threadId) {
    // The only memory that JavaScript can get in a mapping of its own, where loopscope finds it by
    // its size. The page that is never grown into keeps it apart from the next mapping.
    const { Memory } = /** @type {any} */ (globalThis).WebAssembly;
    this.memory = new Memory({ initial: PAGE_COUNT, maximum: PAGE_COUNT + 1 });
    const { buffer } = this.memory;
    this.header = new Int32Array(buffer, 0, HEADER.HEAD + 1);
    this.bytes = Buffer.from(buffer, PAGE_BYTES);
    this.words = new Int32Array(buffer, PAGE_BYTES);
    this.times = new Float64Array(buffer, PAGE_BYTES);
    this.head = 0;
    this.header[HEADER.VERSION] = VERSION;
    this.header[HEADER.THREAD] = threadId;
    Buffer.from(buffer).write(MAGIC, 'latin1');
  }

  /**
   * Fills in a record's first slot, and shows the record to the reader.
   *
   * @param {number} shape its kind, and above that its further slots and the lengths of its texts
   * @param {number} number
   * @param {number} timeMs
   */
  put(shape, number, timeMs) {
    const slot = this.head & (SLOT_COUNT - 1);
    this.words[slot * 4] = shape;
    this.words[slot * 4 + 1] = number;
    this.times[slot * 2 + 1] = timeMs;
    this.header[HEADER.HEAD] = this.head = (this.head + 1 + ((shape >> 8) & 0xff)) | 0;
  }

  /** Takes back the last record, which must be a LEAVE. */
  retract() {
    this.header[HEADER.HEAD] = this.head = (this.head - 1) | 0;
  }

  /**
   * @param {number} kind
   * @param {number} number
   * @param {number} timeMs
   * @param {number} parent for a SPAN
   * @param {unknown} name
   * @param {unknown} id for a TRACE
   */
  putNamed(kind, number, timeMs, parent, name, id) {
    const slotsLeft = SLOT_COUNT - (this.head & (SLOT_COUNT - 1));
    if (slotsLeft < RECORD_SLOTS) this.put(KIND.PAD | ((slotsLeft - 1) << 8), 0, timeMs);

    const start = ((this.head & (SLOT_COUNT - 1)) + 1) * SLOT_BYTES;
    let end = start;
    if (kind === KIND.SPAN) {
      this.words[start / 4] = parent;
      end += 4;
    }
    const nameBytes = this.putText(name, end);
    const idBytes = this.putText(id, end + nameBytes);
    const slots = (end + nameBytes + idBytes - start + SLOT_BYTES - 1) >> 4;
    this.put(kind | (slots << 8) | (nameBytes << 16) | (idBytes << 24), number, timeMs);
  }

  /**
   * Stops at a query string, which may hold secrets. Gives the count of bytes.
   *
   * @param {unknown} text
   * @param {number} offset
   */
  putText(text, offset) {
    if (typeof text !== 'string') return 0;
    const { bytes } = this;
    const length = Math.min(text.length, TEXT_BYTES);
    for (let i = 0; i < length; i++) {
      const code = text.charCodeAt(i);
      if (code === QUESTION_MARK) return i;
      if (code > 127) return bytes.write(text.split('?', 1)[0], offset, TEXT_BYTES);
      bytes[offset + i] = code;
    }
    return length;
  }
}

module.exports = { KIND, Ring };
