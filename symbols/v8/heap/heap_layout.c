/*
 * Heap's fields move between releases, so each is taken from code that uses it, or recognised in
 * the live object. Checked on V8 10.1 to 14.6; docs/internals/heap.md lists what is assumed.
 */
#include "symbols/v8/heap/heap_layout.h"

#include <string.h>

#define WORD_SZ sizeof(uint64_t)
#define CODE_SZ_MAX 2048
/* How far into Heap the pointers to its spaces may start, and how far any field may lie. */
#define SPACES_SEARCH_SZ 1024
#define HEAP_SZ_MAX (16 * KIB)
#define GC_STATE_MAX 4

/* BaseSpace starts with its vtable, its Heap and its id; Size() is the fourth virtual function. */
#define SPACE_HEAP 8
#define SPACE_ID 16
#define SPACE_ID_MAX 31
#define READ_ONLY_SPACE_ID 0
#define VTABLE_SIZE_FUNCTION 24

/* Heap's pointers to its spaces, in the order of their declaration. */
enum space_slot {
	NEW_SPACE = 0,
	OLD_SPACE = 1,
	CODE_SPACE = 2,
	LARGE_SPACE = 4,
	NEW_LARGE_SPACE = 6,
	SPACE_SLOT_CNT = 12, /* up to the trusted spaces; versions without them have other fields */
};

/* In v8::HeapStatistics, which is public. */
#define STATISTICS_LIMIT 0x28
#define STATISTICS_TOTAL_ALLOCATED 0x70

/* Every build exports these two. */
#define RESTORE_LIMIT "_ZN2v87Isolate36AutomaticallyRestoreInitialHeapLimitEd"
#define GET_STATISTICS "_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE"

#define SET_GC_STATE "_ZN2v88internal4Heap10SetGCStateENS1_9HeapStateE"
#define MARK_COMPACT "_ZN2v88internal4Heap11MarkCompactEv"
#define HAS_LOW_YOUNG_RATE "_ZN2v88internal4Heap35HasLowYoungGenerationAllocationRateEv"
#define NEW_SPACE_COUNTER "_ZN2v88internal4Heap25NewSpaceAllocationCounterEv"
#define NEW_SPACE_COUNTER_CONST "_ZNK2v88internal4Heap25NewSpaceAllocationCounterEv"

#define ADD_TO_RDI "\x48\x81\xc7"
#define STORE_ESI_AT_RDI "\x89\xb7"

struct function {
	uint64_t address; /* at run time */
	uint8_t code[CODE_SZ_MAX];
	size_t sz;
};

struct derivation {
	const struct module *module;
	const struct process *process;
	struct heap_eval *eval;
	struct heap_layout *layout;
};

/* 0 if the build has no such symbol. */
static uint64_t function_address(const struct derivation *d, const char *name)
{
	struct elf_symbol symbol;

	return elf_file_find(d->module->elf, name, &symbol) ? symbol.address + d->module->bias : 0;
}

/* Leaves `out` empty if the build has no such symbol. */
static void load_function(const struct derivation *d, const char *name, struct function *out)
{
	struct elf_symbol symbol;

	*out = (struct function){ 0 };
	if (elf_file_find(d->module->elf, name, &symbol) &&
	    elf_file_read(d->module->elf, symbol.address, out->code, MIN(symbol.sz, CODE_SZ_MAX))) {
		out->address = symbol.address + d->module->bias;
		out->sz = MIN(symbol.sz, CODE_SZ_MAX);
	}
}

