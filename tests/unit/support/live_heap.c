#include "tests/unit/support/live_heap.h"

#include "tests/unit/support/unit.h"

struct live_heap live_heap_start(const char *version)
{
	return live_heap_of(version, "tests/unit/programs/shelves.js");
}

struct live_heap live_heap_of(const char *version, const char *program)
{
	static const struct warner silent;
	const char *args[] = { "--expose-gc", program, NULL };
	struct live_heap heap = { .child = official_node_start(version, args),
				  .elf_cache = elf_cache_new() };
	struct v8_heap_source *source = &heap.source;
	struct mappings mappings = { 0 };
	char line[32];
	struct diag d;

	assert_non_null(fgets(line, sizeof(line), heap.child.output));
	assert_true(official_node_await_read(&heap.child));
	assert_int_equal(process_open(heap.child.pid, &heap.process, &d), 0);
	assert_int_equal(modules_open(heap.process, heap.elf_cache, &heap.modules), 0);
	assert_int_equal(process_mappings(heap.process, &mappings), 0);
	source->process = heap.process;
	source->v8_module = modules_defining(heap.modules, "v8dbg_TaggedSize");
	source->stack = (struct v8_stack){ mappings_main_stack(&mappings)->start,
					   mappings_main_stack(&mappings)->end, true };
	source->isolate = v8_find_isolate(heap.process, source->stack);
	mappings_release(&mappings);
	assert_int_equal(v8_layout_derive(source->v8_module, &heap.layout, &d), 0);
	assert_int_equal(v8_reader_open(heap.layout, heap.process, source->isolate, &silent,
					&heap.reader, &d),
			 0);
	source->layout = heap.layout;
	return heap;
}

void live_heap_end(struct live_heap *heap)
{
	v8_reader_free(heap->reader);
	v8_layout_free(heap->layout);
	modules_free(heap->modules);
	elf_cache_free(heap->elf_cache);
	process_free(heap->process);
	official_node_kill(&heap->child);
}
