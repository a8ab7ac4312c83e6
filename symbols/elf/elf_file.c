#include "symbols/elf/elf_file.h"

#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "symbols/arch/abi.h"
#include "symbols/elf/elf_table.h"

#define PROGRAM_HEADERS_MAX 256
#define DYNAMIC_ENTRIES_MAX 1024
#define ALIASES_MAX 16
/* Assembly that states no size reaches to the next function, but no further than this. */
#define UNSIZED_MAX_SZ (64 * KIB)

/* Kept small: Node has more than 100,000. */
struct elf_function {
	uint32_t start; /* from the first segment's address */
	uint32_t sz;
	uint32_t name_offset;
};

struct elf_file {
	int fd;
	ARRAY_OF(struct elf_segment) segments;
	uint64_t eh_frame_hdr;
	struct elf_table dynsym, symtab;
	bool indexed;
	ARRAY_OF(struct elf_function) functions; /* by start; aliases are neighbours */
	char name[ELF_NAME_SZ];
};

static uint64_t offset_or_zero(const struct elf_file *file, uint64_t address)
{
	uint64_t offset;

	return elf_file_offset_of(file, address, &offset) ? offset : 0;
}

/* Goes by what the loader reads, so a file without section headers keeps its exported names. */
static void locate_dynsym(struct elf_file *file, const GElf_Phdr *dynamic)
{
	Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];
	struct elf_table *table = &file->dynsym;
	uint32_t sysv_hash[2] = { 0 }; /* the counts of buckets and of symbols */
	ssize_t got = pread(file->fd, entries, MIN(dynamic->p_filesz, sizeof(entries)),
			    (off_t)dynamic->p_offset);

	for (ssize_t i = 0; i < got / (ssize_t)sizeof(*entries) && entries[i].d_tag; i++) {
		uint64_t value = entries[i].d_un.d_val;

		if (entries[i].d_tag == DT_SYMTAB)
			table->symbols_offset = offset_or_zero(file, value);
		else if (entries[i].d_tag == DT_STRTAB)
			table->names_offset = offset_or_zero(file, value);
		else if (entries[i].d_tag == DT_STRSZ)
			table->names_sz = value;
		else if (entries[i].d_tag == DT_GNU_HASH)
			table->gnu_hash_offset = offset_or_zero(file, value);
		else if (entries[i].d_tag == DT_HASH)
			elf_file_read(file, value, sysv_hash, sizeof(sysv_hash));
	}
	table->fd = file->fd;
	table->symbol_cnt = sysv_hash[1] ? sysv_hash[1] : elf_table_count_hashed(table);
	elf_table_limit(table);
}

static void read_program_headers(struct elf_file *file, Elf *elf)
{
	GElf_Phdr header, dynamic = { 0 };

	for (int i = 0; i < PROGRAM_HEADERS_MAX && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_DYNAMIC)
			dynamic = header;
		else if (header.p_type == PT_GNU_EH_FRAME)
			file->eh_frame_hdr = header.p_vaddr;
		else if (header.p_type == PT_LOAD)
			*array_push(&file->segments) = (struct elf_segment){
				.address = header.p_vaddr,
				.file_offset = header.p_offset,
				.file_sz = header.p_filesz,
				.memory_sz = header.p_memsz,
				.writable = header.p_flags & PF_W,
				.executable = header.p_flags & PF_X,
			};
	}
	locate_dynsym(file, &dynamic);
}

static void locate_symtab(struct elf_file *file, Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr symbols, names;

		if (!gelf_getshdr(section, &symbols) || symbols.sh_type != SHT_SYMTAB ||
		    !gelf_getshdr(elf_getscn(elf, symbols.sh_link), &names))
			continue;
		file->symtab = (struct elf_table){
			.fd = file->fd,
			.symbols_offset = symbols.sh_offset,
			.symbol_cnt = symbols.sh_size / sizeof(Elf64_Sym),
			.names_offset = names.sh_offset,
			.names_sz = names.sh_size,
		};
		elf_table_limit(&file->symtab);
	}
}

