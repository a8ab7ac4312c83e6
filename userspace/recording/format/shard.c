#include "userspace/recording/format/shard.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

#include "core/text.h"

uint32_t shard_checksum(const void *bytes, size_t sz)
{
	return (uint32_t)crc32_z(0, bytes, sz);
}

uint32_t shard_header_checksum(struct shard_header header)
{
	header.checksum = 0;
	return shard_checksum(&header, sizeof(header));
}

uint32_t shard_trailer_checksum(struct shard_trailer trailer)
{
	trailer.checksum = 0;
	return shard_checksum(&trailer, sizeof(trailer));
}

uint32_t block_checksum(const uint8_t *block, size_t piece_sz)
{
	size_t skipped_sz = offsetof(struct block_header, section);

	return shard_checksum(block + skipped_sz,
			      sizeof(struct block_header) - skipped_sz + piece_sz);
}

uint32_t folder_name_checksum(const char *name)
{
	return shard_checksum(name, strlen(name));
}

struct shard_name shard_name(uint64_t sequence)
{
	struct shard_name name;

	snprintf(name.text, sizeof(name.text), "%08" PRIu64 ".shard", sequence);
	return name;
}

uint64_t shard_sequence_of(const char *name)
{
	uint64_t sequence = strtoull(name, NULL, 10);

	return text_equals(name, shard_name(sequence).text) ? sequence : 0;
}
