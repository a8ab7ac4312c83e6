/*
 * Heap's fields move between releases, so each is taken from code that uses it, or recognised in
 * the live object. Checked on V8 10.1 to 14.6; docs/internals/heap.md lists what is assumed.
 */
#include "symbols/v8/heap/heap_layout.h"

#include "bpf/arch/machine.h"
#include "symbols/arch/decoder.h"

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

#define PROMOTED "_ZN2v88internal4Heap19PromotedSinceLastGCEv"
#define EXTERNAL_SINCE_GC "_ZN2v88internal4Heap39AllocatedExternalMemorySinceMarkCompactEv"
#define EXTERNAL_SINCE_GC_CONST "_ZNK2v88internal4Heap39AllocatedExternalMemorySinceMarkCompactEv"
#define TOP_ADDRESS(space)                                                                 \
	"_ZN2v88internal17ExternalReference32" space "_space_allocation_top_addressEPNS0_" \
	"7IsolateE"

/* From Node 22 the two allocation areas lie side by side, near the start of the Isolate. */
#define AREA_SZ (3 * WORD_SZ)
#define AREAS_SEARCH_SZ 512
#define ALLOCATOR_SLOT_CNT 8
#define ALLOCATOR_SEARCH_SZ 1024

struct heap_derivation {
	const struct module *module;
	const struct process *process;
	struct heap_eval *eval;
	struct heap_layout *layout;
};

/* 0 if the build has no such symbol. */
static uint64_t function_address(const struct heap_derivation *d, const char *name)
{
	struct elf_symbol symbol;

	return elf_file_find(d->module->elf, name, &symbol) ? symbol.address + d->module->bias : 0;
}

/* A method that is const in some versions. A miss in the full table takes milliseconds. */
static uint64_t method_address(const struct heap_derivation *d, const char *const_name,
			       const char *name)
{
	struct elf_symbol symbol;

	if (elf_file_find_exported(d->module->elf, name, &symbol))
		return symbol.address + d->module->bias;
	return function_address(d, const_name) ?: function_address(d, name);
}

/* At its run-time address; empty if the build has no such symbol. */
static struct machine_code load_function(const struct heap_derivation *d, const char *name,
					 uint8_t bytes[CODE_SZ_MAX])
{
	struct elf_symbol symbol;

	if (!elf_file_find(d->module->elf, name, &symbol) ||
	    !elf_file_read(d->module->elf, symbol.address, bytes, MIN(symbol.sz, CODE_SZ_MAX)))
		return (struct machine_code){ .bytes = bytes };
	return (struct machine_code){ bytes, MIN(symbol.sz, CODE_SZ_MAX),
				      symbol.address + d->module->bias };
}

/* Evaluates the function whose result GetHeapStatistics stores in `field`. */
static bool evaluate_statistic(const struct heap_derivation *d, uint8_t field,
			       struct heap_eval_result *out)
{
	uint8_t bytes[CODE_SZ_MAX];
	bool is_got_entry;
	uint64_t accessor = code_callee_stored_at(load_function(d, GET_STATISTICS, bytes), field,
						  &is_got_entry);

	if (is_got_entry)
		accessor = heap_eval_word(d->eval, accessor);
	return heap_eval_call(d->eval, accessor, d->layout->heap, out);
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

static bool is_space(const struct heap_derivation *d, uint64_t candidate)
{
	uint32_t id;

	if (heap_eval_word(d->eval, candidate + SPACE_HEAP) != d->layout->heap)
		return false;
	id = heap_eval_word(d->eval, candidate + SPACE_ID);
	return id != READ_ONLY_SPACE_ID && id <= SPACE_ID_MAX;
}

/* The slots must hold what their names say: spaces of one kind share their Size(). */
static bool slots_fit(const struct heap_derivation *d, const uint64_t *slots)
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

static bool find_spaces(struct heap_derivation *d)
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
	layout->large_space = slots[LARGE_SPACE];
	for (size_t i = OLD_SPACE; i < SPACE_SLOT_CNT; i++)
		if (i != NEW_LARGE_SPACE && is_space(d, slots[i]) && !is_repeated(slots, i))
			layout->old_spaces[layout->old_space_cnt++] = slots[i];
	return true;
}

/*
 * The public heap_size_limit is the old generation's limit plus three semi-spaces, or two under
 * --minor-ms. Of the words that went into it, take the one that makes this sum come out.
 */
