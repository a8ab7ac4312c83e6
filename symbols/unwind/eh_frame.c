/*
 * libunwind 1.6 indexes arrays by the return address column and by DW_CFA_register's source without
 * a check, aborts if no rule defines the CFA, divides the lowest integer by -1, follows loops and
 * remembers states without end. So only what compilers and hand-written assembly use is let
 * through.
 */
#include "symbols/unwind/eh_frame.h"

#include <string.h>

#include "symbols/arch/abi.h"

/* An operation of an expression can name only so many. */
#define OPERATION_REGISTER_CNT (DWARF_REGISTER_CNT < 32 ? DWARF_REGISTER_CNT : 32)
#define REMEMBERED_MAX 32
#define COMMON_MAX_SZ 128
#define SEARCH_CHUNK_CNT 1024
/* The table's offsets have 32 bits. */
#define FUNCTION_MAX_SZ (1024 * MIB)

#define ENCODING_UINT32 0x03
#define ENCODING_RELATIVE_INT32 0x1b
#define ENCODING_FROM_HEADER_INT32 0x3b

enum {
	CFA_NOP = 0,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
	OP_LIT0 = 0x30,
	OP_REG0 = 0x50,
	OP_BREG0 = 0x70,
};

/* Operands: a count of bytes, an LEB128 Number, a Register, or an Expression. S: see check_rules().
 */
static const char *const rule_operands[CFA_ADVANCE_LOC] = { [0x00] = "", /* nop */
							    [0x02] = "1", /* advance_loc1 */
							    [0x03] = "2", /* advance_loc2 */
							    [0x04] = "4", /* advance_loc4 */
							    [0x05] = "RN", /* offset_extended */
							    [0x06] = "R", /* restore_extended */
							    [0x07] = "R", /* undefined */
							    [0x08] = "R", /* same_value */
							    [0x09] = "RR", /* register */
							    [0x0a] = "", /* remember_state */
							    [0x0b] = "", /* restore_state */
							    [0x0c] = "RN", /* def_cfa */
							    [0x0d] = "R", /* def_cfa_register */
							    [0x0e] = "N", /* def_cfa_offset */
							    [0x0f] = "E", /* def_cfa_expression */
							    [0x10] = "RE", /* expression */
							    [0x11] = "RN", /* offset_extended_sf */
							    [0x12] = "RN", /* def_cfa_sf */
							    [0x13] = "N", /* def_cfa_offset_sf */
							    [0x16] = "RE", /* val_expression */
							    [0x2e] = "N", /* GNU_args_size */
							    DWARF_SIGNING_RULE };

static const struct {
	uint8_t first, last;
	const char *operands;
} operations[] = {
	{ 0x06, 0x06, "" }, /* deref */
	{ 0x08, 0x09, "1" }, /* constants */
	{ 0x0a, 0x0b, "2" },
	{ 0x0c, 0x0d, "4" },
	{ 0x0e, 0x0f, "8" },
	{ 0x10, 0x11, "N" },
	{ 0x12, 0x14, "" }, /* dup, drop, over */
	{ 0x1a, 0x1a, "" }, /* and */
	{ 0x1c, 0x1c, "" }, /* minus */
	{ 0x1e, 0x22, "" }, /* mul, neg, not, or, plus */
	{ 0x23, 0x23, "N" }, /* plus_uconst */
	{ 0x24, 0x27, "" }, /* shifts, xor */
	{ 0x29, 0x2e, "" }, /* comparisons */
	{ OP_LIT0, OP_REG0 + OPERATION_REGISTER_CNT - 1, "" },
	{ OP_BREG0, OP_BREG0 + OPERATION_REGISTER_CNT - 1, "N" },
};

/* Reading past the end sets `failed`, and gives zeroes. */
struct eh_scan {
	uint8_t *at, *end;
	bool failed;
};

static struct eh_scan take(struct eh_scan *scan, uint64_t sz)
{
	uint8_t *start = scan->at;

	scan->failed |= sz > (uint64_t)(scan->end - scan->at);
	scan->at = scan->failed ? scan->end : scan->at + sz;
	return (struct eh_scan){ start, scan->at, scan->failed };
}

static uint64_t take_fixed(struct eh_scan *scan, size_t sz)
{
	struct eh_scan bytes = take(scan, sz);
	uint64_t value = 0;

	if (!bytes.failed)
		memcpy(&value, bytes.at, sz);
	return value;
}

