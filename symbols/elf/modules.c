#include "symbols/elf/modules.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"

/* Each holds a descriptor. */
#define MODULES_MAX 512
#define VDSO_MAX_SZ (64 * KIB)

/*
 * Reading the mappings holds a lock that the target needs, so it is rate-limited: each read is
 * followed by a pause many times as long. A small burst is allowed after a quiet time.
 */
#define READ_PAUSE_MIN_NS (100 * NS_PER_MS)
#define READ_PAUSE_FACTOR 500
#define READ_SAVINGS_NS NS_PER_S
#define READ_PAUSE_MAX_NS (5 * NS_PER_S)
/* Catches a library that was loaded where other code used to be; see also modules_doubt(). */
#define MAPPINGS_MAX_AGE_NS (60 * NS_PER_S)
#define LOOKUPS_PER_AGE_CHECK 64

struct cached_elf {
	struct stat status;
	struct elf_file *elf;
	size_t user_cnt;
};

struct elf_cache {
	ARRAY_OF(struct cached_elf) files;
};

struct loaded_module {
	struct module module;
	uint64_t device, inode; /* as the mappings show them; 0 for the vDSO */
};

struct code_range {
	uint64_t start, end, file_offset;
	const struct module *module; /* NULL for generated code */
};

struct modules {
	const struct process *process;
	struct elf_cache *cache;
	ARRAY_OF(struct loaded_module *) loaded;
	ARRAY_OF(struct code_range) ranges; /* sorted */
	uint64_t stack_low;
	uint64_t stale_ns, next_read_ns;
	unsigned int lookup_cnt;
};

struct elf_cache *elf_cache_new(void)
{
	return must_calloc(1, sizeof(struct elf_cache));
}

void elf_cache_free(struct elf_cache *cache)
{
	if (cache)
		array_free(&cache->files);
	free(cache);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Takes `fd`, which may be an error. */
static struct elf_file *cache_acquire(struct elf_cache *cache, int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		file_close(fd);
		return NULL;
	}
	array_for_each(cached, &cache->files) {
		if (is_same_file(&cached->status, &status)) {
			close(fd);
			cached->user_cnt++;
			return cached->elf;
		}
	}

	struct elf_file *elf = elf_file_open(fd);

	if (elf)
		*array_push(&cache->files) = (struct cached_elf){ status, elf, 1 };
	return elf;
}

/* An open descriptor would keep the binaries of every past deploy on the disk. */
static void cache_release(struct elf_cache *cache, struct elf_file *elf)
{
	array_for_each(cached, &cache->files) {
		if (cached->elf == elf && --cached->user_cnt == 0) {
			elf_file_free(elf);
			*cached = cache->files.items[--cache->files.cnt];
			return;
		}
	}
}

/* The kernel gives every 64-bit process the same image, so ours will do. */
static int copy_vdso(const struct mapping *mapping)
{
	size_t sz = MIN(mapping->end - mapping->start, VDSO_MAX_SZ);
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (write(fd, (const void *)getauxval(AT_SYSINFO_EHDR), sz) == (ssize_t)sz)
		return fd;
	file_close(fd);
	return -1;
}

static bool has_image(const struct mapping *mapping)
{
	return mapping->inode || text_equals(mapping->path, "[vdso]");
}

static struct module *find_module(const struct modules *modules, const struct mapping *mapping)
{
	if (!has_image(mapping))
		return NULL;
	array_for_each(loaded, &modules->loaded)
		if ((*loaded)->inode == mapping->inode && (*loaded)->device == mapping->device)
			return &(*loaded)->module;
	return NULL;
}

/* The file is opened at once: after the process has gone there is no way to it. */
static void add_module(struct modules *modules, const struct mapping *mapping)
{
	struct loaded_module *loaded = must_calloc(1, sizeof(*loaded));
	int fd = mapping->inode ? process_open_mapped(modules->process, mapping)
				: copy_vdso(mapping);

	loaded->module.path = must_strdup(mapping->path);
	loaded->module.elf = cache_acquire(modules->cache, fd);
	loaded->device = mapping->device;
	loaded->inode = mapping->inode;
	*array_push(&modules->loaded) = loaded;
}

