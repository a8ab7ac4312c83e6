#include "userspace/requests/protocols/unpack.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "core/memory.h"
#include "userspace/requests/protocols/framed.h"

#define ZSTD_WINDOW_LOG_MAX 23
#define SNAPPY_SHORT_LITERAL_MAX 60

enum snappy_element {
	SNAPPY_LITERAL,
	SNAPPY_NEAR_COPY,
	SNAPPY_COPY,
	SNAPPY_FAR_COPY,
};

/* Snappy's own library takes only a whole message, into a buffer for all of it. */
static size_t unpack_snappy(const uint8_t *at, const uint8_t *end, uint8_t *out, size_t out_sz)
{
	size_t used_sz = 0;

	while (at < end && (*at++ & 0x80)) /* the whole length */
		;
	while (at < end && used_sz < out_sz) {
		enum snappy_element element = *at & 3;
		size_t sz = (*at++ >> 2) + 1;
		size_t number_sz = element			   ? (size_t)1 << (element - 1)
				   : sz > SNAPPY_SHORT_LITERAL_MAX ? sz - SNAPPY_SHORT_LITERAL_MAX
								   : 0;

		if (number_sz > (size_t)(end - at))
			break;

		size_t number = little_endian(at, number_sz);

		at += number_sz;
		if (element == SNAPPY_LITERAL) {
			sz = MIN(number_sz ? number + 1 : sz,
				 MIN((size_t)(end - at), out_sz - used_sz));
			memcpy(out + used_sz, at, sz);
			at += sz;
			used_sz += sz;
			continue;
		}
		if (element == SNAPPY_NEAR_COPY) {
			number |= (sz - 1) >> 3 << 8;
			sz = ((sz - 1) & 7) + 4;
		}
		if (!number || number > used_sz)
			break;
		for (; sz && used_sz < out_sz; sz--, used_sz++)
			out[used_sz] = out[used_sz - number];
	}
	return used_sz;
}

static size_t unpack_zlib(z_stream stream)
{
	if (inflateInit(&stream) != Z_OK)
		return 0;
	inflate(&stream, Z_SYNC_FLUSH);
	inflateEnd(&stream);
	return stream.total_out;
}

static size_t unpack_zstd(ZSTD_inBuffer in, ZSTD_outBuffer out)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();

	if (!context)
		out_of_memory();
	ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG_MAX);
	ZSTD_decompressStream(context, &out, &in);
	ZSTD_freeDCtx(context);
	return out.pos;
}

size_t unpack_start(enum compressor compressor, const uint8_t *packed, size_t sz, uint8_t *out,
		    size_t out_sz)
{
	switch (compressor) {
	case COMPRESSOR_NONE:
		memcpy(out, packed, MIN(sz, out_sz));
		return MIN(sz, out_sz);
	case COMPRESSOR_SNAPPY:
		return unpack_snappy(packed, packed + sz, out, out_sz);
	case COMPRESSOR_ZLIB:
		return unpack_zlib((z_stream){ .next_in = packed,
					       .avail_in = (uInt)sz,
					       .next_out = out,
					       .avail_out = (uInt)out_sz });
	case COMPRESSOR_ZSTD:
		return unpack_zstd((ZSTD_inBuffer){ packed, sz, 0 },
				   (ZSTD_outBuffer){ out, out_sz, 0 });
	default:
		return 0;
	}
}