static int32_t int32_at(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The 32 bits that follow the first of these opcode bytes; 0 if there are none. */
static int32_t operand_after(const struct function *function, const char *opcode)
{
	size_t sz = strlen(opcode);
	const uint8_t *found = memmem(function->code, function->sz, opcode, sz);

	if (!found || found + sz + sizeof(int32_t) > function->code + function->sz)
		return 0;
	return int32_at(found + sz);
}

/* The function whose result GetHeapStatistics stores: `call F; mov [REGISTER + field], rax`. */
static uint64_t find_statistic(const struct derivation *d, const struct function *caller,
			       uint8_t field)
{
	enum {
		LONGEST_CALL_SZ = 6,
		STORE_SZ = 4
	};

	for (size_t at = LONGEST_CALL_SZ; at + STORE_SZ <= caller->sz; at++) {
		const uint8_t *store = &caller->code[at], *distance = store - sizeof(int32_t);
		uint64_t target = caller->address + at + int32_at(distance);

		if ((store[0] & 0xfe) != 0x48 || store[1] != 0x89 || (store[2] & 0xf8) != 0x40 ||
		    store[3] != field)
			continue;
		if (distance[-1] == 0xe8)
			return target;
		if (distance[-2] == 0xff && distance[-1] == 0x15) /* -fno-plt: through the GOT */
			return heap_eval_word(d->eval, target);
	}
	return 0;
}

/* The offset in the first `inc dword [REGISTER + offset]`, or such an `add` of 1; 0 if none. */
static uint32_t find_incremented_field(const struct function *function)
{
	enum {
		LONGEST_SZ = 8,
		INC = 0xff,
		ADD = 0x83,
		WITH_SIB = 0x84
	};

	for (size_t at = 1; at + LONGEST_SZ <= function->sz; at++) {
		const uint8_t *code = &function->code[at];
		const uint8_t *offset = code + (code[1] == WITH_SIB ? 3 : 2);
		bool adds_one = code[0] == INC || (code[0] == ADD && offset[4] == 1);
		bool is_64_bit = (code[-1] & 0xf8) == 0x48;

		if (adds_one && !is_64_bit && (code[1] & 0xf8) == 0x80 &&
		    (uint32_t)int32_at(offset) < HEAP_SZ_MAX)
			return int32_at(offset);
	}
	return 0;
}

static uint64_t size_function(struct heap_eval *eval, uint64_t space)
{
	return heap_eval_word(eval, heap_eval_word(eval, space) + VTABLE_SIZE_FUNCTION);
}

bool heap_space_size(struct heap_eval *eval, uint64_t heap, uint64_t space, uint64_t *bytes)
{
	struct heap_eval_result size;

	if (heap_eval_word(eval, space + SPACE_HEAP) != heap ||
	    !heap_eval_call(eval, size_function(eval, space), space, &size))
		return false;
	*bytes = size.value;
	return size.value < HEAP_BYTES_MAX;
}

static bool is_space(const struct derivation *d, uint64_t candidate)
{
	uint32_t id;

	if (heap_eval_word(d->eval, candidate + SPACE_HEAP) != d->layout->heap)
		return false;
	id = heap_eval_word(d->eval, candidate + SPACE_ID);
	return id != READ_ONLY_SPACE_ID && id <= SPACE_ID_MAX;
}

/* The slots must hold what their names say: spaces of one kind share their Size(). */
static bool slots_fit(const struct derivation *d, const uint64_t *slots)
{
	static const enum space_slot needed[] = { NEW_SPACE, OLD_SPACE, CODE_SPACE, LARGE_SPACE,
						  NEW_LARGE_SPACE };
	uint64_t sizers[SPACE_SLOT_CNT];

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		if (!is_space(d, slots[needed[i]]))
			return false;
		sizers[needed[i]] = size_function(d->eval, slots[needed[i]]);
	}
	return sizers[OLD_SPACE] == sizers[CODE_SPACE] && sizers[OLD_SPACE] != sizers[NEW_SPACE] &&
	       sizers[LARGE_SPACE] == sizers[NEW_LARGE_SPACE];
}

static bool is_repeated(const uint64_t *slots, size_t slot)
{
	for (size_t i = 0; i < slot; i++)
		if (slots[i] == slots[slot])
			return true;
	return false;
}

static bool find_spaces(struct derivation *d)
{
	struct heap_layout *layout = d->layout;
	uint64_t words[SPACES_SEARCH_SZ / WORD_SZ + SPACE_SLOT_CNT];
	const uint64_t *slots = words;

	if (!process_read(d->process, layout->heap, words, sizeof(words)))
		return false;
	while (slots + SPACE_SLOT_CNT < words + ARRAY_SIZE(words) && !slots_fit(d, slots))
		slots++;
	if (!slots_fit(d, slots))
		return false;
	layout->new_space = slots[NEW_SPACE];
	layout->new_large_space = slots[NEW_LARGE_SPACE];
	for (size_t i = OLD_SPACE; i < SPACE_SLOT_CNT; i++)
		if (i != NEW_LARGE_SPACE && is_space(d, slots[i]) && !is_repeated(slots, i))
			layout->old_spaces[layout->old_space_cnt++] = slots[i];
	return true;
}

/*
 * The public heap_size_limit is the old generation's limit plus three semi-spaces, or two under
 * --minor-ms. Of the words that went into it, take the one that makes this sum come out.
 */
static void find_limit(const struct derivation *d, const struct function *get_statistics)
{
	uint64_t accessor = find_statistic(d, get_statistics, STATISTICS_LIMIT);
	struct heap_eval_result sum;

	if (!heap_eval_call(d->eval, accessor, d->layout->heap, &sum) || sum.value > HEAP_BYTES_MAX)
		return;
	for (uint64_t semi_space_cnt = 3; semi_space_cnt >= 2; semi_space_cnt--) {
		for (size_t i = 0; i < sum.load_cnt * sum.load_cnt; i++) {
			uint64_t limit = sum.loads[i / sum.load_cnt];
			uint64_t semi_space = sum.loads[i % sum.load_cnt];
			uint64_t young_bytes = semi_space_cnt * heap_eval_word(d->eval, semi_space);

			if (limit != semi_space &&
			    heap_eval_word(d->eval, limit) + young_bytes == sum.value) {
				d->layout->limit = limit;
				d->layout->semi_space_max_bytes = young_bytes / semi_space_cnt;
				return;
			}
		}
	}
}

