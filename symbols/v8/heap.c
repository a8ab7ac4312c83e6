#include "symbols/v8/heap.h"

struct v8_heap *v8_heap_open(const struct module *v8_module, const struct process *process,
			     uint64_t isolate)
{
	(void)v8_module, (void)process, (void)isolate;
	return NULL;
}

void v8_heap_free(struct v8_heap *heap)
{
	free(heap);
}

bool v8_heap_read(struct v8_heap *heap, struct v8_heap_figures *out)
{
	(void)heap, (void)out;
	return false;
}
