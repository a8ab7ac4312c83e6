/* The evaluator of arm64 code. The sources are included, so that this runs on any machine. */
#include <unistd.h>

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "symbols/arch/arm64/evaluator.c"
#include "symbols/arch/arm64/instruction.c"
/* NOLINTEND(bugprone-suspicious-include) */
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define RETURN 0xd65f03c0

/* Every kind of instruction that is known, on the two words at x0. */
static const uint32_t mix_code[] = {
	0xd503233f, /* paciasp */
	0xa9be7bfd, /* stp x29, x30, [sp, #-32]! */
	0x910003fd, /* mov x29, sp */
	0x6d0127e8, /* stp d8, d9, [sp, #16] */
	0xc8dffc01, /* ldar x1, [x0] */
	0x52800022, /* mov w2, #1 */
	0xf8625802, /* ldr x2, [x0, w2, uxtw #3] */
	0x79800403, /* ldrsh x3, [x0, #2] */
	0x38401404, /* ldrb w4, [x0], #1 */
	0xeb020020, /* subs x0, x1, x2 */
	0xda808400, /* csneg x0, x0, x0, hi */
	0x7a42b024, /* ccmp w1, w2, #4, lt */
	0x9a80d400, /* cinc x0, x0, gt */
	0x9b040060, /* madd x0, x3, x4, x0 */
	0xd2089c00, /* eor x0, x0, #0xff00ff00ff00ff00 */
	0x8a611c45, /* bic x5, x2, x1, lsr #7 */
	0x934358a5, /* sbfx x5, x5, #3, #20 */
	0xb3789ca0, /* bfi x0, x5, #8, #40 */
	0x1ac42026, /* lsl w6, w1, w4 */
	0x8b26c800, /* add x0, x0, w6, sxtw #2 */
	0x9ac40827, /* udiv x7, x1, x4 */
	0x9ba280e0, /* umsubl x0, w7, w2, x0 */
	0x92800088, /* mov x8, #-5 */
	0xf2c24688, /* movk x8, #0x1234, lsl #32 */
	0x36000044, /* tbz w4, #0, #8 */
	0x94000006, /* bl #24 */
	0xb5000044, /* cbnz x4, #8 */
	0x91400c00, /* add x0, x0, #3, lsl #12 */
	0x6d4127e8, /* ldp d8, d9, [sp, #16] */
	0xa8c27bfd, /* ldp x29, x30, [sp], #32 */
	0xd65f0bff, /* retaa */
	0x8b080000, /* add x0, x0, x8 */
	0xd65f03c0 /* ret */
};

static uint64_t mix_in_c(const uint64_t words[2])
{
	const uint64_t field = ((UINT64_C(1) << 40) - 1) << 8;
	uint64_t a = words[0], b = words[1], byte = a & 0xff, mixed = a > b ? a - b : b - a;
	int64_t taken = (int64_t)((b & ~(a >> 7)) << 41) >> 44;

	mixed += (int64_t)a < (int64_t)b && (int32_t)a > (int32_t)b;
	mixed = (mixed + (uint64_t)(int16_t)(a >> 16) * byte) ^ 0xff00ff00ff00ff00;
	mixed = (mixed & ~field) | ((uint64_t)taken << 8 & field);
	mixed += (uint64_t)(int32_t)((uint32_t)a << byte % 32) << 2;
	mixed -= (uint64_t)(uint32_t)(byte ? a / byte : 0) * (uint32_t)b;
	return mixed + (byte & 1 ? 0xffff1234fffffffb : 0) + (byte ? 0 : 3 << 12);
}

static struct process *self;

static int open_self(void **state)
{
	struct diag d;

	(void)state;
	return process_open(getpid(), &self, &d);
}

static int close_self(void **state)
{
	(void)state;
	process_free(self);
	return 0;
}

static bool evaluates(const uint32_t *code, const uint64_t *object, struct heap_eval_result *out)
{
	struct heap_eval *eval = heap_eval_new(self);
	bool returned = heap_eval_call(eval, (uintptr_t)code, (uintptr_t)object, out);

	heap_eval_free(eval);
	return returned;
}

static void agrees_with_the_same_in_c(void **state)
{
	struct seeded random = { 1 };
	struct heap_eval_result result;
	uint64_t words[2];

	(void)state;
	for (int i = 0; i < 1000; i++) {
		words[0] = seeded_next(&random) >> (i % 2 ? seeded_below(&random, 64) : 0);
		words[1] = i % 8 ? seeded_next(&random) >> (i % 3 ? 0 : 32) : words[0];
		assert_true(evaluates(mix_code, words, &result));
		assert_int_equal(result.value, mix_in_c(words));
		assert_int_equal(result.load_cnt, 2);
		assert_int_equal(result.loads[0], (uintptr_t)&words[0]);
		assert_int_equal(result.loads[1], (uintptr_t)&words[1]);
	}
}

static void refuses_all_but_plain_reads(void **state)
{
	static const uint32_t load[] = { 0xf9400000 /* ldr x0, [x0] */, RETURN };
	static const uint32_t refused[] = {
		0xf9000000, /* str x0, [x0] */
		0x3dc00000, /* ldr q0, [x0] */
		0x9e660000, /* fmov x0, d0 */
		0xd4000001, /* svc #0 */
		0xd4200000, /* brk #0 */
		0x14000000 /* b #0 */
	};
	struct heap_eval_result result;
	uint64_t words[2] = { 5, 6 };

	(void)state;
	assert_true(evaluates(load, words, &result));
	assert_false(evaluates(load, NULL, &result));
	assert_false(evaluates(NULL, words, &result));
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(evaluates((const uint32_t[]){ refused[i], RETURN }, words, &result));
	assert_int_equal(words[0], 5);
}

static void damaged_code_ends_and_writes_nothing(void **state)
{
	struct seeded random = { 2 };
	struct heap_eval_result result;
	uint32_t code[ARRAY_SIZE(mix_code)];
	uint64_t words[2] = { 3, 4 };
	int returned_cnt = 0;

	(void)state;
	for (int i = 0; i < 1000; i++) {
		memcpy(code, mix_code, sizeof(code));
		seeded_damage(&random, (uint8_t *)code, sizeof(code), 1 + i % 8);
		returned_cnt += evaluates(code, words, &result);
	}
	assert_in_range(returned_cnt, 1, 999);
	assert_true(words[0] == 3 && words[1] == 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_the_same_in_c),
		cmocka_unit_test(refuses_all_but_plain_reads),
		cmocka_unit_test(damaged_code_ends_and_writes_nothing),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
