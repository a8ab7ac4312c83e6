/* The maps that the installed npm packages ship, made by many tools, as they are and under a
 * banner. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "core/file.h"
#include "core/text.h"
#include "symbols/source_map/script_map.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define FILE_MAX_SZ (256 * KIB)
#define BANNER_LINES_MAX 30
#define OPEN_FOLDERS_MAX 32
/* Every map is tried as it is, and one in so many under a banner. */
#define BANNER_EVERY 8

static struct seeded random_banners = { 1 };
static struct {
	size_t good, refused_good, corrected, refused, missed, wrong;
} cnts;

static bool find_shift(const struct map_document *document, const char *script, int32_t banner_cnt,
		       int32_t *shift)
{
	char *text = must_strdup(script);

	for (int32_t i = 0; i < banner_cnt; i++) {
		char *longer = must_format("// Copyright Example Ltd, line %d\n%s", i, text);

		free(text);
		text = longer;
	}

	struct listing *listing = listing_new(text);
	bool fits = map_fit_find_shift(document, listing, shift);

	listing_free(listing);
	return fits;
}

static void try_map(const char *path, const struct map_document *document, const char *script)
{
	int32_t banner_cnt = 1 + (int32_t)seeded_below(&random_banners, BANNER_LINES_MAX), shift;
	bool fits = find_shift(document, script, 0, &shift);

	if (!fits || shift) {
		print_message("%s: fits %d, shift %d\n", path, fits, shift);
		cnts.refused_good++;
	} else if (cnts.good++ % BANNER_EVERY) {
		return;
	} else if (!find_shift(document, script, banner_cnt, &shift)) {
		cnts.refused++;
	} else {
		++*(shift == banner_cnt ? &cnts.corrected : shift ? &cnts.wrong : &cnts.missed);
	}
}

static int visit(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	size_t path_sz = strlen(path);
	struct map_input input = { .fd = -1 };
	struct map_document *document = NULL;

	(void)status, (void)walk;
	if (kind != FTW_F || path_sz < strlen("js.map") ||
	    !text_equals(path + path_sz - strlen("js.map"), "js.map"))
		return 0;

	char *script_path = must_format("%.*s", (int)(path_sz - strlen(".map")), path);
	char *script = file_read_at(AT_FDCWD, script_path, FILE_MAX_SZ, NULL);
	char *map = file_read_at(AT_FDCWD, path, FILE_MAX_SZ, &input.sz);

	input.bytes = map;
	if (script && map && !map_document_parse(&input, &document))
		try_map(path, document, script);
	map_document_free(document);
	free(map);
	free(script);
	free(script_path);
	return 0;
}

static void shipped_maps_fit_and_a_banner_is_found(void **state)
{
	(void)state;
	assert_int_equal(nftw("node_modules/", visit, OPEN_FOLDERS_MAX, FTW_PHYS), 0);
	print_message("%zu maps; under a banner %zu corrected, %zu refused, %zu missed\n",
		      cnts.good, cnts.corrected, cnts.refused, cnts.missed);
	assert_true(cnts.good > 100);
	assert_int_equal(cnts.refused_good, 0);
	assert_int_equal(cnts.wrong, 0);
	assert_true(cnts.corrected > cnts.refused + cnts.missed);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		shipped_maps_fit_and_a_banner_is_found) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