static void find_limit(const struct heap_derivation *d)
{
	struct heap_eval_result sum;

	if (!evaluate_statistic(d, STATISTICS_LIMIT, &sum) || sum.value > HEAP_BYTES_MAX)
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
static uint64_t first_field(const struct heap_derivation *d, const struct heap_eval_result *result)
{
	for (size_t i = 0; i < result->load_cnt; i++)
		if (result->loads[i] - d->layout->heap < HEAP_SZ_MAX &&
		    heap_eval_word(d->eval, result->loads[i]) != d->layout->new_space)
			return result->loads[i];
	return 0;
}

static uint64_t find_total_allocated(const struct heap_derivation *d)
{
	struct heap_eval_result total;

	return evaluate_statistic(d, STATISTICS_TOTAL_ALLOCATED, &total) ? first_field(d, &total)
									 : 0;
}

/* The GCTracer is the first thing that this function asks. Evaluation stops at its doubles. */
static uint64_t find_tracer(const struct heap_derivation *d)
{
	struct heap_eval_result start;
	uint64_t tracer;

	heap_eval_call(d->eval, function_address(d, HAS_LOW_YOUNG_RATE), d->layout->heap, &start);
	tracer = heap_eval_word(d->eval, first_field(d, &start));
	return heap_eval_word(d->eval, tracer) == d->layout->heap ? tracer : 0;
}

/* This API function only forwards to Heap, which is a part of the Isolate. */
static uint64_t find_heap(const struct heap_derivation *d, uint64_t isolate)
{
	uint8_t bytes[CODE_SZ_MAX];
	int32_t offset = code_added_to_first_argument(load_function(d, RESTORE_LIMIT, bytes));

	return offset > 0 ? isolate + offset : 0;
}

static uint64_t find_gc_state(const struct heap_derivation *d)
{
	uint8_t bytes[CODE_SZ_MAX];
	uint32_t offset = code_field_set_to_second_argument(load_function(d, SET_GC_STATE, bytes));
	uint32_t state = heap_eval_word(d->eval, d->layout->heap + offset);

	return offset && offset < HEAP_SZ_MAX && state <= GC_STATE_MAX ? d->layout->heap + offset
								       : 0;
}

/* MarkCompact() adds 1 to its own count, and the count of all collections follows that. */
static uint64_t find_full_gc_count(const struct heap_derivation *d)
{
	uint8_t bytes[CODE_SZ_MAX];
	uint32_t offset =
		code_incremented_field(load_function(d, MARK_COMPACT, bytes), HEAP_SZ_MAX);
	uint64_t counts = heap_eval_word(d->eval, d->layout->heap + offset);

	if (!offset || (uint32_t)counts > counts >> 32)
		return 0;
	return d->layout->heap + offset;
}

static void find_counters(const struct heap_derivation *d)
{
	struct heap_counters found = {
		.new_space_accessor = method_address(d, NEW_SPACE_COUNTER_CONST, NEW_SPACE_COUNTER),
		.gc_count = d->layout->full_gc_count + sizeof(uint32_t),
		.tracer = find_tracer(d),
	};
	struct heap_eval_result counter;
	uint64_t field;

	/* This may fail in the middle of a collection, but only after it has read its field. */
	heap_eval_call(d->eval, found.new_space_accessor, d->layout->heap, &counter);
	field = first_field(d, &counter);
	found.new_space_allocated_at_gc = field;
	found.old_allocated_at_full_gc = field + WORD_SZ;
	found.old_size_at_full_gc = field + 2 * WORD_SZ;
	if (field && d->layout->full_gc_count && found.tracer)
		d->layout->counters = found;
}

/* That function reads the total first, and then the least that it has been since the collection. */
static void find_external_bytes(const struct heap_derivation *d)
{
	uint64_t function = method_address(d, EXTERNAL_SINCE_GC_CONST, EXTERNAL_SINCE_GC);
	struct heap_layout *layout = d->layout;
	struct heap_eval_result since;

	heap_eval_call(d->eval, function, layout->heap, &since);
	layout->external_bytes = first_field(d, &since);
	/* From Node 26 a pointer leads to it. */
	if ((since.load_cnt == 2 || since.load_cnt == 3) &&
	    since.loads[0] == layout->external_bytes)
		layout->external_low_bytes = since.loads[since.load_cnt - 1];
}

/* Whether the object points at two areas in a row, as Heap's HeapAllocator does. */
static bool find_areas_in(const struct heap_derivation *d, uint64_t isolate, uint64_t object)
{
	uint64_t words[ALLOCATOR_SEARCH_SZ / WORD_SZ], young = 0;
	size_t cnt = process_read_some(d->process, object, words, sizeof(words)) / WORD_SZ;

	for (size_t i = 0; i < cnt; i++) {
		if (words[i] <= isolate || words[i] >= isolate + AREAS_SEARCH_SZ)
			continue;
		if (young && words[i] == young + AREA_SZ) {
			d->layout->young_area = young;
			d->layout->old_area = words[i];
			return true;
		}
		young = words[i];
	}
	return false;
}

static void find_areas(const struct heap_derivation *d, uint64_t isolate)
{
	struct heap_eval_result young, old;

	for (size_t i = 0; i < ALLOCATOR_SLOT_CNT; i++) {
		uint64_t object = heap_eval_word(d->eval, d->layout->heap + i * WORD_SZ);

		if (object != isolate && find_areas_in(d, isolate, object))
			return;
	}
	if (heap_eval_call(d->eval, function_address(d, TOP_ADDRESS("new")), isolate, &young) &&
	    heap_eval_call(d->eval, function_address(d, TOP_ADDRESS("old")), isolate, &old) &&
	    young.value && old.value) {
		d->layout->young_area = young.value - WORD_SZ;
		d->layout->old_area = old.value - WORD_SZ;
	}
}

bool heap_layout_derive(const struct module *v8_module, const struct process *process,
			struct heap_eval *eval, uint64_t isolate, struct heap_layout *out)
{
	struct heap_derivation d = {
		.module = v8_module, .process = process, .eval = eval, .layout = out
	};

	*out = (struct heap_layout){ 0 };
	if (!v8_module->elf)
		return false;
	out->heap = find_heap(&d, isolate);
	if (!out->heap || !find_spaces(&d))
		return false;
	find_limit(&d);
	out->total_allocated = find_total_allocated(&d);
	out->gc_state = find_gc_state(&d);
	out->full_gc_count = find_full_gc_count(&d);
	if (!out->total_allocated && out->gc_state && out->limit)
		find_counters(&d);
	if (!out->counters.tracer)
		out->promoted_accessor = function_address(&d, PROMOTED);
	find_external_bytes(&d);
	find_areas(&d, isolate);
	return true;
}
