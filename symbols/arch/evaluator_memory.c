#include "symbols/arch/evaluator_memory.h"

#include <string.h>

#define LINE_SZ 512
#define LINE_CNT 61 /* odd, so that V8's aligned pages do not all share a line */

struct line {
	uint64_t address; /* 0: empty */
	bool is_used; /* since the last refresh */
	uint8_t bytes[LINE_SZ];
};

_Static_assert(LINE_CNT <= MEMORY_RANGES_MAX, "a refresh may read every line");

struct heap_eval {
	const struct process *process;
	struct line code[LINE_CNT], data[LINE_CNT];
};

struct heap_eval *heap_eval_new(const struct process *process)
{
	struct heap_eval *eval = must_calloc(1, sizeof(*eval));

	eval->process = process;
	return eval;
}

void heap_eval_free(struct heap_eval *eval)
{
	free(eval);
}

void heap_eval_refresh(struct heap_eval *eval)
{
	struct memory_range ranges[LINE_CNT];
	size_t cnt = 0;

	for (struct line *line = eval->data; line < eval->data + LINE_CNT; line++) {
		if (line->address && line->is_used)
			ranges[cnt++] =
				(struct memory_range){ line->address, line->bytes, LINE_SZ };
		else
			line->address = 0;
		line->is_used = false;
	}
	if (process_read_all(eval->process, ranges, cnt))
		return;
	for (size_t i = 0; i < LINE_CNT; i++)
		eval->data[i].address = 0;
}

static bool read_cached(const struct process *process, struct line *lines, uint64_t address,
			unsigned int sz, uint64_t *out)
{
	*out = 0;
	for (unsigned int i = 0; i < sz; i++, address++) {
		struct line *line = &lines[address / LINE_SZ % LINE_CNT];
		uint64_t start = address - address % LINE_SZ;

		if (!start)
			return false;
		if (line->address != start) {
			line->address = 0;
			if (!process_read(process, start, line->bytes, LINE_SZ))
				return false;
			line->address = start;
		}
		line->is_used = true;
		*out |= (uint64_t)line->bytes[address - start] << (8 * i);
	}
	return true;
}

uint64_t heap_eval_word(struct heap_eval *eval, uint64_t address)
{
	uint64_t word;

	return read_cached(eval->process, eval->data, address, sizeof(word), &word) ? word : 0;
}

uint64_t eval_fetch(struct eval_memory *memory, uint64_t address, unsigned int sz)
{
	uint64_t value;

	memory->failed |=
		!read_cached(memory->eval->process, memory->eval->code, address, sz, &value);
	return value;
}

static bool is_on_stack(uint64_t address, unsigned int sz)
{
	return address - EVAL_STACK_LOW <= EVAL_STACK_SZ - sz;
}

uint64_t eval_load(struct eval_memory *memory, uint64_t address, unsigned int sz)
{
	struct heap_eval_result *result = memory->result;
	uint64_t value = 0;

	if (is_on_stack(address, sz))
		memcpy(&value, &memory->stack[address - EVAL_STACK_LOW], sz);
	else if (!read_cached(memory->eval->process, memory->eval->data, address, sz, &value))
		memory->failed = true;
	else if (sz == sizeof(value) && result->load_cnt < HEAP_EVAL_LOADS_MAX)
		result->loads[result->load_cnt++] = address;
	return value;
}

void eval_store(struct eval_memory *memory, uint64_t address, unsigned int sz, uint64_t value)
{
	if (is_on_stack(address, sz))
		memcpy(&memory->stack[address - EVAL_STACK_LOW], &value, sz);
	else
		memory->failed = true;
}
