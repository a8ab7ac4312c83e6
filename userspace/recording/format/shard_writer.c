#include "userspace/recording/format/shard_writer.h"

#include <zstd.h>

#include "userspace/recording/format/codec.h"
#include "userspace/recording/format/trace_index.h"

#define COMPRESSION_LEVEL 6
#define FRUGAL_WINDOW_LOG 16
#define FRUGAL_TABLE_LOG 13
#define BLOCK_RECORDS_SZ (128 * KIB)
/* These keep a reader's memory small, and its way from the start of a shard short. */
#define FULL_DEFINITIONS_SZ (DEFINITIONS_MAX_SZ / 2)
#define FULL_RECORDS_SZ (8 * MIB)
#define FULL_TRACE_CNT 8192

struct stream {
	enum shard_section section;
	struct encoder *encoder;
	ZSTD_CCtx *compressor;
	struct bytes records, blocks; /* not yet compressed, and not yet handed out */
	size_t records_sz, blocks_sz; /* all so far */
};

struct shard_writer {
	struct stream events, summary;
	trace_hashes traces;
};

/* zstd fails only for want of memory, given parameters that are valid. */
static size_t must_succeed(size_t result)
{
	if (ZSTD_isError(result))
		out_of_memory();
	return result;
}

static struct stream stream_new(enum shard_section section, uint64_t start_ns, bool frugal)
{
	ZSTD_CCtx *compressor = ZSTD_createCCtx();

	if (!compressor)
		out_of_memory();
	must_succeed(
		ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL));
	must_succeed(ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog,
					    frugal ? FRUGAL_WINDOW_LOG : SHARD_WINDOW_LOG));
	if (frugal) {
		must_succeed(ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, FRUGAL_TABLE_LOG));
		must_succeed(ZSTD_CCtx_setParameter(compressor, ZSTD_c_chainLog, FRUGAL_TABLE_LOG));
	}
	return (struct stream){ section, encoder_new(start_ns), .compressor = compressor };
}

static void stream_release(struct stream *stream)
{
	encoder_free(stream->encoder);
	ZSTD_freeCCtx(stream->compressor);
	array_free(&stream->records);
	array_free(&stream->blocks);
}

static void end_block(struct stream *stream)
{
	struct block_header header = { .section = stream->section };
	ZSTD_inBuffer in = { stream->records.items, stream->records.cnt, 0 };
	size_t start = stream->blocks.cnt, left_sz;

	if (!in.size)
		return;
	bytes_put(&stream->blocks, &header, sizeof(header));
	do {
		size_t room_sz = ZSTD_compressBound(in.size);
		ZSTD_outBuffer out = { bytes_reserve(&stream->blocks, room_sz), room_sz, 0 };

		left_sz = must_succeed(
			ZSTD_compressStream2(stream->compressor, &out, &in, ZSTD_e_flush));
		stream->blocks.cnt += out.pos;
	} while (left_sz);

	uint8_t *block = stream->blocks.items + start;

	header.sz = (uint32_t)(stream->blocks.cnt - start - sizeof(header));
	memcpy(block, &header, sizeof(header));
	header.checksum = block_checksum(block, header.sz);
	memcpy(block, &header, sizeof(header));
	stream->blocks_sz += sizeof(header) + header.sz;
	stream->records_sz += stream->records.cnt;
	stream->records.cnt = 0;
}

struct shard_writer *shard_writer_new(struct shard_header header, bool frugal)
{
	struct shard_writer writer = { stream_new(SECTION_EVENTS, header.start_ns, frugal),
				       .summary = stream_new(SECTION_SUMMARY, header.start_ns,
							     frugal) };

	memcpy(header.magic, SHARD_MAGIC, sizeof(header.magic));
	header.version = SHARD_VERSION;
	header.checksum = shard_header_checksum(header);
	bytes_put(&writer.events.blocks, &header, sizeof(header));
	return must_copy(&writer, sizeof(writer));
}

void shard_writer_add(struct shard_writer *writer, enum shard_section section,
		      const struct stored_event *stored)
{
	struct stream *stream = section == SECTION_EVENTS ? &writer->events : &writer->summary;

	if (section == SECTION_EVENTS && stored->event.kind == EVENT_REQUEST) {
		const struct request_event *request = &stored->event.request;

		*array_push(&writer->traces) = trace_hash(request->name.trace_id);
		if (request->sdk_trace_id)
			*array_push(&writer->traces) = trace_hash(request->sdk_trace_id);
		if (request->request_id)
			*array_push(&writer->traces) = trace_hash(request->request_id);
	}
	encoder_put(stream->encoder, stored, &stream->records);
	if (stream->records.cnt >= BLOCK_RECORDS_SZ)
		end_block(stream);
}

bool shard_writer_is_full(const struct shard_writer *writer, size_t limit_sz)
{
	return writer->events.blocks_sz >= limit_sz || writer->traces.cnt >= FULL_TRACE_CNT ||
	       writer->events.records_sz >= FULL_RECORDS_SZ ||
	       encoder_definitions_sz(writer->events.encoder) >= FULL_DEFINITIONS_SZ;
}

size_t shard_writer_unflushed_sz(const struct shard_writer *writer)
{
	return writer->events.records.cnt;
}

struct bytes shard_writer_flush(struct shard_writer *writer)
{
	end_block(&writer->events);

	struct bytes blocks = writer->events.blocks;

	writer->events.blocks = (struct bytes){ 0 };
	return blocks;
}

struct bytes shard_writer_finish(struct shard_writer *writer, struct shard_trailer trailer)
{
	struct bytes rest = shard_writer_flush(writer);

	end_block(&writer->summary);
	/* One that saves little time is not worth its room. */
	if (writer->summary.blocks_sz <= writer->events.blocks_sz / 2)
		bytes_put(&rest, writer->summary.blocks.items, writer->summary.blocks.cnt);
	trace_index_write(&writer->traces, &rest);
	array_free(&writer->traces);
	memcpy(trailer.magic, SHARD_TRAILER_MAGIC, sizeof(trailer.magic));
	trailer.summary_offset = sizeof(struct shard_header) + writer->events.blocks_sz;
	trailer.checksum = shard_trailer_checksum(trailer);
	bytes_put(&rest, &trailer, sizeof(trailer));
	stream_release(&writer->events);
	stream_release(&writer->summary);
	free(writer);
	return rest;
}