static uint64_t take_number(struct eh_scan *scan)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint64_t byte = take_fixed(scan, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	scan->failed = true;
	return 0;
}

static uint64_t take_encoded(struct eh_scan *scan, uint64_t encoding)
{
	static const uint8_t sizes[8] = { [0] = 8, [2] = 2, [3] = 4, [4] = 8 };

	scan->failed |= !sizes[encoding & 7];
	return take_fixed(scan, sizes[encoding & 7]);
}

static void check_plain_operand(struct eh_scan *scan, char kind)
{
	if (kind != 'R' && kind != 'N')
		take(scan, (uint64_t)(kind - '0'));
	else if (take_number(scan) >= DWARF_REGISTER_CNT && kind == 'R')
		scan->failed = true;
}

static bool is_safe_expression(struct eh_scan scan)
{
	while (!scan.failed && scan.at < scan.end) {
		uint64_t code = take_fixed(&scan, 1);
		size_t row = 0;

		while (row < ARRAY_SIZE(operations) && code > operations[row].last)
			row++;
		if (row == ARRAY_SIZE(operations) || code < operations[row].first)
			return false;
		if (*operations[row].operands)
			check_plain_operand(&scan, *operations[row].operands);
	}
	return !scan.failed;
}

static const char *operands_of(uint64_t code)
{
	if (code < CFA_ADVANCE_LOC)
		return rule_operands[code];
	/* libunwind does check the register of these. Some code saves vector registers so. */
	return code >= CFA_OFFSET && code < CFA_RESTORE ? "N" : "";
}

/* Also blanks the rules on Signing, which libunwind 1.6 refuses. Signatures are removed anyway. */
static bool check_rules(struct eh_scan scan)
{
	int remembered_cnt = 0;

	while (!scan.failed && scan.at < scan.end) {
		uint64_t code = take_fixed(&scan, 1);
		const char *operand = operands_of(code);

		remembered_cnt += (code == CFA_REMEMBER_STATE) - (code == CFA_RESTORE_STATE);
		if (!operand || remembered_cnt < 0 || remembered_cnt > REMEMBERED_MAX)
			return false;
		for (; *operand; operand++) {
			if (*operand == 'S')
				scan.at[-1] = CFA_NOP;
			else if (*operand != 'E')
				check_plain_operand(&scan, *operand);
			else if (!is_safe_expression(take(&scan, take_number(&scan))))
				return false;
		}
	}
	return !scan.failed;
}

/* The start of .eh_frame_hdr, in the only form that linkers write. */
struct search_header {
	uint8_t version, frames_encoding, count_encoding, entry_encoding;
	int32_t frames;
	uint32_t entry_cnt;
};

struct search_entry {
	int32_t start, description; /* from the header */
};

/* The last entry that starts at or before `address`. */
static bool search(const struct elf_file *elf, uint64_t address, uint64_t *start,
		   uint64_t *description)
{
	uint64_t base = elf_file_eh_frame_hdr(elf), low = 0;
	struct search_header header;

	if (!base || !elf_file_read(elf, base, &header, sizeof(header)) || header.version != 1 ||
	    header.frames_encoding != ENCODING_RELATIVE_INT32 ||
	    header.count_encoding != ENCODING_UINT32 ||
	    header.entry_encoding != ENCODING_FROM_HEADER_INT32)
		return false;
	struct search_entry held[SEARCH_CHUNK_CNT];
	uint64_t first_held = 0, held_cnt = 0;

	for (uint64_t high = header.entry_cnt; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		/* The last steps take one read. */
		if (middle - first_held >= held_cnt) {
			bool fits = high - low <= SEARCH_CHUNK_CNT;

			first_held = fits ? low : middle;
			held_cnt = fits ? high - low : 1;
			if (!elf_file_read(elf, base + sizeof(header) + first_held * sizeof(*held),
					   held, held_cnt * sizeof(*held)))
				return false;
		}

		struct search_entry entry = held[middle - first_held];
		if (base + (uint64_t)entry.start > address) {
			high = middle;
			continue;
		}
		low = middle + 1;
		*start = base + (uint64_t)entry.start;
		*description = base + (uint64_t)entry.description;
	}
	return low != 0;
}

/* What follows the length of a CIE or an FDE. */
static struct eh_scan read_record(const struct elf_file *elf, uint64_t address, uint8_t *room,
				  size_t room_sz)
{
	uint32_t sz = 0;
	bool found = elf_file_read(elf, address, &sz, sizeof(sz)) && sz <= room_sz &&
		     elf_file_read(elf, address + sizeof(sz), room, sz);

	return (struct eh_scan){ room, room + (found ? sz : 0), !found };
}

