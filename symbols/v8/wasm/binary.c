#include "symbols/v8/wasm/binary.h"

#include <stdio.h>

#include "core/text.h"
#include "symbols/elf/elf_file.h"
#include "symbols/v8/code/varint.h"

#define SECTIONS_MAX 256
#define SECTION_MAX_SZ (16 * MIB)
/* An id, a size, and the start of a custom section's name. */
#define SECTION_HEAD_SZ 24
#define SYMBOL_SZ 1024

#define CUSTOM_SECTION 0
#define EXPORT_SECTION 7
#define FUNCTION_NAMES 1
#define FUNCTION_EXPORT 0

static const uint8_t MAGIC[] = { 0, 'a', 's', 'm', 1, 0, 0, 0 };
static const char NAME_SECTION[] = "name";

/* Once anything is cut off or malformed, nothing is left. */
struct cursor {
	const uint8_t *bytes;
	size_t sz;
};

static uint64_t take_number(struct cursor *cursor)
{
	uint64_t number;
	size_t at = 0;

	if (!v8_varint_take(cursor->bytes, cursor->sz, &at, &number)) {
		cursor->sz = 0;
		return UINT64_MAX;
	}
	*cursor = (struct cursor){ cursor->bytes + at, cursor->sz - at };
	return number;
}

/* A size, and then that many bytes. */
static struct cursor take_sized(struct cursor *cursor)
{
	uint64_t sz = take_number(cursor);
	struct cursor taken = { cursor->bytes, sz <= cursor->sz ? sz : 0 };

	*cursor =
		(struct cursor){ cursor->bytes + taken.sz, sz <= cursor->sz ? cursor->sz - sz : 0 };
	return taken;
}

static struct cursor name_among_names(struct cursor section, uint32_t index)
{
	take_sized(&section);
	while (section.sz) {
		uint64_t kind = take_number(&section);
		struct cursor names = take_sized(&section);

		for (take_number(&names); kind == FUNCTION_NAMES && names.sz;) {
			uint64_t named = take_number(&names);
			struct cursor name = take_sized(&names);

			if (named == index)
				return name;
		}
	}
	return section;
}

static struct cursor name_among_exports(struct cursor section, uint32_t index)
{
	for (take_number(&section); section.sz;) {
		struct cursor name = take_sized(&section);
		uint64_t kind = take_number(&section), exported = take_number(&section);

		if (kind == FUNCTION_EXPORT && exported == index)
			return name;
	}
	return section;
}

static bool is_name_section(struct cursor section)
{
	struct cursor name = take_sized(&section);

	return name.sz == strlen(NAME_SECTION) && !memcmp(name.bytes, NAME_SECTION, name.sz);
}

/* Empty if there is none. The custom section that is looked for is that of names. */
static struct wasm_bytes find_section(const struct process *process, struct wasm_bytes module,
				      uint64_t wanted_id)
{
	uint64_t at = sizeof(MAGIC);

	for (int cnt = 0; cnt < SECTIONS_MAX && at < module.sz; cnt++) {
		uint8_t bytes[SECTION_HEAD_SZ];
		struct cursor head = { bytes, MIN(sizeof(bytes), module.sz - at) };

		if (!process_read(process, module.address + at, bytes, head.sz))
			break;

		uint64_t id = take_number(&head), sz = take_number(&head);

		at += (uint64_t)(head.bytes - bytes);
		if (sz > module.sz - at)
			break;
		if (id == wanted_id && (id != CUSTOM_SECTION || is_name_section(head)))
			return (struct wasm_bytes){ module.address + at, sz };
		at += sz;
	}
	return (struct wasm_bytes){ 0 };
}

static bool name_from_section(const struct process *process, struct wasm_bytes module, uint64_t id,
			      uint32_t index, char out[WASM_NAME_SZ])
{
	struct wasm_bytes place = find_section(process, module, id);
	size_t sz = MIN(place.sz, SECTION_MAX_SZ);
	uint8_t *bytes = must_realloc(NULL, sz + 1, 1);
	struct cursor section = { bytes, process_read_some(process, place.address, bytes, sz) };
	struct cursor name = id == CUSTOM_SECTION ? name_among_names(section, index)
						  : name_among_exports(section, index);
	char symbol[SYMBOL_SZ];

	snprintf(symbol, sizeof(symbol), "%.*s", (int)name.sz, (const char *)name.bytes);
	free(bytes);
	/* Rust and C++ may have left theirs mangled. In other names a dot is no linker's suffix. */
	if (text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R"))
		demangle_function(symbol, out, WASM_NAME_SZ);
	else
		text_copy_valid(out, WASM_NAME_SZ, symbol);
	return out[0];
}

bool wasm_is_module(const struct process *process, struct wasm_bytes bytes)
{
	uint8_t start[sizeof(MAGIC)];

	return bytes.sz >= sizeof(start) && bytes.sz <= UINT32_MAX &&
	       process_read(process, bytes.address, start, sizeof(start)) &&
	       !memcmp(start, MAGIC, sizeof(start));
}

void wasm_function_name(const struct process *process, struct wasm_bytes module, uint32_t index,
			char out[WASM_NAME_SZ])
{
	if (!name_from_section(process, module, CUSTOM_SECTION, index, out) &&
	    !name_from_section(process, module, EXPORT_SECTION, index, out))
		snprintf(out, WASM_NAME_SZ, "wasm-function[%u]", index);
}
