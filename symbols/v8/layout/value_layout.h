/* The types and offsets of JavaScript's own values. Frames can be named without any of them. */
#pragma once

#include "symbols/elf/elf_file.h"

/* 0 where this build has no such symbol. */
struct v8_value_layout {
	/* Instance types. */
	uint32_t js_proxy; /* the types of objects follow it */
	uint32_t js_array, js_map, js_set, bound_function;
	uint32_t symbol, property_array;
	uint32_t first_context, last_context, context_cell;
	uint32_t promise, reaction, capability;
	uint32_t fulfil_task, reject_task, thenable_task;
	uint32_t async_function, async_generator, generator_request;

	uint32_t function_context;
	uint32_t map_bits, map_prototype, map_descriptors;
	uint32_t descriptors_start, dictionary_prefix_cnt;
	/* In a map's bits. */
	uint32_t dictionary_shift, descriptor_cnt_mask, descriptor_cnt_shift;
	/* In a property's details. */
	uint32_t accessor_mask, constant_mask, index_mask, index_shift;
};

/* A context's type, less `first_context`. */
enum v8_context_kind {
	V8_CONTEXT_AWAIT = 0,
	V8_CONTEXT_MODULE = 6,
	V8_CONTEXT_NATIVE = 7,
	V8_CONTEXT_SCRIPT = 8,
	V8_CONTEXT_KIND_CNT = 10,
};

/* Call for each v8dbg_ symbol, with its name after that prefix. */
void v8_value_layout_take(struct v8_value_layout *layout, const struct elf_file *elf,
			  const char *name, uint64_t address);
/* Whether it has all that every known version has. */
bool v8_value_layout_is_whole(const struct v8_value_layout *layout);