/* What a CIE says. */
struct common {
	struct eh_scan alignments, rules;
	uint64_t address_encoding;
	bool is_augmented;
};

static bool parse_common(struct eh_scan scan, struct common *out)
{
	uint64_t id = take_fixed(&scan, 4), version = take_fixed(&scan, 1);
	const uint8_t *letters = scan.at;

	while (take_fixed(&scan, 1))
		;
	*out = (struct common){ .alignments = scan };
	take_number(&scan);
	take_number(&scan);
	out->alignments.end = scan.at;
	if (take_fixed(&scan, 1) != DWARF_RETURN_COLUMN || id || (version != 1 && version != 3))
		return false;
	out->is_augmented = *letters == 'z';

	struct eh_scan data = take(&scan, out->is_augmented ? take_number(&scan) : 0);

	for (letters += out->is_augmented; *letters; letters++) {
		if (*letters == 'R')
			out->address_encoding = take_fixed(&data, 1);
		else if (*letters == 'P')
			take_encoded(&data, take_fixed(&data, 1));
		else if (*letters == 'L')
			take(&data, 1);
		else if (!strchr("SBG", *letters)) /* these have no data */
			return false;
	}
	out->rules = scan;
	return !data.failed;
}

static void put(struct eh_function *out, const void *bytes, size_t sz)
{
	memcpy(out->table + out->table_sz, bytes, sz);
	out->table_sz += sz;
}

static size_t scan_sz(struct eh_scan scan)
{
	return (size_t)(scan.end - scan.at);
}

/* With no augmentation, addresses are plain words. The CIE starts with a rule for the CFA. */
static void write_table(const struct common *common, struct eh_scan rules, uint64_t shown_base,
			struct eh_function *out)
{
	static const uint8_t id_and_version[] = { 0, 0, 0, 0, 1, '\0' };
	static const uint8_t column_and_cfa[] = { DWARF_RETURN_COLUMN, CFA_DEF_CFA, DWARF_SP_COLUMN,
						  RETURN_ADDRESS_DEPTH };
	uint32_t common_sz = (uint32_t)(sizeof(id_and_version) + scan_sz(common->alignments) +
					sizeof(column_and_cfa) + scan_sz(common->rules));
	struct search_entry entry = { 0, (int32_t)(sizeof(entry) + sizeof(common_sz) + common_sz) };
	struct {
		uint32_t sz, back_to_common;
		uint64_t start, function_sz;
	} head = { (uint32_t)(sizeof(head) - sizeof(head.sz) + scan_sz(rules)),
		   (uint32_t)(sizeof(common_sz) + common_sz + sizeof(head.sz)),
		   eh_shown_address(out, shown_base, out->start), out->end - out->start };

	put(out, &entry, sizeof(entry));
	put(out, &common_sz, sizeof(common_sz));
	put(out, id_and_version, sizeof(id_and_version));
	put(out, common->alignments.at, scan_sz(common->alignments));
	put(out, column_and_cfa, sizeof(column_and_cfa));
	put(out, common->rules.at, scan_sz(common->rules));
	put(out, &head, sizeof(head));
	put(out, rules.at, scan_sz(rules));
}

bool eh_frame_find(const struct elf_file *elf, uint64_t address, uint64_t shown_base,
		   struct eh_function *out)
{
	uint8_t common_bytes[COMMON_MAX_SZ], own_bytes[EH_RULES_MAX_SZ];
	struct common common;
	uint64_t description = 0;

	out->table_sz = 0;
	if (!search(elf, address, &out->start, &description))
		return false;

	struct eh_scan own = read_record(elf, description, own_bytes, sizeof(own_bytes));
	uint64_t common_address = description + sizeof(uint32_t) - take_fixed(&own, 4);

	if (!parse_common(read_record(elf, common_address, common_bytes, sizeof(common_bytes)),
			  &common))
		return false;
	take_encoded(&own, common.address_encoding);

	uint64_t sz = take_encoded(&own, common.address_encoding);

	take(&own, common.is_augmented ? take_number(&own) : 0);
	if (own.failed || sz > FUNCTION_MAX_SZ || address - out->start >= sz)
		return false;
	out->end = out->start + sz;
	if (check_rules(common.rules) && check_rules(own))
		write_table(&common, own, shown_base, out);
	return true;
}