/* Counts beyond 16 bits are refused here, since libelf allocates for whatever a file claims. */
static bool has_usable_header(int fd)
{
	Elf64_Ehdr header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	       header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
	       header.e_machine == ELF_MACHINE && header.e_phnum <= PROGRAM_HEADERS_MAX &&
	       (header.e_shnum || !header.e_shoff);
}

struct elf_file *elf_file_open(int fd)
{
	struct elf_file *file = must_calloc(1, sizeof(*file));

	file->fd = fd;
	elf_version(EV_CURRENT);

	Elf *elf = has_usable_header(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;

	if (elf_kind(elf) == ELF_K_ELF) {
		read_program_headers(file, elf);
		locate_symtab(file, elf);
	}
	elf_end(elf);
	if (file->segments.cnt)
		return file;
	elf_file_free(file);
	return NULL;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	array_free(&file->functions);
	array_free(&file->segments);
	file_close(file->fd);
	free(file);
}

int elf_file_fd(const struct elf_file *file)
{
	return file->fd;
}

bool elf_file_has_symtab(const struct elf_file *file)
{
	return file->symtab.symbol_cnt != 0;
}

static bool find_in(struct elf_file *file, const struct elf_table *table, const char *name,
		    struct elf_symbol *out)
{
	Elf64_Sym symbol;

	if (!elf_table_find(table, name, &symbol) ||
	    !elf_table_name(table, symbol.st_name, file->name))
		return false;
	*out = (struct elf_symbol){ file->name, symbol.st_value, symbol.st_size };
	return true;
}

bool elf_file_find_exported(struct elf_file *file, const char *name, struct elf_symbol *out)
{
	return find_in(file, &file->dynsym, name, out);
}

bool elf_file_find(struct elf_file *file, const char *name, struct elf_symbol *out)
{
	return find_in(file, &file->dynsym, name, out) || find_in(file, &file->symtab, name, out);
}

struct named_visit {
	const struct elf_table *table;
	void (*visit)(void *context, const struct elf_symbol *symbol);
	void *context;
};

static void visit_with_name(void *context, const Elf64_Sym *symbol)
{
	const struct named_visit *named = context;
	char name[ELF_NAME_SZ];

	if (elf_table_name(named->table, symbol->st_name, name))
		named->visit(named->context,
			     &(struct elf_symbol){ name, symbol->st_value, symbol->st_size });
}

void elf_file_each(struct elf_file *file, enum elf_tables tables, const char *prefix,
		   void (*visit)(void *context, const struct elf_symbol *symbol), void *context)
{
	struct named_visit named = { &file->dynsym, visit, context };

	elf_table_each(named.table, prefix, strlen(prefix), visit_with_name, &named);
	if (tables == ELF_DYNSYM_ONLY)
		return;
	named.table = &file->symtab;
	elf_table_each(named.table, prefix, strlen(prefix), visit_with_name, &named);
}

static const struct elf_table *function_table(const struct elf_file *file)
{
	return elf_file_has_symtab(file) ? &file->symtab : &file->dynsym;
}

static void add_function(void *context, const Elf64_Sym *symbol)
{
	struct elf_file *file = context;
	uint64_t start = symbol->st_value - file->segments.items[0].address;

	if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && start <= INT32_MAX &&
	    symbol->st_size <= INT32_MAX)
		*array_push(&file->functions) =
			(struct elf_function){ (uint32_t)start, (uint32_t)symbol->st_size,
					       symbol->st_name };
}

static uint64_t sort_key(const struct elf_function *function)
{
	return (uint64_t)function->start << 32 | (uint32_t)~function->sz;
}

/* By start, and then the longest first. A radix sort: qsort() takes five times as long on Node. */
static void sort_functions(struct elf_file *file)
{
	size_t cnt = file->functions.cnt;
	struct elf_function *from = file->functions.items, *to = must_calloc(cnt + 1, sizeof(*to));

	for (unsigned int shift = 0; shift < 64; shift += 8) {
		size_t places[UINT8_MAX + 2] = { 0 };
		struct elf_function *sorted = to;

		for (size_t i = 0; i < cnt; i++)
			places[(uint8_t)(sort_key(&from[i]) >> shift) + 1]++;
		for (size_t digit = 1; digit <= UINT8_MAX; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < cnt; i++)
			sorted[places[(uint8_t)(sort_key(&from[i]) >> shift)]++] = from[i];
		to = from;
		from = sorted;
	}
	free(to);
}

