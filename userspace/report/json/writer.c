#include "userspace/report/json/writer.h"

#include <string.h>
#include <unistr.h>

#include "core/memory.h"
#include "userspace/report/terminal.h"

#define REPLACEMENT_CHARACTER 0xfffd /* what bytes that are not UTF-8 decode to */

/* JSON is often read on a terminal, and cJSON escapes only C0. The others occur only in strings. */
static void put_escaping_controls(FILE *out, const char *json)
{
	const char *pending = json, *end = json + strlen(json);

	while (json < end) {
		ucs4_t character;
		int sz = u8_mbtouc(&character, (const uint8_t *)json, (size_t)(end - json));

		if (terminal_is_control(character) || character == REPLACEMENT_CHARACTER) {
			fprintf(out, "%.*s\\u%04x", (int)(json - pending), pending, character);
			pending = json + sz;
		}
		json += sz;
	}
	fputs(pending, out);
}

static void put_value(FILE *out, cJSON *value)
{
	char *json = cJSON_PrintUnformatted(value);

	if (!json)
		out_of_memory();
	put_escaping_controls(out, json);
	cJSON_free(json);
	cJSON_Delete(value);
}

static void put_break(const struct json_writer *writer, const char *indent)
{
	if (!writer->one_line)
		fprintf(writer->out, "\n%s", indent);
}

static void put_key(struct json_writer *writer, const char *key)
{
	if (writer->has_members)
		fputc(',', writer->out);
	writer->has_members = true;
	put_break(writer, "  ");
	fprintf(writer->out, "\"%s\":%s", key, writer->one_line ? "" : " ");
}

struct json_writer json_begin(FILE *out, bool one_line)
{
	fputc('{', out);
	return (struct json_writer){ .out = out, .one_line = one_line };
}

void json_end(struct json_writer *writer)
{
	put_break(writer, "");
	fputs("}\n", writer->out);
}

void json_member(struct json_writer *writer, const char *key, cJSON *value)
{
	put_key(writer, key);
	put_value(writer->out, value);
}

void json_begin_list(struct json_writer *writer, const char *key)
{
	put_key(writer, key);
	fputc('[', writer->out);
	writer->has_items = false;
}

void json_item(struct json_writer *writer, cJSON *value)
{
	if (writer->has_items)
		fputc(',', writer->out);
	writer->has_items = true;
	put_break(writer, "    ");
	put_value(writer->out, value);
}

void json_end_list(struct json_writer *writer)
{
	if (writer->has_items)
		put_break(writer, "  ");
	fputc(']', writer->out);
}

void json_line(FILE *out, cJSON *value)
{
	put_value(out, value);
	fputc('\n', out);
}
