/* Frames and heap figures, from a real Node at a known stack: one byte to choose it, then lies. */
#include <unistd.h>

#include "core/file.h"
#include "symbols/v8/heap/heap.h"
#include "symbols/v8/objects/shared_info.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/lies.h"
#include "tests/unit/support/official_node.h"

#define PROGRAM "tests/unit/programs/frames.js"
#define FRAMES_MAX 24

enum phase {
	PHASE_OPEN,
	PHASE_HEAP,
	PHASE_NAMES,
};

/* The latest release of each major, and how many of the program's stops it has passed. */
static struct subject {
	int stop_cnt;
	char *version;
	struct process *process;
	const struct module *module;
	struct v8_layout *layout;
	struct v8_isolate isolate;
	struct js_frame_ids ids[FRAMES_MAX];
	uint64_t pcs[FRAMES_MAX];
	size_t frame_cnt;
	struct read_counts usual;
} subjects[] = {
	{ .stop_cnt = 9 }, /* Turbofan */
	{ .stop_cnt = 0 }, /* builtins, eval and classes */
	{ .stop_cnt = 9 }, /* Maglev */
	{ .stop_cnt = 5 }, /* baseline */
	{ .stop_cnt = 13 }, /* Turbofan */
};

/* It ends with this process. */
static void start_blocked(struct subject *subject)
{
	const char *args[] = { "--allow-natives-syntax", "--sparkplug", PROGRAM, NULL };
	struct node_child child = official_node_start(subject->version, args);
	struct diag d;
	char byte;

	fuzz_require(!process_open(child.pid, &subject->process, &d));
	for (int stop = 0; stop <= subject->stop_cnt; stop += byte == '\n') {
		fuzz_require(read(fileno(child.output), &byte, 1) == 1);
		fuzz_require(byte != '\n' || stop == subject->stop_cnt ||
			     write(fileno(child.input), "x", 1) == 1);
	}
	fuzz_require(official_node_await_read(&child));
}

static void walk_stack(struct subject *subject, const struct v8_offsets *offsets)
{
	const struct process *process = subject->process;
	uint64_t fp = process_read_word(process, subject->isolate.address + offsets->c_entry_fp);

	for (uint64_t pc = 0; fp && subject->frame_cnt < FRAMES_MAX;) {
		uint64_t words[10]; /* from fp - 64 to the return address */
		struct v8_object function;
		struct v8_shared shared;

		fuzz_require(process_read(process, fp - 64, words, sizeof(words)));

		bool is_entry = words[7] == 2ULL * offsets->entry_frame;

		if (words[7] & 1 && v8_object_read(&subject->isolate.memory, words[6], &function) &&
		    v8_shared_read(&subject->isolate, v8_word(&function, offsets->function_shared),
				   &shared)) {
			shared.ids.bytecode_offset =
				v8_smi_value(words[3]) - offsets->bytecode_data + 1;
			subject->ids[subject->frame_cnt] = shared.ids;
			subject->pcs[subject->frame_cnt++] = pc;
		}
		pc = is_entry ? 0 : words[9];
		fp = words[is_entry ? 0 : 8];
	}
}

/* By its ids, and by its pc alone. Every other function seems to have moved. */
static size_t name_frames(const struct subject *subject, struct v8_reader *reader)
{
	struct js_site sites[V8_INLINE_MAX];
	size_t named_cnt = 0;

	v8_reader_begin_batch(reader);
	for (size_t i = 0; i < subject->frame_cnt; i++) {
		struct js_frame_ids ids = subject->ids[i];
		const struct v8_frame frames[] = { { &ids, subject->pcs[i], true },
						   { NULL, subject->pcs[i], false } };

		if (i % 2 && v8_has_source(&ids))
			ids.shared = 0;
		for (size_t way = 0; way < ARRAY_SIZE(frames); way++) {
			for (size_t cnt = v8_reader_name(reader, &frames[way], sites); cnt--;
			     named_cnt++) {
				fuzz_read_text(sites[cnt].name);
				fuzz_read_text(sites[cnt].url);
				fuzz_read_text(sites[cnt].source_text);
			}
		}
		free(v8_reader_map_url(reader, ids.script_id));
	}
	return named_cnt;
}

static void read_heap(const struct subject *subject)
{
	struct v8_heap *heap =
		v8_heap_open(subject->module, subject->process, subject->isolate.address);
	struct v8_heap_figures figures;

	for (int i = 0; heap && i < 2; i++)
		v8_heap_read(heap, &figures);
	v8_heap_free(heap);
}

/* Returns the number of sites that were named. */
static size_t read_all(struct subject *subject, const void *lies, size_t sz)
{
	struct v8_reader *reader = NULL;
	size_t named_cnt = 0;
	struct diag d;

	lies_begin(lies, sz, subject->usual);
	if (lies_enter(PHASE_HEAP) || !sz)
		read_heap(subject);
	lies_enter(PHASE_OPEN);
	if (!v8_reader_open(subject->layout, subject->process, subject->isolate.address,
			    &fuzz_warner, &reader, &d)) {
		lies_enter(PHASE_NAMES);
		named_cnt = name_frames(subject, reader);
	}
	v8_reader_free(reader);

	struct read_counts reads = lies_end();

	if (!sz)
		subject->usual = reads;
	return named_cnt;
}

static void examine(struct subject *subject, struct modules *modules)
{
	struct mappings mappings = { 0 };
	struct v8_reader *reader;
	struct diag d;

	subject->module = modules_defining(modules, "v8dbg_TaggedSize");
	fuzz_require(!v8_layout_derive(subject->module, &subject->layout, &d));
	subject->isolate.memory.process = subject->process;
	subject->isolate.memory.layout = subject->layout;
	fuzz_require(!process_mappings(subject->process, &mappings));

	const struct mapping *stack = mappings_main_stack(&mappings);

	subject->isolate.address = v8_find_isolate(
		subject->process, (struct v8_stack){ stack->start, stack->end, true });
	mappings_release(&mappings);
	fuzz_require(!v8_reader_open(subject->layout, subject->process, subject->isolate.address,
				     &fuzz_warner, &reader, &d));
	walk_stack(subject, v8_reader_offsets(reader));
	v8_reader_free(reader);

	fuzz_require(subject->frame_cnt && read_all(subject, "", 0) >= subject->frame_cnt);
}

static int add_subject(char *version)
{
	static struct modules *modules[ARRAY_SIZE(subjects)];
	static uint8_t cnt;

	if (cnt == ARRAY_SIZE(subjects))
		return 0;

	struct subject *subject = &subjects[cnt];

	subject->version = version;
	start_blocked(subject);
	fuzz_require(!modules_open(subject->process, elf_cache_new(), &modules[cnt]));
	examine(subject, modules[cnt]);
	lies_seed(cnt++);
	return 0;
}

static void prepare(void)
{
	fuzz_require(!official_node_each(add_subject));
}

static void run(const char *data, size_t sz)
{
	if (sz)
		read_all(&subjects[(uint8_t)data[0] % ARRAY_SIZE(subjects)], data + 1, sz - 1);
}

const struct harness v8_harness = { "v8", prepare, run, NULL };