/* The first executable segment that ends after the link-time `address`. */
static const struct elf_segment *code_from(const struct module *module, uint64_t address)
{
	size_t cnt = 0;
	const struct elf_segment *segments =
		module->elf ? elf_file_segments(module->elf, &cnt) : NULL;

	for (size_t i = 0; i < cnt; i++)
		if (segments[i].executable && segments[i].address + segments[i].file_sz > address)
			return &segments[i];
	return NULL;
}

/*
 * `head` maps the start of the file. It is the loader's, and not someone's view of the file as
 * data, if code lies where it implies. V8's second mapping of its builtins has no head.
 */
static void learn_bias(struct module *module, const struct mapping *head,
		       const struct mappings *mappings)
{
	const struct elf_segment *code = code_from(module, 0);
	size_t cnt;

	if (!code)
		return;

	const struct elf_segment *first = elf_file_segments(module->elf, &cnt);
	uint64_t bias = head->start - (first->address - first->file_offset);
	const struct mapping *text = mappings_find(mappings, bias + code->address);

	if (text && text->executable && (!text->inode || text->inode == head->inode))
		module->bias = bias;
}

/* --use-largepages moves Node's code into anonymous memory at the same address. */
static void claim_moved_code(const struct modules *modules, struct code_range *range)
{
	array_for_each(loaded, &modules->loaded) {
		const struct module *module = &(*loaded)->module;
		const struct elf_segment *code = code_from(module, range->start - module->bias);
		uint64_t skipped = code ? range->start - module->bias - code->address : 0;

		if (code && skipped < code->file_sz &&
		    range->end - range->start <= code->file_sz - skipped) {
			range->module = module;
			range->file_offset = code->file_offset + skipped;
		}
	}
}

static void take_mappings(struct modules *modules, const struct mappings *mappings)
{
	array_for_each(mapping, &mappings->list)
		if (mapping->executable && has_image(mapping) && !find_module(modules, mapping) &&
		    modules->loaded.cnt < MODULES_MAX)
			add_module(modules, mapping);
	modules->ranges.cnt = 0;
	array_for_each(mapping, &mappings->list) {
		struct module *module = find_module(modules, mapping);
		struct code_range range = { mapping->start, mapping->end, mapping->file_offset,
					    module };

		if (module && !mapping->file_offset)
			learn_bias(module, mapping, mappings);
		if (!mapping->executable)
			continue;
		if (!has_image(mapping))
			claim_moved_code(modules, &range);
		*array_push(&modules->ranges) = range;
	}
}

static int read_mappings(struct modules *modules)
{
	struct mappings mappings = { 0 };
	uint64_t start_ns = clock_now_ns();
	int err = process_mappings(modules->process, &mappings);
	uint64_t pause_ns = (clock_now_ns() - start_ns) * READ_PAUSE_FACTOR;
	const struct mapping *stack = mappings_main_stack(&mappings);

	modules->stale_ns = start_ns + MAPPINGS_MAX_AGE_NS;
	modules->next_read_ns =
		MAX(modules->next_read_ns, saturating_sub(start_ns, READ_SAVINGS_NS)) +
		MIN(MAX(pause_ns, READ_PAUSE_MIN_NS), READ_PAUSE_MAX_NS);
	/* If the process exits during the read, the list ends before the stack's mapping. */
	if (!err && (!modules->ranges.cnt || stack))
		take_mappings(modules, &mappings);
	if (stack)
		modules->stack_low = stack->start;
	mappings_release(&mappings);
	return err;
}

static void put_executable_first(struct modules *modules)
{
	struct stat executable, status;

	if (fstatat(process_proc_fd(modules->process), "exe", &executable, 0))
		return;
	array_for_each(slot, &modules->loaded) {
		struct loaded_module *loaded = *slot;

		if (loaded->module.elf && !fstat(elf_file_fd(loaded->module.elf), &status) &&
		    is_same_file(&status, &executable)) {
			*slot = modules->loaded.items[0];
			modules->loaded.items[0] = loaded;
		}
	}
}

