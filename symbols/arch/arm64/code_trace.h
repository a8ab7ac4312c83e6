/*
 * Follows what the registers hold through a function, as if none of its jumps were taken. arm64
 * builds an address in several instructions, so no search for one of them would find an offset.
 */
#pragma once

#include "symbols/arch/arm64/instruction.h"

/* An origin below these is what the register of that number held at the function's entry. */
enum {
	ORIGIN_OF_CONSTANT = ZERO_REGISTER,
	ORIGIN_OF_LOAD = REGISTER_CNT,
	ORIGIN_OF_CALL,
	ORIGIN_NOT_KNOWN,
};

struct traced_sum {
	uint8_t origin;
	uint64_t offset;
};

struct traced_value {
	struct traced_sum sum;
	struct traced_sum source; /* the address that was loaded from, or that was called */
	bool is_called_through; /* that call went to what is stored at the source */
	bool is_address; /* a constant that started as one */
};

struct traced_access {
	bool is_store;
	uint8_t sz;
	struct traced_sum address;
	struct traced_value value; /* of a store */
};

struct code_trace {
	struct machine_code code;
	size_t at; /* of the next instruction */
	struct traced_value registers[REGISTER_CNT];
	struct instruction last;
	struct traced_access accesses[2]; /* of the last instruction */
	size_t access_cnt, given_cnt;
};

void code_trace_begin(struct code_trace *trace, struct machine_code code);
/* Passes one instruction. False at the end of the code. */
bool code_trace_step(struct code_trace *trace);
/* Goes on to the next load or store of one register. NULL at the end of the code. */
const struct traced_access *code_trace_next_access(struct code_trace *trace);