/* A symbol without a size inside a function is a label, which would hide the rest of it. */
static void drop_labels(struct elf_file *file)
{
	uint32_t covered_end = 0;
	size_t kept = 0;

	array_for_each(function, &file->functions) {
		if (!function->sz && function->start < covered_end)
			continue;
		covered_end = MAX(covered_end, function->start + function->sz);
		file->functions.items[kept++] = *function;
	}
	file->functions.cnt = kept;
}

/* In a stripped file, what follows a function of unknown size may be any number of others. */
static uint64_t extent_of(const struct elf_file *file, const struct elf_function *function,
			  size_t next)
{
	if (function->sz)
		return function->sz;
	if (!elf_file_has_symtab(file) || next == file->functions.cnt)
		return 1;
	return MIN(file->functions.items[next].start - function->start, UNSIZED_MAX_SZ);
}

/* Prefers the familiar alias: "read" to "__read" and "__libc_read", "open" to "open64". */
static bool is_plainer(const char *name, const char *other)
{
	size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");

	return underscores != other_underscores ? underscores < other_underscores
						: strlen(name) < strlen(other);
}

/* How many functions start at or before `address`. */
static size_t count_functions_until(struct elf_file *file, uint64_t address)
{
	uint64_t wanted = address - file->segments.items[0].address;

	if (!file->indexed) {
		elf_table_each(function_table(file), "", 0, add_function, file);
		sort_functions(file);
		drop_labels(file);
		file->indexed = true;
	}
	return count_leading(i, file->functions.cnt, file->functions.items[i].start <= wanted);
}

uint64_t elf_file_function_start(struct elf_file *file, uint64_t address)
{
	size_t next = count_functions_until(file, address);

	if (!next)
		return 0;

	/* The last alias is the shortest. */
	const struct elf_function *function = &file->functions.items[next - 1];
	uint64_t start = file->segments.items[0].address + function->start;

	return address - start < extent_of(file, function, next) ? start : 0;
}

bool elf_file_function_at(struct elf_file *file, uint64_t address, struct elf_symbol *out)
{
	size_t next = count_functions_until(file, address);
	uint64_t base = file->segments.items[0].address, wanted = address - base;
	const struct elf_function *functions = file->functions.items;
	char name[ELF_NAME_SZ];
	bool found = false;

	for (size_t back = 1; back <= MIN(next, ALIASES_MAX); back++) {
		const struct elf_function *alias = &functions[next - back];
		uint64_t sz = extent_of(file, alias, next);

		if (alias->start != functions[next - 1].start)
			break;
		if (wanted - alias->start >= sz ||
		    !elf_table_name(function_table(file), alias->name_offset, name) ||
		    (found && !is_plainer(name, file->name)))
			continue;
		memcpy(file->name, name, strlen(name) + 1);
		*out = (struct elf_symbol){ file->name, base + alias->start, sz };
		found = true;
	}
	return found;
}

static const struct elf_segment *segment_holding(const struct elf_file *file, uint64_t address,
						 size_t sz)
{
	array_for_each(segment, &file->segments) {
		uint64_t skipped = address - segment->address;

		if (skipped < segment->file_sz && sz <= segment->file_sz - skipped)
			return segment;
	}
	return NULL;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *out, size_t sz)
{
	const struct elf_segment *segment = segment_holding(file, address, sz);

	return segment &&
	       pread(file->fd, out, sz,
		     (off_t)(address - segment->address + segment->file_offset)) == (ssize_t)sz;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *file_offset)
{
	const struct elf_segment *segment = segment_holding(file, address, 1);

	if (segment)
		*file_offset = address - segment->address + segment->file_offset;
	return segment != NULL;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t file_offset, uint64_t *address)
{
	array_for_each(segment, &file->segments) {
		if (file_offset - segment->file_offset < segment->file_sz) {
			*address = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

const struct elf_segment *elf_file_segments(const struct elf_file *file, size_t *cnt)
{
	*cnt = file->segments.cnt;
	return file->segments.items;
}

uint64_t elf_file_eh_frame_hdr(const struct elf_file *file)
{
	return file->eh_frame_hdr;
}