int modules_open(const struct process *process, struct elf_cache *cache, struct modules **out)
{
	struct modules *modules = must_new(struct modules, .process = process, .cache = cache);

	int err = read_mappings(modules);

	if (err) {
		modules_free(modules);
		return err;
	}
	put_executable_first(modules);
	*out = modules;
	return 0;
}

void modules_free(struct modules *modules)
{
	if (!modules)
		return;
	array_for_each(loaded, &modules->loaded) {
		cache_release(modules->cache, (*loaded)->module.elf);
		free((char *)(*loaded)->module.path);
		free(*loaded);
	}
	array_free(&modules->loaded);
	array_free(&modules->ranges);
	free(modules);
}

const struct module *modules_defining(struct modules *modules, const char *symbol)
{
	struct elf_symbol found;

	array_for_each(loaded, &modules->loaded) {
		const struct module *module = &(*loaded)->module;

		if (module->elf && elf_file_find_exported(module->elf, symbol, &found))
			return module;
	}
	return NULL;
}

bool modules_all_read(const struct modules *modules)
{
	array_for_each(loaded, &modules->loaded)
		if ((*loaded)->inode && !(*loaded)->module.elf)
			return false;
	return true;
}

static int compare_to_range(const void *key, const void *item)
{
	uint64_t pc = *(const uint64_t *)key;
	const struct code_range *range = item;

	return pc < range->start ? -1 : pc >= range->end;
}

bool modules_known_code(struct modules *modules, uint64_t pc, const struct module **module,
			uint64_t *address)
{
	const struct code_range *range = NULL;

	if (modules->ranges.cnt)
		range = bsearch(&pc, modules->ranges.items, modules->ranges.cnt, sizeof(*range),
				compare_to_range);
	*module = range ? range->module : NULL;
	if (*module) {
		/* Without the file, the offset into it is the best that can be said. */
		*address = pc - range->start + range->file_offset;
		if ((*module)->elf && !elf_file_address_of((*module)->elf, *address, address))
			*module = NULL;
	}
	return range != NULL;
}

const struct module *modules_at(struct modules *modules, uint64_t pc, uint64_t *address)
{
	const struct module *module;
	bool known = modules_known_code(modules, pc, &module, address);

	if (known && ++modules->lookup_cnt % LOOKUPS_PER_AGE_CHECK)
		return module;

	uint64_t now_ns = clock_now_ns();

	if (now_ns >= modules->next_read_ns && (!known || now_ns >= modules->stale_ns) &&
	    !read_mappings(modules))
		modules_known_code(modules, pc, &module, address);
	return module;
}

void modules_doubt(struct modules *modules)
{
	modules->stale_ns = MIN(modules->stale_ns, clock_now_ns() + READ_PAUSE_MAX_NS);
}

uint64_t modules_stack_low(const struct modules *modules)
{
	return modules->stack_low;
}

void modules_teach(struct modules *modules, uint64_t pc, uint64_t sz, const char *name)
{
	uint64_t address = 0;
	struct module *module = sz ? (struct module *)modules_at(modules, pc, &address) : NULL;

	if (module)
		module->taught = (struct elf_symbol){ name, address, sz };
}

uint64_t module_function_key(const struct module *module, uint64_t address)
{
	if (address - module->taught.address < module->taught.sz)
		return module->taught.address;
	return (module->elf ? elf_file_function_start(module->elf, address) : 0) ?: address;
}

bool module_function_name(const struct module *module, uint64_t address, char *out, size_t out_sz)
{
	struct elf_symbol symbol;

	if (address - module->taught.address < module->taught.sz)
		symbol = module->taught;
	else if (!module->elf || !elf_file_function_at(module->elf, address, &symbol))
		return false;
	demangle_function(symbol.name, out, out_sz);
	return true;
}
