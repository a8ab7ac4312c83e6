/* From Node's native half of a socket or a child process to its JavaScript half. */
#pragma once

#include "symbols/v8/objects/values.h"

/* Node's BaseObject has its vtable, and then the handle on its JavaScript object. */
#define WRAP_HANDLE 8

static inline uint64_t v8_wrap_object(const struct process *process, uint64_t wrap)
{
	return process_read_word(process, process_read_word(process, wrap + WRAP_HANDLE));
}

/* `wrap` is the data of one of libuv's handles. Under TLS this is not the socket that is used. */
static inline uint64_t v8_wrap_owner(struct v8_values *values, uint64_t wrap)
{
	const struct process *process = v8_values_memory(values)->process;

	return v8_symbol_property(values, v8_wrap_object(process, wrap), "owner_symbol");
}

/* What has been written to a stream and not yet sent; 0 if that cannot be read. */
static inline uint64_t v8_stream_queued_length(struct v8_values *values, uint64_t stream)
{
	uint64_t length =
		v8_property(values, v8_property(values, stream, "_writableState"), "length");

	return v8_is_smi(length) && v8_smi_value(length) > 0 ? (uint64_t)v8_smi_value(length) : 0;
}
