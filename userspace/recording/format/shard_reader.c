#include "userspace/recording/format/shard_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "core/file.h"
#include "core/mask/mask.h"
#include "core/text.h"
#include "userspace/recording/format/codec.h"
#include "userspace/recording/format/trace_index.h"

static bool can_be_shard(const struct stat *status)
{
	return S_ISREG(status->st_mode) && (uint64_t)status->st_size <= SHARD_FILE_MAX_SZ;
}

/* Opening a device has effects, and a FIFO would never answer, so the type comes first. */
static int open_shard(int dir_fd, uint64_t sequence, uint64_t *sz)
{
	struct shard_name name = shard_name(sequence);
	struct stat status;

	if (fstatat(dir_fd, name.text, &status, AT_SYMLINK_NOFOLLOW))
		return -errno;
	if (!can_be_shard(&status))
		return -EBADMSG;

	int fd = openat(dir_fd, name.text,
			O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	*sz = (uint64_t)status.st_size;
	return fd < 0 ? -errno : fd;
}

static bool read_at(int fd, uint64_t offset, void *out, size_t sz)
{
	return TEMP_FAILURE_RETRY(pread(fd, out, sz, (off_t)offset)) == (ssize_t)sz;
}

static int read_header(int fd, struct shard *shard)
{
	struct shard_header *header = &shard->header;
	char host[sizeof(header->host) + 1] = "";

	if (!read_at(fd, 0, header, sizeof(*header)) ||
	    memcmp(header->magic, SHARD_MAGIC, sizeof(header->magic)) != 0 ||
	    header->checksum != shard_header_checksum(*header))
		return -EBADMSG;
	if (header->version > SHARD_VERSION)
		return -EPROTONOSUPPORT;
	if (header->sequence != shard->sequence || header->origin_ns > header->start_ns ||
	    header->start_ns > STORED_TIME_MAX_NS || header->wall_ns > STORED_TIME_MAX_NS)
		return -EBADMSG;
	memcpy(host, header->host, sizeof(header->host));
	text_copy_valid(header->host, sizeof(header->host), host);
	return 0;
}

static bool read_trailer(int fd, struct shard *shard)
{
	struct shard_trailer trailer;
	uint64_t offset = shard->file_sz - sizeof(trailer);

	if (!read_at(fd, offset, &trailer, sizeof(trailer)) ||
	    memcmp(trailer.magic, SHARD_TRAILER_MAGIC, sizeof(trailer.magic)) != 0 ||
	    trailer.checksum != shard_trailer_checksum(trailer) ||
	    trailer.summary_offset < sizeof(shard->header) || trailer.summary_offset > offset ||
	    trailer.span_ns > STORED_TIME_MAX_NS - shard->header.start_ns)
		return false;
	shard->trailer = trailer;
	return true;
}

static void read_index_end(int fd, struct shard *shard)
{
	uint64_t trailer_offset = shard->file_sz - sizeof(shard->trailer);
	uint64_t room_sz = trailer_offset - shard->trailer.summary_offset;
	struct trace_index_end end;

	shard->summary_end = trailer_offset;
	if (room_sz < sizeof(end) ||
	    !read_at(fd, trailer_offset - sizeof(end), &end, sizeof(end)) ||
	    !trace_index_end_is_sound(&end) ||
	    end.page_cnt > (room_sz - sizeof(end)) / TRACE_PAGE_SZ)
		return;
	shard->has_index = true;
	shard->index_page_cnt = end.page_cnt;
	shard->summary_end -= sizeof(end) + (uint64_t)end.page_cnt * TRACE_PAGE_SZ;
}

int shard_describe(int dir_fd, uint64_t sequence, struct shard *out)
{
	*out = (struct shard){ .sequence = sequence };

	int fd = open_shard(dir_fd, sequence, &out->file_sz);

	if (fd < 0)
		return fd;

	int err = out->file_sz ? read_header(fd, out) : -ENODATA;

	out->finished = !err && read_trailer(fd, out);
	if (out->finished)
		read_index_end(fd, out);
	file_close(fd);
	return err;
}

static bool shard_has_summary(const struct shard *shard)
{
	return shard->finished && shard->trailer.summary_offset < shard->summary_end;
}

bool shard_may_hold_trace(int dir_fd, const struct shard *shard, uint64_t hash)
{
	if (!shard->index_page_cnt)
		return !shard->has_index;

	uint64_t file_sz, page_number = trace_page_of(hash, shard->index_page_cnt);
	int fd = open_shard(dir_fd, shard->sequence, &file_sz);
	uint8_t page[TRACE_PAGE_SZ];
	bool was_read = fd >= 0 && read_at(fd, shard->summary_end + page_number * TRACE_PAGE_SZ,
					   page, sizeof(page));

	file_close(MAX(fd, -1));
	return !was_read || trace_page_may_hold(page, hash);
}

/* Only as far as the file went when it was described, though it may have grown since. */
static int load_section(int dir_fd, const struct shard *shard, enum shard_section section,
			struct bytes *out)
{
	uint64_t start = sizeof(shard->header), end = shard->file_sz, file_sz;
	int fd = open_shard(dir_fd, shard->sequence, &file_sz);

	if (fd < 0)
		return fd;
	if (section == SECTION_SUMMARY) {
		start = shard->trailer.summary_offset;
		end = shard->summary_end;
	} else if (shard->finished) {
		end = shard->trailer.summary_offset;
	}
	if (read_at(fd, start, bytes_reserve(out, end - start), end - start))
		out->cnt = end - start;
	file_close(fd);
	return out->cnt == end - start ? 0 : -EBADMSG;
}

/* Returns 0, -ENODATA where the section's whole blocks end, or -EBADMSG. */
static int next_block(struct cursor *blocks, enum shard_section section, ZSTD_inBuffer *piece)
{
	struct cursor rest = *blocks;
	struct block_header header;

	if (cursor_take(&rest, sizeof(header)).failed)
		return -ENODATA;
	memcpy(&header, blocks->at, sizeof(header));
	*piece = (ZSTD_inBuffer){ cursor_take(&rest, header.sz).at, header.sz, 0 };
	if (rest.failed)
		return -ENODATA;
	if (header.checksum != block_checksum(blocks->at, header.sz))
		return -EBADMSG;
	if (header.section != section)
		return -ENODATA;
	*blocks = rest;
	return 0;
}

static bool is_sound(struct cursor blocks, enum shard_section section)
{
	ZSTD_inBuffer piece;

	while (!next_block(&blocks, section, &piece))
		;
	return blocks.at == blocks.end;
}

bool shard_events_are_sound(int dir_fd, const struct shard *shard)
{
	struct bytes bytes = { 0 };
	bool sound = !load_section(dir_fd, shard, SECTION_EVENTS, &bytes) &&
		     is_sound((struct cursor){ bytes.items, bytes.items + bytes.cnt, false },
			      SECTION_EVENTS);

	array_free(&bytes);
	return sound;
}

static bool decompress(ZSTD_DCtx *decompressor, ZSTD_inBuffer *piece, struct bytes *records)
{
	size_t room_sz = ZSTD_DStreamOutSize();
	ZSTD_outBuffer out;

	records->cnt = 0;
	do {
		out = (ZSTD_outBuffer){ bytes_reserve(records, room_sz), room_sz, 0 };
		if (ZSTD_isError(ZSTD_decompressStream(decompressor, &out, piece)))
			return false;
		records->cnt += out.pos;
		if (records->cnt > BLOCK_RECORDS_MAX_SZ)
			return false;
	} while (piece->pos < piece->size || out.pos == out.size);
	return true;
}

/* Version 0.1.0 stored no codes. Only this one changes what a report says. */
static void upgrade_warning(struct event *event)
{
	if (event->kind == EVENT_WARNING && event->warning.code == WARNING_OTHER &&
	    strstr(event->warning.text, "has Node.js children that are not watched"))
		event->warning.code = WARNING_CHILDREN;
}

/* Returns 0, -ECANCELED if the visitor has had enough, or -EBADMSG. */
static int visit_records(struct decoder *decoder, const struct bytes *records,
			 const struct shard_visit *visit)
{
	struct cursor cursor = { records->items, records->items + records->cnt, false };
	const struct stored_event *stored;

	/* An older loopscope stored secrets. */
	while ((stored = decoder_next(decoder, &cursor))) {
		struct stored_event masked = *stored;
		struct mask_room room;

		upgrade_warning(&masked.event);
		mask_event(&masked.event, &room);
		if (!visit->accept(visit->context, &masked))
			return -ECANCELED;
	}
	return cursor.failed ? -EBADMSG : 0;
}

static int visit_blocks(const struct shard *shard, enum shard_section section, struct cursor blocks,
			struct shard_visit *visit)
{
	struct decoder *decoder = decoder_new(shard->header.start_ns, visit->catalog);
	ZSTD_DCtx *decompressor = ZSTD_createDCtx();
	struct bytes records = { 0 };
	size_t records_sz = 0;
	ZSTD_inBuffer piece;
	int err = 0;

	if (!decompressor)
		out_of_memory();
	decoder_skim(decoder, visit->skim_until_ns);
	decoder_keep_only(decoder, visit->only_kind);
	ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, SHARD_WINDOW_LOG);
	while (!err && !(err = next_block(&blocks, section, &piece))) {
		bool sound = records_sz < SHARD_RECORDS_MAX_SZ &&
			     decompress(decompressor, &piece, &records);

		records_sz += records.cnt;
		err = sound ? visit_records(decoder, &records, visit) : -EBADMSG;
	}
	visit->unknown_cnt += decoder_unknown_cnt(decoder);
	array_free(&records);
	ZSTD_freeDCtx(decompressor);
	decoder_free(decoder);
	if (err == -ENODATA)
		return shard->finished && blocks.at < blocks.end ? -EBADMSG : 0;
	return err == -ECANCELED ? 0 : err;
}

int shard_read(int dir_fd, const struct shard *shard, enum shard_section section,
	       struct shard_visit *visit)
{
	struct bytes bytes = { 0 };

	if (section == SECTION_SUMMARY && !shard_has_summary(shard))
		return -EAGAIN;

	int err = load_section(dir_fd, shard, section, &bytes);

	if (!err) {
		struct cursor blocks = { bytes.items, bytes.items + bytes.cnt, false };

		err = section == SECTION_SUMMARY && !is_sound(blocks, section)
			      ? -EAGAIN
			      : visit_blocks(shard, section, blocks, visit);
	}
	array_free(&bytes);
	return err;
}

int shard_read_summary(int dir_fd, const struct shard *shard, struct shard_visit *visit)
{
	int err = shard_read(dir_fd, shard, SECTION_SUMMARY, visit);

	return err == -EAGAIN ? shard_read(dir_fd, shard, SECTION_EVENTS, visit) : err;
}
