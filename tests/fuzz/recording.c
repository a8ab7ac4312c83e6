/*
 * The input is a shard with its records unpacked: a `struct outline`, the events, the summary. The
 * harness compresses it and sets the checksums, replays it, and writes the report in every format.
 */
#include <fcntl.h>
#include <zstd.h>

#include "core/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/synthetic_run.h"
#include "userspace/recording/format/shard.h"
#include "userspace/recording/format/trace_index.h"
#include "userspace/run/replay.h"

#define SHARD "recording/00000001.shard"
#define SEED_SECONDS 6
#define TAG_CNT 48

struct outline {
	struct shard_header header;
	struct shard_trailer trailer;
	uint32_t events_sz;
	uint8_t way; /* of replaying */
	uint8_t cut_sz; /* taken off the end of the file */
	uint8_t is_packed; /* the records are taken as zstd's already */
	uint8_t keeps_offset;
};

static void unpack(const char *at, const char *end, struct bytes *out)
{
	ZSTD_DCtx *decompressor = ZSTD_createDCtx();
	struct block_header block;

	for (; at < end; at += sizeof(block) + block.sz) {
		memcpy(&block, at, sizeof(block));

		ZSTD_inBuffer piece = { at + sizeof(block), block.sz, 0 };
		ZSTD_outBuffer records = { bytes_reserve(out, MIB), MIB, 0 };

		fuzz_require(!ZSTD_isError(ZSTD_decompressStream(decompressor, &records, &piece)));
		out->cnt += records.pos;
	}
	ZSTD_freeDCtx(decompressor);
}

static void prepare(void)
{
	char *folder = must_strdup(fuzz_path("recording"));
	struct outline outline = { 0 };
	struct bytes seed = { 0 };
	size_t sz;

	report_free(synthetic_run(&(struct record_options){ .path = folder }, SEED_SECONDS));

	char *shard = file_read_at(AT_FDCWD, fuzz_path(SHARD), MIB, &sz);

	fuzz_require(shard);
	sz -= sizeof(outline.trailer);
	memcpy(&outline.header, shard, sizeof(outline.header));
	memcpy(&outline.trailer, shard + sz, sizeof(outline.trailer));
	bytes_put(&seed, &outline, sizeof(outline));
	unpack(shard + sizeof(outline.header), shard + outline.trailer.summary_offset, &seed);
	outline.events_sz = (uint32_t)(seed.cnt - sizeof(outline));
	unpack(shard + outline.trailer.summary_offset, shard + sz - sizeof(struct trace_index_end),
	       &seed);
	for (; outline.way < 2; outline.way++) {
		memcpy(seed.items, &outline, sizeof(outline));
		fuzz_seed(seed.items, seed.cnt);
	}
	array_free(&seed);
	free(shard);
	free(folder);
}

static void put_block(struct bytes *shard, enum shard_section section, const char *records,
		      size_t sz, bool is_packed)
{
	struct block_header header = { .section = section, .sz = (uint32_t)sz };
	size_t room_sz = ZSTD_compressBound(sz);
	uint8_t *block = bytes_reserve(shard, sizeof(header) + room_sz);

	if (is_packed)
		memcpy(block + sizeof(header), records, sz);
	else
		header.sz =
			(uint32_t)ZSTD_compress(block + sizeof(header), room_sz, records, sz, -1);
	memcpy(block, &header, sizeof(header));
	header.checksum = block_checksum(block, header.sz);
	memcpy(block, &header, sizeof(header));
	shard->cnt += sizeof(header) + header.sz;
}

