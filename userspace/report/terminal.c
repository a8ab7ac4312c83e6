#include "userspace/report/terminal.h"

#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "userspace/report/render.h"

#define UTF8_MAX_SZ 4

static const struct {
	uint32_t first, last;
} controls[] = {
	{ 0x00, 0x1f }, /* C0 */
	{ 0x7f, 0x9f }, /* DEL and C1 */
	{ 0x061c, 0x061c }, /* Arabic letter mark */
	{ 0x200e, 0x200f }, /* left-to-right and right-to-left marks */
	{ 0x2028, 0x202e }, /* line and paragraph separators, embeddings, overrides */
	{ 0x2066, 0x2069 }, /* isolates */
};

bool terminal_is_control(uint32_t character)
{
	for (size_t i = 0; i < ARRAY_SIZE(controls); i++)
		if (character >= controls[i].first && character <= controls[i].last)
			return true;
	return false;
}

static struct glyph escape(uint32_t character)
{
	struct glyph glyph = { 0 };

	if (character == '\t')
		strcpy(glyph.text, "\\t");
	else if (character == '\n')
		strcpy(glyph.text, "\\n");
	else if (character <= UINT8_MAX)
		snprintf(glyph.text, sizeof(glyph.text), "\\x%02x", character);
	else
		snprintf(glyph.text, sizeof(glyph.text), "\\u%04x", character);
	glyph.columns = (unsigned int)strlen(glyph.text);
	return glyph;
}

struct glyph terminal_next_glyph(const char **text)
{
	struct glyph glyph = { 0 };
	ucs4_t character;
	int columns;

	*text += u8_mbtouc(&character, (const uint8_t *)*text, strnlen(*text, UTF8_MAX_SZ));
	if (terminal_is_control(character))
		return escape(character);
	u8_uctomb((uint8_t *)glyph.text, character, UTF8_MAX_SZ);
	columns = uc_width(character, "UTF-8");
	glyph.columns = (unsigned int)MAX(columns, 0);
	return glyph;
}

size_t terminal_columns(const char *text)
{
	size_t columns = 0;

	while (*text)
		columns += terminal_next_glyph(&text).columns;
	return columns;
}

char *terminal_clip(const char *text, size_t max_columns)
{
	const char *end = text, *next = text;
	size_t columns = 0;

	if (terminal_columns(text) <= max_columns)
		return must_strdup(text);
	while (*next && columns < max_columns) {
		end = next;
		columns += terminal_next_glyph(&next).columns;
	}
	return must_format("%.*s…", (int)(end - text), text);
}

char *terminal_clip_start(const char *text, size_t max_columns)
{
	size_t columns = terminal_columns(text);

	if (columns <= max_columns)
		return must_strdup(text);
	while (*text && columns >= max_columns)
		columns -= terminal_next_glyph(&text).columns;
	return must_format("…%s", text);
}

void terminal_put(FILE *out, const char *text)
{
	while (*text)
		fputs(terminal_next_glyph(&text).text, out);
}
