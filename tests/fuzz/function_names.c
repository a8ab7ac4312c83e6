/* The input is a WebAssembly module, and also the source in front of an anonymous function. */
#include "symbols/v8/objects/inferred_name.h"
#include "symbols/v8/wasm/binary.h"
#include "tests/fuzz/fuzz.h"

static void prepare(void)
{
	static const char module[] = "\0asm\1\0\0\0\7\7\1\3run\0\1\0\14\4name\1\5\1\2\2go";
	static const char source[] = "A.prototype.b = c.d = f(1, [2]) ? (";

	fuzz_seed(module, sizeof(module) - 1);
	fuzz_seed(source, sizeof(source) - 1);
}

static void run(const char *data, size_t sz)
{
	char name[WASM_NAME_SZ];

	for (uint32_t index = 0; index < 3; index++) {
		wasm_function_name(fuzz_self, (struct wasm_bytes){ (uintptr_t)data, sz }, index,
				   name);
		fuzz_require(name[0]);
		fuzz_read_text(name);
	}
	free(inferred_name_mend("", data));
}

const struct harness function_names_harness = { "function_names", prepare, run, NULL };
