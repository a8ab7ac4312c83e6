#include "symbols/elf/elf_table.h"

#include <string.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/text.h"

/* About ten times what Node 26 has. */
#define SYMBOLS_MAX 2000000
#define NAMES_MAX_SZ (256 * MIB)
#define CHAIN_MAX 4096
#define CHUNK_SZ (96 * KIB)
#define USUAL_NAME_SZ 256

struct gnu_hash_header {
	uint32_t bucket_cnt, first_symbol, bloom_cnt, bloom_shift;
};

/* Each bucket holds a symbol's number. A chain holds hashes, and the last has its low bit set. */
struct gnu_hash {
	struct gnu_hash_header header;
	uint64_t buckets_offset, chains_offset;
};

static bool read_at(const struct elf_table *table, uint64_t offset, void *out, size_t sz)
{
	return pread(table->fd, out, sz, (off_t)offset) == (ssize_t)sz;
}

void elf_table_limit(struct elf_table *table)
{
	if (table->symbol_cnt > SYMBOLS_MAX || table->names_sz > NAMES_MAX_SZ)
		*table = (struct elf_table){ 0 };
}

static bool read_gnu_hash(const struct elf_table *table, struct gnu_hash *out)
{
	struct gnu_hash_header *header = &out->header;

	if (!table->gnu_hash_offset ||
	    !read_at(table, table->gnu_hash_offset, header, sizeof(*header)))
		return false;
	out->buckets_offset =
		table->gnu_hash_offset + sizeof(*header) + header->bloom_cnt * sizeof(uint64_t);
	out->chains_offset = out->buckets_offset + header->bucket_cnt * sizeof(uint32_t);
	return header->bucket_cnt && header->bucket_cnt <= SYMBOLS_MAX;
}

static bool read_chain(const struct elf_table *table, const struct gnu_hash *hash, uint64_t number,
		       uint32_t *out)
{
	return number && number >= hash->header.first_symbol &&
	       read_at(table,
		       hash->chains_offset + (number - hash->header.first_symbol) * sizeof(*out),
		       out, sizeof(*out));
}

uint64_t elf_table_count_hashed(const struct elf_table *table)
{
	struct gnu_hash hash;
	uint32_t link = 0;
	uint64_t last = 0;

	if (!read_gnu_hash(table, &hash))
		return 0;

	size_t bucket_cnt = hash.header.bucket_cnt;
	uint32_t *buckets = must_calloc(bucket_cnt, sizeof(*buckets));

	if (read_at(table, hash.buckets_offset, buckets, bucket_cnt * sizeof(*buckets)))
		for (size_t i = 0; i < bucket_cnt; i++)
			last = MAX(last, buckets[i]);
	free(buckets);
	for (int i = 0; i < CHAIN_MAX && !(link & 1) && read_chain(table, &hash, last, &link); i++)
		last++;
	return last;
}

bool elf_table_name(const struct elf_table *table, uint32_t name_offset, char out[ELF_NAME_SZ])
{
	if (name_offset >= table->names_sz)
		return false;

	uint64_t offset = table->names_offset + name_offset;
	size_t most_sz = MIN(table->names_sz - name_offset, ELF_NAME_SZ - 1);
	size_t usual_sz = MIN(most_sz, USUAL_NAME_SZ);

	out[most_sz] = '\0';
	return read_at(table, offset, out, usual_sz) &&
	       (memchr(out, '\0', usual_sz) || read_at(table, offset, out, most_sz));
}

static bool is_defined(const Elf64_Sym *symbol)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_name &&
	       ELF64_ST_TYPE(symbol->st_info) != STT_FILE;
}

/* One bit for each offset in the names at which `prefix` stands. Names may share their tails. */
static uint8_t *mark_prefix(const struct elf_table *table, const char *prefix, size_t prefix_sz)
{
	uint8_t *marks = must_calloc(table->names_sz / 8 + 1, 1);
	char *chunk = must_realloc(NULL, CHUNK_SZ + prefix_sz, 1);

	for (uint64_t start = 0; start < table->names_sz; start += CHUNK_SZ) {
		size_t sz = MIN(table->names_sz - start, CHUNK_SZ + prefix_sz);

		if (!read_at(table, table->names_offset + start, chunk, sz))
			break;
		for (const char *at = chunk;
		     (at = memmem(at, sz - (size_t)(at - chunk), prefix, prefix_sz)); at++) {
			uint64_t offset = start + (uint64_t)(at - chunk);

			marks[offset / 8] |= 1 << offset % 8;
		}
	}
	free(chunk);
	return marks;
}

void elf_table_each(const struct elf_table *table, const char *prefix, size_t prefix_sz,
		    void (*visit)(void *context, const Elf64_Sym *symbol), void *context)
{
	const size_t chunk_cnt = CHUNK_SZ / sizeof(Elf64_Sym);
	uint8_t *marks = prefix_sz ? mark_prefix(table, prefix, prefix_sz) : NULL;
	Elf64_Sym *symbols = must_calloc(chunk_cnt, sizeof(*symbols));

	for (uint64_t first = 0; first < table->symbol_cnt; first += chunk_cnt) {
		size_t cnt = MIN(table->symbol_cnt - first, chunk_cnt);

		if (!read_at(table, table->symbols_offset + first * sizeof(*symbols), symbols,
			     cnt * sizeof(*symbols)))
			break;
		for (size_t i = 0; i < cnt; i++) {
			uint32_t name = symbols[i].st_name;

			if (is_defined(&symbols[i]) && name < table->names_sz &&
			    (!marks || marks[name / 8] & 1 << name % 8))
				visit(context, &symbols[i]);
		}
	}
	free(symbols);
	free(marks);
}

static bool is_named(const struct elf_table *table, uint64_t number, const char *name,
		     Elf64_Sym *out)
{
	char found[ELF_NAME_SZ];

	return read_at(table, table->symbols_offset + number * sizeof(*out), out, sizeof(*out)) &&
	       is_defined(out) && elf_table_name(table, out->st_name, found) &&
	       text_equals(found, name);
}

static bool find_hashed(const struct elf_table *table, const struct gnu_hash *hash,
			const char *name, Elf64_Sym *out)
{
	uint32_t wanted = 5381, first, link = 0;

	for (const char *at = name; *at; at++)
		wanted = wanted * 33 + (uint8_t)*at;
	if (!read_at(table, hash->buckets_offset + wanted % hash->header.bucket_cnt * sizeof(first),
		     &first, sizeof(first)))
		return false;
	for (uint64_t number = first; number - first < CHAIN_MAX && !(link & 1); number++) {
		if (!read_chain(table, hash, number, &link))
			break;
		if ((link | 1) == (wanted | 1) && is_named(table, number, name, out))
			return true;
	}
	return false;
}

static void keep_first(void *context, const Elf64_Sym *symbol)
{
	Elf64_Sym *first = context;

	if (!first->st_name)
		*first = *symbol;
}

bool elf_table_find(const struct elf_table *table, const char *name, Elf64_Sym *out)
{
	struct gnu_hash hash;

	if (read_gnu_hash(table, &hash))
		return find_hashed(table, &hash, name, out);
	out->st_name = 0;
	elf_table_each(table, name, strlen(name) + 1, keep_first, out);
	return out->st_name != 0;
}
