/* The decoders of V8's tables and machine code, and the line index. */
#include "symbols/v8/code/positions.h"
#include "symbols/v8/layout/layout.h"
#include "symbols/v8/objects/line_index.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define ROUNDS 2000
#define ENTRIES_MAX 40
#define TABLE_SZ 1024
#define SOURCE_CNT 3000
#define FRAMES_MAX 4

static void put_varint(struct v8_bytes *table, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		table->items[table->sz++] = (uint8_t)(value | 0x80);
	table->items[table->sz++] = (uint8_t)value;
}

static size_t encode_random_entries(struct seeded *random, unsigned int flag_bits,
				    struct v8_position_entry *entries, struct v8_bytes *table)
{
	size_t cnt = 1 + seeded_below(random, ENTRIES_MAX);
	int32_t offset = -1;
	int64_t previous = 0;

	for (size_t i = 0; i < cnt; i++) {
		uint64_t step = 1 + seeded_below(random, 300);
		struct v8_position position = { (int32_t)seeded_below(random, 1 << 29),
						(int32_t)seeded_below(random, 4) - 1 };
		int64_t packed = (int64_t)(position.inlining + 1) << 31 |
				 (int64_t)(position.in_script + 1) << 1;
		int64_t change = packed - previous;

		offset += (int32_t)step;
		entries[i] = (struct v8_position_entry){ offset, position };
		put_varint(table, step << flag_bits | seeded_below(random, 1U << flag_bits));
		put_varint(table, (uint64_t)(change < 0 ? -2 * change - 1 : 2 * change));
		previous = packed;
	}
	return cnt;
}

static void positions_survive_a_round_trip(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (unsigned int round = 0; round < ROUNDS; round++) {
		struct v8_position_entry entries[ENTRIES_MAX] = { 0 };
		struct v8_bytes table = { (uint8_t[TABLE_SZ]){ 0 }, 0 };
		unsigned int bits = 1 + round % 2;
		size_t cnt = encode_random_entries(&random, bits, entries, &table);
		size_t code_sz = (size_t)entries[cnt - 1].code_offset;
		v8_positions positions;

		assert_true(v8_positions_decode(&table, bits, code_sz, &positions));
		for (size_t i = 0; i < cnt; i++) {
			struct v8_position at =
				v8_positions_find(&positions, entries[i].code_offset);
			struct v8_position before =
				v8_positions_find(&positions, entries[i].code_offset - 1);

			assert_memory_equal(&at, &entries[i].position, sizeof(at));
			assert_int_equal(before.in_script,
					 i ? entries[i - 1].position.in_script : V8_NO_POSITION);
		}
		array_free(&positions);
		assert_false(code_sz && v8_positions_decode(&table, bits, code_sz - 1, &positions));
		table.sz--;
		assert_false(v8_positions_decode(&table, bits, code_sz, &positions));
	}
}

static void expect_rising_within(v8_positions *positions, int32_t code_sz)
{
	int32_t previous = -1;

	array_for_each(entry, positions) {
		assert_true(entry->code_offset >= previous && entry->code_offset <= code_sz);
		previous = entry->code_offset;
	}
	array_free(positions);
}

static void damaged_positions_stay_within_the_code(void **state)
{
	struct seeded random = { 2 };

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct v8_position_entry entries[ENTRIES_MAX];
		struct v8_bytes table = { (uint8_t[TABLE_SZ]){ 0 }, 0 };
		v8_positions positions;

		encode_random_entries(&random, 1, entries, &table);
		seeded_damage(&random, table.items, table.sz, 3);
		if (!v8_positions_decode(&table, 1, 9000, &positions))
			assert_int_equal(positions.cnt, 0);
		expect_rising_within(&positions, 9000);
	}
}

