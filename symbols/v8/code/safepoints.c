/* The table behind Maglev's instructions that lists their calls. */
#include "symbols/v8/code/call_sites.h"

#define ENTRIES_MAX (32 * KIB)
#define FIELD_WIDTH_BITS 3
#define FIELD_MAX_SZ 4
#define SPILL_COUNT_SZ 1

/* The bytes of each field of an entry; 0 for one that is left out. */
struct widths {
	size_t registers, pc, deopt_point, trampoline;
};

static bool widths_of(uint32_t configuration, struct widths *out)
{
	const uint32_t mask = (1U << FIELD_WIDTH_BITS) - 1;
	bool has_deopt_points = configuration & 1;
	uint32_t packed = configuration >> 1;

	out->registers = packed & mask;
	out->pc = packed >> FIELD_WIDTH_BITS & mask;
	out->deopt_point = has_deopt_points ? packed >> 2 * FIELD_WIDTH_BITS : 0;
	out->trampoline = has_deopt_points ? out->pc : 0;
	return out->pc && MAX(MAX(out->registers, out->pc), out->deopt_point) <= FIELD_MAX_SZ;
}

static bool take_entries(const uint8_t *bytes, size_t entry_sz, size_t cnt,
			 const struct widths *widths, size_t code_sz, v8_safepoints *out)
{
	uint32_t previous = 0;

	for (const uint8_t *entry = bytes; entry < bytes + cnt * entry_sz; entry += entry_sz) {
		uint32_t offset = 0, point_plus_one = 0;

		memcpy(&offset, entry, widths->pc);
		memcpy(&point_plus_one, entry + widths->pc, widths->deopt_point);
		if (offset <= previous || offset > code_sz || point_plus_one > INT32_MAX)
			return false;
		previous = offset;
		*array_push(out) =
			(struct v8_safepoint){ (int32_t)offset, (int32_t)point_plus_one - 1 };
	}
	return true;
}

bool v8_safepoints_read(const struct v8_memory *memory, uint64_t start, size_t code_sz,
			v8_safepoints *out)
{
	size_t count_index = memory->layout->code.safepoint_count_index;
	uint32_t header[4];
	struct widths widths;

	*out = (v8_safepoints){ 0 };
	if (!process_read(memory->process, start + code_sz, header, sizeof(header)))
		return false;

	size_t cnt = header[count_index];

	if (!cnt)
		return true;
	if (cnt > ENTRIES_MAX || !widths_of(header[count_index + 1], &widths))
		return false;

	size_t entry_sz = widths.pc + widths.deopt_point + widths.trampoline + SPILL_COUNT_SZ +
			  widths.registers;
	uint8_t *bytes = must_calloc(cnt, entry_sz);
	bool is_valid = process_read(memory->process, start + code_sz + sizeof(header), bytes,
				     cnt * entry_sz) &&
			take_entries(bytes, entry_sz, cnt, &widths, code_sz, out);

	free(bytes);
	if (!is_valid)
		array_free(out);
	return is_valid;
}
