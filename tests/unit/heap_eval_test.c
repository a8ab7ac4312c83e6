/* The evaluator of x86-64 code, on code and data in this very process. */
#include <unistd.h>

#include "symbols/arch/evaluator.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#ifdef __x86_64__

/* Every kind of instruction that is known, on the two words at rdi, for the CPU to run as well. */
uint64_t mix_words(const uint64_t *words);
__asm__(".pushsection .text; .intel_syntax noprefix;"
	"mix_words: endbr64; push rbp; mov rbp, rsp; push r12; sub rsp, 24;"
	"mov rax, [rdi]; mov r12d, 1; mov r12, [rdi + r12 * 8]; mov qword ptr [rsp], -7;"
	"cmp rax, r12; adc rax, [rbp - 32]; sbb rdx, rdx; xor rax, rdx;"
	"movsxd rcx, r12d; cmp eax, ecx; cmovl rax, rcx; jbe 1f; imul rax, rax, 0x3fff0;"
	"1: movzx edx, byte ptr [rdi + 1]; cmp byte ptr [rdi], 0x70; {disp32} jg 2f; imul rax, rdx;"
	"2: xor cl, 1; shl rdx, cl; shr r12, 18; shr rdx; lea rax, [rax + rdx * 2 - 8];"
	"movabs r8, 0xfffffffffffc0000; and r8, r12; or rax, r8; add rax, 0x12345; add rax, rcx;"
	"test eax, eax; js 3f; call 4f; jmp 3f; nop; 4: sub rax, [rip + 5f]; rep ret;"
	"5: .quad 0x123456789;"
	"3: nop word ptr [rax + rax]; lea rdx, [rip + 4b]; call rdx; add rsp, 24; pop r12; leave; "
	"ret;"
	".att_syntax; .popsection");

static struct process *self;
static struct heap_eval *eval;

static int open_self(void **state)
{
	struct diag d;

	(void)state;
	if (process_open(getpid(), &self, &d))
		return -1;
	eval = heap_eval_new(self);
	return 0;
}

static int close_self(void **state)
{
	(void)state;
	heap_eval_free(eval);
	process_free(self);
	return 0;
}

static bool evaluates(const void *code, const uint64_t *object)
{
	struct heap_eval *fresh = heap_eval_new(self);
	struct heap_eval_result result;
	bool returned = heap_eval_call(fresh, (uintptr_t)code, (uintptr_t)object, &result);

	heap_eval_free(fresh);
	return returned;
}

static void agrees_with_the_cpu(void **state)
{
	struct seeded random = { 1 };
	struct heap_eval_result result;
	uint64_t words[2];

	(void)state;
	for (int i = 0; i < 2000; i++) {
		words[0] = seeded_next(&random) >> seeded_below(&random, 64);
		words[1] = i % 8 ? seeded_next(&random) >> seeded_below(&random, 64) : words[0];
		heap_eval_refresh(eval);
		assert_true(heap_eval_call(eval, (uintptr_t)mix_words, (uintptr_t)words, &result));
		assert_int_equal(result.value, mix_words(words));
		assert_int_equal(result.loads[0], (uintptr_t)&words[0]);
		assert_int_equal(result.loads[1], (uintptr_t)&words[1]);
	}
}

static void refuses_all_but_plain_reads(void **state)
{
	static const char load[] = "\x48\x8b\x07\xc3";
	uint64_t word = 5;

	(void)state;
	assert_true(evaluates(load, &word));
	assert_false(evaluates(load, NULL));
	assert_false(evaluates(NULL, &word));
	assert_false(evaluates("\x48\x89\x07\xc3", &word)); /* a store */
	assert_false(evaluates("\x66\x8b\x07\xc3", &word)); /* a 16-bit load */
	assert_false(evaluates("\x88\xe0\xc3", &word)); /* mov al, ah */
	assert_false(evaluates("\x0f\x05\xc3\xc3", &word)); /* syscall */
	assert_false(evaluates("\xeb\xfe", &word)); /* an endless loop */
	assert_false(evaluates("\xe8\xfb\xff\xff\xff", &word)); /* endless recursion */
	assert_int_equal(word, 5);
}

static void damaged_code_ends_and_writes_nothing(void **state)
{
	struct seeded random = { 2 };
	uint64_t words[2] = { 3, 4 };
	uint8_t code[256];
	int returned_cnt = 0;

	(void)state;
	for (int i = 0; i < 3000; i++) {
		assert_true(process_read(self, (uintptr_t)mix_words, code, sizeof(code)));
		seeded_damage(&random, code, sizeof(code), 1 + i % 8);
		returned_cnt += evaluates(code, words);
	}
	assert_in_range(returned_cnt, 1, 2999);
	assert_true(words[0] == 3 && words[1] == 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_the_cpu),
		cmocka_unit_test(refuses_all_but_plain_reads),
		cmocka_unit_test(damaged_code_ends_and_writes_nothing),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}

#else

int main(void)
{
	print_message("Skipped: the CPU must run x86-64 code too\n");
	return 0;
}

#endif
