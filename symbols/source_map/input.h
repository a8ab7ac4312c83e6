/* The bytes of a map's JSON, which are read piece by piece from wherever they lie. */
#pragma once

#include "core/process/process.h"

/* A larger map stays where it is, and takes too long to load between two drains. */
#define MAP_SMALL_MAX_SZ (8 * MIB)
#define MAP_MAX_SZ (1024 * MIB)

/* They are in `bytes`, else in the memory of `process`, else in the file `fd`. All is borrowed. */
struct map_input {
	const char *bytes;
	int fd;
	size_t sz; /* once decoded */
	const struct process *process;
	uint64_t start; /* an address, or an offset in the file */
	bool is_base64;
	_Atomic bool is_cancelled; /* another thread sets it to make every read fail */
};

/* A stretch of the input. */
struct map_span {
	uint32_t offset, sz;
};

/* A script's sourceMappingURL. */
struct map_url {
	char *text; /* the caller frees it; of a long one, only the end */
	struct map_input long_data; /* size 0 unless it is long; no `fd` for the script's file */
};

static inline bool map_input_is_large(const struct map_input *input)
{
	return !input->bytes && input->sz > MAP_SMALL_MAX_SZ;
}

bool map_input_read(const struct map_input *input, size_t offset, char *out, size_t sz);
/* For a URL that fills `place`. False unless it is a long data: URL in base64. */
bool map_url_of_long_data(const struct map_input *place, struct map_url *out);
