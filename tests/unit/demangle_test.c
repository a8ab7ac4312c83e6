#include <stdio.h>
#include <unistr.h>

#include "core/memory.h"
#include "core/text.h"
#include "symbols/elf/elf_file.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

static const struct {
	const char *symbol, *name;
} cases[] = {
	{ "uv_run", "uv_run" },
	{ "inflate.part.0.cold", "inflate" },
	{ "read@@GLIBC_2.2.5", "read" },
	{ "_ZN2v88internal10JsonParserIhE9ParseJsonEv", "v8::internal::JsonParser::ParseJson" },
	{ "_ZN4node2fsL4ReadEi.cold", "node::fs::Read" },
	{ "_ZN4node12_GLOBAL__N_14Zlib5WriteILb0EEEvi.isra.0", "node::Zlib::Write" },
	{ "_ZN4node4NameB5cxx11Ev", "node::Name" },
	{ "_ZZNK1A3RunEPFviEENKUliE_clEi", "A::Run::{lambda#1}::operator()" },
	{ "_ZN1AlsIiEEvT_", "A::operator<<" },
	{ "_ZN1AltERKS_", "A::operator<" },
	{ "_ZN1AIiEptEv", "A::operator->" },
	{ "_ZThn8_NK1A4SizeEv", "A::Size" },
	{ "_Znwm", "operator new" },
	{ "_ZN1A7ProcessITkNS_6EitherIiEEiEEvPT_", "A::Process" },
	{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
	{ "_RNvNtCs1234_5addon5parse3run", "addon::parse::run" },
};

static void names_are_plain(void **state)
{
	char name[128];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		demangle_function(cases[i].symbol, name, sizeof(name));
		assert_string_equal(name, cases[i].name);
	}
}

/* Each argument names the one before it twice. */
static void an_exploding_symbol_ends(void **state)
{
	char symbol[1024] = "_Z1fI1PIiiE", name[128];

	(void)state;
	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		snprintf(symbol + strlen(symbol), 16, "S0_IS%c_S%c_E", *id, *id);
	snprintf(symbol + strlen(symbol), 16, "Evv");
	demangle_function(symbol, name, sizeof(name));
	assert_string_equal(name, "f");
}

static void damaged_symbols_give_valid_text(void **state)
{
	struct seeded random = { 1 };
	char symbol[128], name[32];

	(void)state;
	for (size_t i = 0; i < 20000; i++) {
		snprintf(symbol, sizeof(symbol), "%s", cases[i % ARRAY_SIZE(cases)].symbol);
		seeded_damage(&random, symbol, strlen(symbol), 2);
		demangle_function(symbol, name, sizeof(name));
		assert_null(u8_check((const uint8_t *)name, strlen(name)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_plain),
		cmocka_unit_test(an_exploding_symbol_ends),
		cmocka_unit_test(damaged_symbols_give_valid_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