static void write_shard(struct outline outline, const char *records, size_t sz)
{
	size_t events_sz = MIN(outline.events_sz, sz);
	struct bytes shard = { 0 };

	outline.header.checksum = shard_header_checksum(outline.header);
	bytes_put(&shard, &outline.header, sizeof(outline.header));
	put_block(&shard, SECTION_EVENTS, records, events_sz, outline.is_packed);
	if (!outline.keeps_offset)
		outline.trailer.summary_offset = shard.cnt;
	put_block(&shard, SECTION_SUMMARY, records + events_sz, sz - events_sz, outline.is_packed);
	outline.trailer.checksum = shard_trailer_checksum(outline.trailer);
	bytes_put(&shard, &outline.trailer, sizeof(outline.trailer));
	fuzz_write(fuzz_path(SHARD), shard.items, shard.cnt - MIN(outline.cut_sz, shard.cnt));
	array_free(&shard);
}

static void run(const char *data, size_t sz)
{
	static const struct replay_options ways[] = {
		{ .every_event = true }, { .long_sz = 1 },	   { .from = "1s", .to = "-1s" },
		{ .stall_id = 1 },	 { .tid = SYNTHETIC_PID }, { .trace_id = "a" },
	};
	struct replay *replay = NULL;
	struct report *report = NULL;
	struct outline outline;
	struct diag d;

	if (sz < sizeof(outline))
		return;
	memcpy(&outline, data, sizeof(outline));
	write_shard(outline, data + sizeof(outline), sz - sizeof(outline));

	struct replay_options options = ways[outline.way % ARRAY_SIZE(ways)];
	struct timeline *timeline = options.every_event ? timeline_new() : NULL;

	options.warner = fuzz_warner;
	if (timeline)
		options.tap = timeline_sink(timeline);
	if (!replay_open(fuzz_path("recording"), &replay, &d) &&
	    !replay_run(replay, &options, &report, &d))
		fuzz_render(report, timeline);
	report_free(report);
	timeline_free(timeline);
	replay_free(replay);
}

static void exaggerate_record(struct seeded *random, struct cursor body, struct bytes *out)
{
	size_t chosen = seeded_below(random, (size_t)(body.end - body.at) + 1);
	uint64_t extreme = (UINT64_MAX >> seeded_below(random, 64)) + seeded_below(random, 2);

	while (chosen && body.at[chosen - 1] >= 0x80)
		chosen--;
	bytes_put(out, cursor_take(&body, chosen).at, chosen);
	if (body.at == body.end)
		return;
	cursor_number(&body);
	bytes_put_number(out, extreme);
	bytes_put(out, body.at, (size_t)(body.end - body.at));
}

/* A record is its tag, its size, and mostly numbers. */
static void exaggerate(struct seeded *random, const uint8_t *data, size_t sz, struct bytes *out)
{
	struct cursor rest = { data, data + sz, false };
	/* Of one tag, so that the rare kinds of event get their turn. */
	uint64_t wanted_tag = seeded_below(random, TAG_CNT), rarity = 1 + seeded_below(random, 8);
	struct bytes body = { 0 };
	struct outline outline;

	if (cursor_take(&rest, sizeof(outline)).failed)
		return;
	memcpy(&outline, data, sizeof(outline));
	bytes_put(out, &outline, sizeof(outline));
	for (size_t events_end = sizeof(outline) + outline.events_sz; rest.at < rest.end;) {
		uint64_t tag = cursor_number(&rest);
		struct cursor old = cursor_take(&rest, cursor_number(&rest));

		if (rest.failed)
			break;
		body.cnt = 0;
		if (tag == wanted_tag && !seeded_below(random, rarity))
			exaggerate_record(random, old, &body);
		else
			bytes_put(&body, old.at, (size_t)(old.end - old.at));
		bytes_put_number(out, tag);
		bytes_put_number(out, body.cnt);
		bytes_put(out, body.items, body.cnt);
		if ((size_t)(rest.at - data) <= events_end)
			outline.events_sz = (uint32_t)(out->cnt - sizeof(outline));
	}
	memcpy(out->items, &outline, sizeof(outline));
	array_free(&body);
}

const struct harness recording_harness = { "recording", prepare, run, exaggerate };
