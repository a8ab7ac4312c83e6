/* The binaries that one process has loaded, and the names of addresses in them. */
#pragma once

#include "core/process/files.h"
#include "symbols/elf/elf_file.h"

/* Shares each opened ELF file, and its symbol index, between all processes that map it. */
struct elf_cache;

struct elf_cache *elf_cache_new(void);
void elf_cache_free(struct elf_cache *cache); /* accepts NULL; after all its modules */

struct module {
	const char *path; /* as the process sees it; "[vdso]" for the vDSO */
	struct elf_file *elf; /* NULL if the file cannot be opened */
	uint64_t bias; /* run-time address minus link-time address, of the loader's own mapping */
	struct elf_symbol taught; /* see modules_teach() */
};

struct modules;

/* `process` and `cache` must outlive the result. Returns 0 or -errno. */
int modules_open(const struct process *process, struct elf_cache *cache, struct modules **out);
void modules_free(struct modules *modules); /* accepts NULL */

/*
 * The first module, starting with the executable, whose .dynsym defines `symbol`. Modules stay
 * valid until modules_free(), also after the process has gone.
 */
const struct module *modules_defining(struct modules *modules, const char *symbol);
/* Whether each file that it runs could be opened, so that a symbol not found is not there. */
bool modules_all_read(const struct modules *modules);

/*
 * The module whose code is mapped at `pc`, and the link-time address there; NULL for generated
 * code. A library loaded since is noticed, without reading the mappings for every JIT address.
 */
const struct module *modules_at(struct modules *modules, uint64_t pc, uint64_t *address);

/* Code has been unmapped, as at a worker's end, so a library may soon take its place. */
void modules_doubt(struct modules *modules);

/*
 * Might code be mapped at `pc`, generated or not? Goes by the mappings as last read, so it suits
 * words that may be no addresses at all. For a module's code, also gives what modules_at() would.
 */
bool modules_known_code(struct modules *modules, uint64_t pc, const struct module **module,
			uint64_t *address);

/*
 * How far the main thread's stack had grown when the mappings were last read. A read just below it
 * grows the stack on older kernels, and makes newer ones log a backtrace.
 */
uint64_t modules_stack_low(const struct modules *modules);

/* Names one function, found at run time, of a module that may be stripped. `name` is borrowed. */
void modules_teach(struct modules *modules, uint64_t pc, uint64_t sz, const char *name);

/* An address that has the same name, and is the same for most of one function. Reads no name. */
uint64_t module_function_key(const struct module *module, uint64_t address);
/*
 * The demangled name of the function at a link-time address, without parameters, template
 * arguments or a compiler's suffix (".cold", ".isra.0"). False if no symbol covers it.
 */
bool module_function_name(const struct module *module, uint64_t address, char *out, size_t out_sz);