/* The first field of Heap that an evaluation read, other than the pointer to the new space. */
static uint64_t first_field(const struct derivation *d, const struct heap_eval_result *result)
{
	for (size_t i = 0; i < result->load_cnt; i++)
		if (result->loads[i] - d->layout->heap < HEAP_SZ_MAX &&
		    heap_eval_word(d->eval, result->loads[i]) != d->layout->new_space)
			return result->loads[i];
	return 0;
}

static uint64_t find_total_allocated(const struct derivation *d,
				     const struct function *get_statistics)
{
	uint64_t accessor = find_statistic(d, get_statistics, STATISTICS_TOTAL_ALLOCATED);
	struct heap_eval_result total;

	if (!heap_eval_call(d->eval, accessor, d->layout->heap, &total))
		return 0;
	return first_field(d, &total);
}

/* The GCTracer is the first thing that this function asks. Evaluation stops at its doubles. */
static uint64_t find_tracer(const struct derivation *d)
{
	struct heap_eval_result start;
	uint64_t tracer;

	heap_eval_call(d->eval, function_address(d, HAS_LOW_YOUNG_RATE), d->layout->heap, &start);
	tracer = heap_eval_word(d->eval, first_field(d, &start));
	return heap_eval_word(d->eval, tracer) == d->layout->heap ? tracer : 0;
}

/* This API function only forwards to Heap, which is a part of the Isolate. */
static uint64_t find_heap(const struct derivation *d, uint64_t isolate)
{
	struct function forwarder;
	int32_t offset;

	load_function(d, RESTORE_LIMIT, &forwarder);
	offset = operand_after(&forwarder, ADD_TO_RDI);
	return offset > 0 ? isolate + offset : 0;
}

static uint64_t find_gc_state(const struct derivation *d)
{
	struct function setter;
	uint32_t offset, state;

	load_function(d, SET_GC_STATE, &setter);
	offset = operand_after(&setter, STORE_ESI_AT_RDI);
	state = heap_eval_word(d->eval, d->layout->heap + offset);
	return offset && offset < HEAP_SZ_MAX && state <= GC_STATE_MAX ? d->layout->heap + offset
								       : 0;
}

/* MarkCompact() adds 1 to its own count, and the count of all collections follows that. */
static uint64_t find_gc_count(const struct derivation *d)
{
	struct function mark_compact;

	load_function(d, MARK_COMPACT, &mark_compact);

	uint32_t offset = find_incremented_field(&mark_compact);
	uint64_t counts = heap_eval_word(d->eval, d->layout->heap + offset);

	if (!offset || (uint32_t)counts > counts >> 32)
		return 0;
	return d->layout->heap + offset + sizeof(uint32_t);
}

static void find_counters(const struct derivation *d)
{
	struct heap_counters found = {
		.new_space_accessor = function_address(d, NEW_SPACE_COUNTER),
		.gc_count = find_gc_count(d),
		.tracer = find_tracer(d),
	};
	struct heap_eval_result counter;
	uint64_t field;

	if (!found.new_space_accessor)
		found.new_space_accessor = function_address(d, NEW_SPACE_COUNTER_CONST);
	/* This may fail in the middle of a collection, but only after it has read its field. */
	heap_eval_call(d->eval, found.new_space_accessor, d->layout->heap, &counter);
	field = first_field(d, &counter);
	found.new_space_allocated_at_gc = field;
	found.old_allocated_at_full_gc = field + WORD_SZ;
	found.old_size_at_full_gc = field + 2 * WORD_SZ;
	if (field && found.gc_count && found.tracer)
		d->layout->counters = found;
}

bool heap_layout_derive(const struct module *v8_module, const struct process *process,
			struct heap_eval *eval, uint64_t isolate, struct heap_layout *out)
{
	struct derivation d = {
		.module = v8_module, .process = process, .eval = eval, .layout = out
	};
	struct function get_statistics;

	*out = (struct heap_layout){ 0 };
	if (!v8_module->elf)
		return false;
	out->heap = find_heap(&d, isolate);
	if (!out->heap || !find_spaces(&d))
		return false;
	load_function(&d, GET_STATISTICS, &get_statistics);
	find_limit(&d, &get_statistics);
	out->total_allocated = find_total_allocated(&d, &get_statistics);
	out->gc_state = find_gc_state(&d);
	if (!out->total_allocated && out->gc_state && out->limit)
		find_counters(&d);
	return true;
}
