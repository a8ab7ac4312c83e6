/* The input is machine code, of which the decoder is asked every question. */
#include "symbols/arch/decoder.h"

#include "tests/fuzz/fuzz.h"

#define CODE_ADDRESS 0x400000
#define FIELD_LIMIT 4096

/* arm64_decoder.c includes this file, with a name and seeds of its own. */
#ifdef DECODER_NAME
static void prepare(void);
#else
#define DECODER_NAME "decoder"

static void prepare(void)
{
	/* The start of a JS entry builtin, which chance would not find. */
	static const char js_entry[] =
		"\x55\x48\x89\xe5\x6a\x02\x48\x83\xec\x08\x41\x54\x41\x55\x41\x56\x41\x57\x53"
		"\x4c\x8b\xef\x41\xff\x75\x10\x49\xc7\x45\x10\0\0\0\0"
		"\x4d\x8b\x55\x18\x4c\x89\x55\xf0\x49\x8b\x45\x20";
	/* endbr64, sub, push, add, inc, call, mov, lea, jmp, int3 */
	static const char function[] =
		"\xf3\x0f\x1e\xfa\x48\x83\xec\x18\x53\x48\x81\xc7\x40\0\0\0\xff\x87\x20\0\0\0"
		"\xe8\0\0\0\0\x48\x89\x43\x48\x48\x8d\x05\x10\0\0\0\xe9\xf0\xff\xff\xff\xcc";

	fuzz_seed(js_entry, sizeof(js_entry) - 1);
	fuzz_seed(function, sizeof(function) - 1);
}
#endif

/* A block of exactly `sz` bytes, so that the sanitizer sees a read past either end. */
static uint8_t *exact_copy(const char *data, size_t data_sz, size_t sz)
{
	return memcpy(must_calloc(sz, 1), data, MIN(data_sz, sz));
}

static void ask_of_any_size(struct machine_code code)
{
	uint64_t target;
	bool is_got_entry;

	code_ends_in_indirect_call(code);
	code_jumps_indirectly(code);
	code_locals_sz(code);
	code_added_to_first_argument(code);
	code_field_set_to_second_argument(code);
	code_word_set_to_second_argument(code);
	code_field_returned(code);
	code_callee_stored_at(code, code.bytes[0], &is_got_entry);
	fuzz_require(code_incremented_field(code, FIELD_LIMIT) < FIELD_LIMIT);

	/* A branch that one search finds, the others must find too. */
	if (code_ends_in_direct_call(code, &target))
		fuzz_require(code_calls_or_jumps_to(code, target));
	if (code_ends_in_jump(code, &target) || code_find_jump_before_trap(code, &target)) {
		fuzz_require(code_calls_or_jumps_to(code, target));
		fuzz_require(target == UINT64_MAX || code_jumps_into(code, target, target + 1));
	}
	fuzz_require(!code_jumps_into(code, CODE_ADDRESS, CODE_ADDRESS));
	for (size_t at = 0, last = 0; code_next_loaded_address(code, &at, &target); last = at)
		fuzz_require(at > last && at < code.sz);
}

static void run(const char *data, size_t sz)
{
	if (!sz)
		return;

	uint8_t *whole = exact_copy(data, sz, sz);
	uint8_t *prologue = exact_copy(data, sz, PROBE_SITE_SCAN_SZ);
	uint8_t *js_entry = exact_copy(data, sz, V8_JS_ENTRY_SZ);
	uint8_t *set_idle = exact_copy(data, sz, V8_SET_IDLE_SZ);
	struct v8_offsets offsets = { 0 };

	ask_of_any_size((struct machine_code){ whole, sz, CODE_ADDRESS });
	fuzz_require(probe_site_offset(prologue) < PROBE_SITE_SCAN_SZ);
	fuzz_require(code_size_to_end_sz(prologue) < PROBE_SITE_SCAN_SZ);
	if (v8_anchors_from_js_entry(js_entry, &offsets))
		fuzz_require(offsets.c_entry_fp && offsets.js_entry_sp);

	uint32_t vm_state = v8_vm_state_from_set_idle(set_idle, offsets.js_entry_sp);

	fuzz_require(!vm_state || vm_state > offsets.js_entry_sp);
	free(set_idle);
	free(js_entry);
	free(prologue);
	free(whole);
}

const struct harness decoder_harness = { DECODER_NAME, prepare, run, NULL };