static void baseline_code_is_mapped_by_counting_bytecodes(void **state)
{
	/* Opcode 9 has one operand; opcodes 0 and 1 widen it to two and four bytes. */
	const struct v8_bytecode_sizes sizes = { { { [8] = 1, 2 }, { [9] = 3 }, { [9] = 5 } } };
	uint8_t bytecodes[] = { 9, 7, 0, 9, 7, 7, 1, 9, 7, 7, 7, 7, 8 };
	uint8_t instruction_sizes[] = { 20, 5, 0x80, 1, 10, 4 };
	struct v8_position_entry entries[] = { { 0, { 100, -1 } },
					       { 6, { 200, -1 } },
					       { 12, { 300, -1 } } };
	struct v8_baseline_tables tables = { { instruction_sizes, sizeof(instruction_sizes) },
					     { bytecodes, sizeof(bytecodes) },
					     { entries, ARRAY_SIZE(entries), 0 } };
	const int32_t expected[][2] = { { 19, -1 },   { 20, 100 },  { 152, 100 },
					{ 153, 200 }, { 162, 200 }, { 163, 300 } };
	struct seeded random = { 3 };
	v8_positions positions;

	(void)state;
	assert_true(v8_positions_of_baseline(&tables, &sizes, 167, &positions));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(v8_positions_find(&positions, expected[i][0]).in_script,
				 expected[i][1]);
	array_free(&positions);
	assert_false(v8_positions_of_baseline(&tables, &sizes, 166, &positions));
	tables.bytecodes.sz--;
	assert_false(v8_positions_of_baseline(&tables, &sizes, 167, &positions));
	for (int round = 0; round < ROUNDS; round++) {
		seeded_fill(&random, instruction_sizes, sizeof(instruction_sizes));
		tables.bytecodes.sz = seeded_below(&random, sizeof(bytecodes) + 1);
		v8_positions_of_baseline(&tables, &sizes, 1000, &positions);
		expect_rising_within(&positions, 1000);
	}
}

/* Opcode 1 is a frame, 4 begins, 5 is a value and 6 repeats; 9 repeats two instructions. */
static void a_translation_may_repeat_an_earlier_one(void **state)
{
	const struct v8_translation_opcodes opcodes = { 7, { 5, 3, 3, 3, 3, 1, 1 } };
	/* Signed operands are doubled. The second differs only in its inner frame's offset. */
	const uint8_t original[] = "\4\0\4\4"
				   "\1\x14\2\0"
				   "\5\x81\1"
				   "\1\3\4\0"
				   "\4\x0f\4\4"
				   "\x09"
				   "\1\x28\4\0";
	uint8_t bytes[sizeof(original)];
	struct v8_translations translations = { &opcodes, original, sizeof(original) - 1,
						SIZE_MAX };
	const struct v8_translated_frame first[] = { { 1, 10 }, { 2, -1 } };
	const struct v8_translated_frame second[] = { { 1, 10 }, { 2, 20 } };
	struct v8_translated_frame frames[FRAMES_MAX];
	struct seeded random = { 4 };

	(void)state;
	assert_int_equal(v8_translation_frames(&translations, 0, frames, FRAMES_MAX), 2);
	assert_memory_equal(frames, first, sizeof(first));
	assert_int_equal(v8_translation_frames(&translations, 15, frames, FRAMES_MAX), 2);
	assert_memory_equal(frames, second, sizeof(second));
	assert_int_equal(v8_translation_frames(&translations, 15, frames, 1), 0);
	translations.bytes = bytes;
	for (int round = 0; round < 10 * ROUNDS; round++) {
		memcpy(bytes, original, sizeof(bytes));
		seeded_damage(&random, bytes, sizeof(bytes), 2);
		assert_true(v8_translation_frames(&translations, round % 2 ? 15 : 0, frames,
						  FRAMES_MAX) <= FRAMES_MAX);
	}
	translations = (struct v8_translations){ &opcodes, original, sizeof(original), 3 };
	assert_int_equal(v8_translation_frames(&translations, 0, frames, FRAMES_MAX), 0);
}

static bool ends_line(const uint16_t *units, size_t at, size_t cnt)
{
	if (units[at] == '\r')
		return at + 1 == cnt || units[at + 1] != '\n';
	return units[at] == '\n' || units[at] == 0x2028 || units[at] == 0x2029;
}

