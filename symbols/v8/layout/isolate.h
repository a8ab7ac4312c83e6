/*
 * One live Isolate. Its private offsets have no symbols and move even within a Node major, so they
 * are found by what they hold, and in the machine code that uses them.
 */
#pragma once

#include "symbols/v8/objects/objects.h"
#include "symbols/v8/v8.h"

struct v8_isolate {
	struct v8_memory memory;
	uint64_t address;
	struct v8_offsets offsets;
	uint32_t script_list;
	struct v8_code_range microtasks_entry;
	/* The map of the object in front of generated instructions; 0 if Code cannot be read. */
	uint64_t code_header_map;
	uint16_t regexp_kind; /* of Code */
	/* In a BytecodeArray; 0 if position tables cannot be read. */
	uint16_t bytecode_positions;
	uint16_t position_flag_bits;
	uint32_t batch; /* counts the batches of stacks */
};

#define V8_CODE_KIND_MASK 15

/*
 * Fills in all but the position tables' fields, given the memory and the address. Fails with
 * -EAGAIN, since an Isolate that is still being set up looks like one of an unknown layout.
 */
int v8_isolate_survey(struct v8_isolate *isolate, struct diag *d);
/* False once its process or its worker has ended. */
bool v8_isolate_exists(const struct v8_isolate *isolate);
/* Known to have finished starting, and not to be collecting garbage. */
bool v8_isolate_is_settled(const struct v8_isolate *isolate);
/* Weak pointers to its Scripts, in about the order of their ids. */
bool v8_isolate_scripts(struct v8_isolate *isolate, struct v8_array *out);

/*
 * Fails with -EAGAIN unless their names can be read. Sets the position tables' fields, if one way
 * of reading those makes sense.
 */
int v8_calibrate(struct v8_isolate *isolate, struct diag *d);
