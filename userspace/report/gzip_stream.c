/* A stream that compresses what it is given into another. */
#include "userspace/report/render.h"

#include <nettle/base64.h>
#define ZLIB_CONST
#include <zlib.h>

#include "core/memory.h"

#define CHUNK_SZ 4096
#define WINDOW_BITS_WITH_GZIP_HEADER (MAX_WBITS + 16)

struct gzip_stream {
	FILE *out;
	z_stream deflater;
	bool as_base64;
	struct base64_encode_ctx base64;
};

static void drain(struct gzip_stream *stream, int flush)
{
	uint8_t bytes[CHUNK_SZ];
	char text[BASE64_ENCODE_LENGTH(CHUNK_SZ)];

	do {
		stream->deflater.next_out = bytes;
		stream->deflater.avail_out = sizeof(bytes);
		deflate(&stream->deflater, flush);

		size_t sz = sizeof(bytes) - stream->deflater.avail_out;

		if (stream->as_base64)
			fwrite(text, 1, base64_encode_update(&stream->base64, text, sz, bytes),
			       stream->out);
		else
			fwrite(bytes, 1, sz, stream->out);
	} while (!stream->deflater.avail_out);
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t sz)
{
	struct gzip_stream *stream = cookie;

	stream->deflater.next_in = (const uint8_t *)bytes;
	stream->deflater.avail_in = (unsigned int)sz;
	drain(stream, Z_NO_FLUSH);
	return (ssize_t)sz;
}

static int close_stream(void *cookie)
{
	struct gzip_stream *stream = cookie;
	char padding[BASE64_ENCODE_FINAL_LENGTH];

	drain(stream, Z_FINISH);
	fwrite(padding, 1, base64_encode_final(&stream->base64, padding), stream->out);
	deflateEnd(&stream->deflater);
	free(stream);
	return 0;
}

FILE *gzip_stream_open(FILE *out, bool as_base64)
{
	struct gzip_stream *stream = must_calloc(1, sizeof(*stream));
	FILE *file = fopencookie(
		stream, "w",
		(cookie_io_functions_t){ .write = write_stream, .close = close_stream });

	stream->out = out;
	stream->as_base64 = as_base64;
	base64_encode_init(&stream->base64);
	if (!file ||
	    deflateInit2(&stream->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
			 WINDOW_BITS_WITH_GZIP_HEADER, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	return file;
}
