/* Decompresses the start of a MongoDB message, of which perhaps only the start is there. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* By their numbers in OP_COMPRESSED. */
enum compressor {
	COMPRESSOR_NONE,
	COMPRESSOR_SNAPPY,
	COMPRESSOR_ZLIB,
	COMPRESSOR_ZSTD,
};

/* Gives how much of `out` was filled. */
size_t unpack_start(enum compressor compressor, const uint8_t *packed, size_t sz, uint8_t *out,
		    size_t out_sz);
