#include "symbols/v8/wasm/native_module.h"

#include "symbols/v8/objects/objects.h"

#define MANAGED_WORD_CNT 8
#define MODULE_WORD_CNT 128
#define CODE_FIELD_CNT 20
#define TREE_DEPTH_MAX 48

/* An element of a std::map. The map's header has the root as its parent, and a count as its key. */
struct tree_node {
	uint64_t colour, parent, left, right;
	uint64_t key, value;
};

#define TREE_HEADER_SZ offsetof(struct tree_node, value)

/* A WasmCode's sizes, of its instructions first, are followed by its function's index. */
struct code_head {
	uint64_t module, start;
	int32_t fields[CODE_FIELD_CNT];
};

static bool read_at(const struct process *process, uint64_t address, void *out, size_t sz)
{
	return v8_is_pointer(address + 1) && process_read(process, address, out, sz);
}

static uint64_t word_at(const struct process *process, uint64_t address)
{
	return v8_is_pointer(address + 1) ? process_read_word(process, address) : 0;
}

static bool read_code_head(const struct process *process, const struct native_module *module,
			   uint64_t address, struct code_head *out)
{
	return read_at(process, address, out, sizeof(*out)) && out->module == module->address &&
	       out->start != module->address && v8_is_pointer(out->start + 1);
}

/* A jump table has no size but that of its instructions, and -1 for an index. */
static void learn_from_jump_table(const struct process *process, uint64_t address,
				  struct native_module *module)
{
	struct code_head head;
	size_t index = 0, sz = 0;

	if (!read_code_head(process, module, address, &head))
		return;
	/* An unused signature's hash is all ones as well, but no zero comes before it. */
	for (size_t i = 1; i < CODE_FIELD_CNT && !index; i++)
		if (head.fields[i] == -1 && !head.fields[i - 1])
			index = i;
	for (size_t i = 0; i < index; i++)
		if (head.fields[i])
			sz = i;
	if (head.fields[sz] > 0 && sz) {
		module->sz_field = (uint16_t)sz;
		module->index_field = (uint16_t)index;
	}
}

/* The vector of new code follows the map. Either may be empty, but never both. */
static bool is_code_tree(const struct process *process, const struct native_module *module,
			 uint64_t address, const uint64_t *words)
{
	struct tree_node header, root;
	struct code_head head;

	memcpy(&header, words, sizeof(header));
	if (!header.parent)
		return header.left == address && header.right == address &&
		       read_code_head(process, module, word_at(process, header.value), &head);
	return read_at(process, header.parent, &root, sizeof(root)) && root.parent == address &&
	       read_code_head(process, module, root.value, &head) && head.start == root.key;
}

static bool survey(const struct process *process, uint64_t address, struct native_module *out)
{
	uint64_t words[MODULE_WORD_CNT + sizeof(struct tree_node) / V8_WORD_SZ] = { 0 };

	*out = (struct native_module){ .address = address };
	if (!v8_is_pointer(address + 1) ||
	    !process_read_some(process, address, words, sizeof(words)))
		return false;
	for (size_t i = 0; i < MODULE_WORD_CNT && !out->code_tree; i++)
		if (is_code_tree(process, out, address + i * V8_WORD_SZ, words + i))
			out->code_tree = address + i * V8_WORD_SZ;
	/* These come before the map, so nothing is taken from a neighbour in memory. */
	for (size_t i = 0; address + i * V8_WORD_SZ < out->code_tree; i++) {
		struct wasm_bytes bytes;

		if (!out->index_field)
			learn_from_jump_table(process, words[i], out);
		if (!out->binary.sz && read_at(process, words[i], &bytes, sizeof(bytes)) &&
		    wasm_is_module(process, bytes))
			out->binary = bytes;
	}
	return out->index_field && out->binary.sz;
}

bool native_module_open(const struct process *process, uint64_t managed, struct native_module *out)
{
	uint64_t words[MANAGED_WORD_CNT];

	if (!read_at(process, managed, words, sizeof(words)))
		return false;
	/* One of them leads to a shared_ptr. */
	for (size_t i = 0; i < MANAGED_WORD_CNT; i++)
		if (survey(process, word_at(process, words[i]), out))
			return true;
	return false;
}

bool native_module_code(const struct process *process, const struct native_module *module,
			uint64_t address, struct wasm_code *out)
{
	struct code_head head;

	if (!read_code_head(process, module, address, &head))
		return false;
	*out = (struct wasm_code){ address, head.start,
				   head.start + (uint32_t)head.fields[module->sz_field],
				   head.fields[module->index_field] };
	return true;
}

uint64_t native_module_sorted_code(const struct process *process,
				   const struct native_module *module, uint64_t pc)
{
	uint64_t next = word_at(process, module->code_tree + offsetof(struct tree_node, parent));
	uint64_t found = 0;
	struct tree_node node;

	for (int depth = 0; depth < TREE_DEPTH_MAX && read_at(process, next, &node, sizeof(node));
	     depth++) {
		if (node.key <= pc)
			found = node.value;
		next = node.key <= pc ? node.right : node.left;
	}
	return found;
}

struct wasm_bytes native_module_new_codes(const struct process *process,
					  const struct native_module *module)
{
	uint64_t ends[2];

	if (!read_at(process, module->code_tree + TREE_HEADER_SZ, ends, sizeof(ends)) ||
	    ends[1] < ends[0])
		return (struct wasm_bytes){ 0 };
	return (struct wasm_bytes){ ends[0], ends[1] - ends[0] };
}