static void lines_are_found_however_the_source_arrives(void **state)
{
	const uint16_t odd[] = { '\n', '\n', '\r', '\r', 0x2028, 0x2029, '\t', 0x200a, 0x0a0d };
	struct seeded random = { 5 };

	(void)state;
	for (int round = 0; round < 200; round++) {
		size_t cnt = seeded_below(&random, SOURCE_CNT), rarity = 1UL << round % 10;
		struct v8_line_index index = { 0 };
		struct v8_line line, expected = { 0 };
		uint16_t units[SOURCE_CNT];

		for (size_t i = 0; i < cnt; i++)
			units[i] = seeded_below(&random, rarity)
					   ? 'a'
					   : odd[seeded_below(&random, ARRAY_SIZE(odd))];
		for (size_t at = 0, step; at < cnt; at += step) {
			step = 1 + seeded_below(&random, MIN(cnt - at, 50));
			assert_true(v8_line_index_add(&index, units + at, step));
		}
		v8_line_index_finish(&index);
		for (uint32_t at = 0; at <= cnt; at++) {
			assert_true(v8_line_index_find(&index, at, &line));
			assert_int_equal(line.number, expected.number);
			assert_int_equal(line.start, expected.start);
			if (at < cnt && ends_line(units, at, cnt)) {
				assert_int_equal(line.end, at + 1);
				expected = (struct v8_line){ expected.number + 1, at + 1, 0 };
			}
		}
		assert_false(v8_line_index_find(&index, (uint32_t)cnt + 1, &line));
		v8_line_index_release(&index);
	}
}

static void an_index_stops_at_its_limit(void **state)
{
	struct v8_line_index index = { 0 };
	uint16_t units[SOURCE_CNT];
	struct v8_line line;

	(void)state;
	for (size_t i = 0; i < SOURCE_CNT; i++)
		units[i] = '\n';
	while (v8_line_index_add(&index, units, SOURCE_CNT))
		assert_true(index.unit_cnt <= V8_LINES_MAX);
	assert_true(v8_line_index_finish(&index) < V8_LINES_MAX * 3 / 2);
	assert_true(v8_line_index_find(&index, V8_LINES_MAX - 1, &line));
	assert_int_equal(line.number, V8_LINES_MAX - 1);
	assert_false(v8_line_index_find(&index, V8_LINES_MAX + 1, &line));
	v8_line_index_release(&index);
}

static void anchors_come_from_the_entry_code(void **state)
{
	/* As in Node 23, which mixes both widths of displacement. */
	const uint8_t code[V8_JS_ENTRY_SZ] =
		"\x55\x48\x89\xe5\x6a\x02\x48\x83\xec\x08\x41\x54\x41\x55\x41\x56\x41\x57\x53"
		"\x4c\x8b\xef\x41\xff\xb5\x90\0\0\0\x49\xc7\x85\x90\0\0\0\0\0\0\0"
		"\x41\xff\x75\x70\x49\xc7\x45\x70\0\0\0\0\x41\xff\x75\x78\x49\xc7\x45\x78\0\0\0\0"
		"\x4d\x8b\x95\xa0\0\0\0\x4c\x89\x55\xf0\x49\x8b\x85\x28\x01\0\0";
	const uint8_t set_idle[V8_SET_IDLE_SZ] =
		"\x48\x83\xbf\xa8\x01\0\0\0\x75\x0a\xc7\x87\xb8\x01";
	struct v8_offsets offsets = { 0 };
	struct seeded random = { 6 };

	(void)state;
	assert_true(v8_anchors_from_js_entry(code, &offsets));
	assert_int_equal(offsets.c_entry_fp, 0x110);
	assert_int_equal(offsets.fast_call_fp, 240);
	assert_int_equal(offsets.fast_call_pc, 248);
	assert_int_equal(offsets.js_entry_sp, 0x1a8);
	assert_int_equal(v8_vm_state_from_set_idle(set_idle, 0x1a8), 0x1b8);
	assert_int_equal(v8_vm_state_from_set_idle(set_idle, 0x1a0), 0);
	for (int round = 0; round < ROUNDS; round++) {
		uint8_t damaged[V8_JS_ENTRY_SZ];

		memcpy(damaged, code, sizeof(code));
		seeded_damage(&random, damaged, sizeof(damaged), 1);
		if (v8_anchors_from_js_entry(damaged, &offsets))
			assert_int_equal(offsets.c_entry_fp, 0x110);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(positions_survive_a_round_trip),
		cmocka_unit_test(damaged_positions_stay_within_the_code),
		cmocka_unit_test(baseline_code_is_mapped_by_counting_bytecodes),
		cmocka_unit_test(a_translation_may_repeat_an_earlier_one),
		cmocka_unit_test(lines_are_found_however_the_source_arrives),
		cmocka_unit_test(an_index_stops_at_its_limit),
		cmocka_unit_test(anchors_come_from_the_entry_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
