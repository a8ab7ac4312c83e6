#include "userspace/recording/format/trace_index.h"

#include <ctype.h>
#include <string.h>

#include "userspace/recording/format/shard.h"

/* About one shard in a million is then read in vain. */
#define IDS_PER_PAGE 128
#define BITS_PER_ID 16
#define PAGE_BITS_SZ (TRACE_PAGE_SZ - sizeof(uint32_t))

/* SplitMix64's step. */
static uint64_t scramble(uint64_t word)
{
	word += 0x9e3779b97f4a7c15;
	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

/* FNV-1a. */
uint64_t trace_hash(const char *trace_id)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *trace_id; trace_id++)
		hash = (hash ^ (uint8_t)tolower((unsigned char)*trace_id)) * 0x100000001b3;
	return scramble(hash);
}

static size_t nth_bit(uint64_t hash, int n)
{
	return scramble(hash + (uint64_t)n) % (PAGE_BITS_SZ * CHAR_BIT);
}

uint32_t trace_page_of(uint64_t hash, uint32_t page_cnt)
{
	return (uint32_t)(hash % page_cnt);
}

void trace_index_write(const trace_hashes *hashes, struct bytes *out)
{
	struct trace_index_end end = { .page_cnt = (uint32_t)howmany(hashes->cnt, IDS_PER_PAGE) };
	size_t sz = (size_t)end.page_cnt * TRACE_PAGE_SZ;
	uint8_t *pages = must_calloc(1, sz + 1);

	array_for_each(hash, hashes) {
		uint8_t *page = pages + (size_t)trace_page_of(*hash, end.page_cnt) * TRACE_PAGE_SZ;

		for (int n = 0; n < BITS_PER_ID; n++)
			setbit(page, nth_bit(*hash, n));
	}
	for (uint8_t *page = pages; page < pages + sz; page += TRACE_PAGE_SZ)
		memcpy(page + PAGE_BITS_SZ, &(uint32_t){ shard_checksum(page, PAGE_BITS_SZ) },
		       sizeof(uint32_t));
	memcpy(end.magic, TRACE_INDEX_MAGIC, sizeof(end.magic));
	end.checksum = shard_checksum(&end, offsetof(struct trace_index_end, checksum));
	bytes_put(out, pages, sz);
	bytes_put(out, &end, sizeof(end));
	free(pages);
}

bool trace_index_end_is_sound(const struct trace_index_end *end)
{
	return memcmp(end->magic, TRACE_INDEX_MAGIC, sizeof(end->magic)) == 0 &&
	       end->checksum == shard_checksum(end, offsetof(struct trace_index_end, checksum));
}

bool trace_page_may_hold(const uint8_t page[TRACE_PAGE_SZ], uint64_t hash)
{
	uint32_t checksum;

	memcpy(&checksum, page + PAGE_BITS_SZ, sizeof(checksum));
	if (checksum != shard_checksum(page, PAGE_BITS_SZ))
		return true;
	for (int n = 0; n < BITS_PER_ID; n++)
		if (isclr(page, nth_bit(hash, n)))
			return false;
	return true;
}
