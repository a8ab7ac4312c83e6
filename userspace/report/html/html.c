/*
 * Fills in web/page.html. The target's text reaches the page in two ways only: inside gzipped
 * base64, which no parser can take for markup, and escaped in the text that stands in where
 * scripts do not run. The policy allows this one script and this one style sheet, by their hashes.
 */
#include "userspace/report/html/html.h"

#include <errno.h>
#include <nettle/base64.h>
#include <nettle/sha2.h>

#include "core/file.h"
#include "userspace/report/json/census.h"
#include "userspace/report/json/memory.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/text/census.h"

#define PLAIN_TEXT_WIDTH 100

EMBED_TEXT(page_template, "userspace/report/html/web/page.html");
/* pages.mk bundles these from web/ and the libraries, into a folder that the assembler searches. */
EMBED_TEXT(page_script, "page.js");
EMBED_TEXT(page_style, "page.css");

int html_check(struct diag *d)
{
	if (page_script[0])
		return 0;
	return diag_fail(
		d, -ENOTSUP,
		"--html and serve need the page's libraries, and this loopscope was built without "
		"them; run scripts/setup build, and make again");
}

static void put_hash(FILE *out, const char *text)
{
	uint8_t digest[SHA256_DIGEST_SIZE];
	char encoded[BASE64_ENCODE_RAW_LENGTH(SHA256_DIGEST_SIZE)];
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, strlen(text), (const uint8_t *)text);
	sha256_digest(&hash, sizeof(digest), digest);
	base64_encode_raw(encoded, sizeof(digest), digest);
	fprintf(out, "'sha256-%.*s'", (int)sizeof(encoded), encoded);
}

static void put_policy(FILE *out)
{
	fputs("default-src 'none'; base-uri 'none'; form-action 'none'; script-src ", out);
	put_hash(out, page_script);
	fputs("; style-src ", out);
	put_hash(out, page_style);
	fputs("; require-trusted-types-for 'script'", out);
}

void html_data(FILE *out, const struct html_content *content)
{
	fputs("{\"version\":\"" LOOPSCOPE_VERSION "\",\"legend\":", out);
	json_line(out, json_legend());
	if (content->report) {
		fputs(",\"report\":", out);
		json_report(out, content->report);
		fputs(",\"allocations\":", out);
		json_line(out, json_allocation_stacks(&content->report->memory.allocations));
	}
	if (content->timeline) {
		fputs(",\"timeline\":", out);
		json_timeline(out, content->timeline);
	}
	if (content->comparison) {
		fputs(",\"comparison\":", out);
		json_line(out, json_comparison(content->comparison));
	}
	if (content->rules) {
		fputs(",\"rules\":", out);
		json_line(out, json_rules(content->rules));
	}
	if (content->baseline) {
		fputs(",\"baseline\":", out);
		json_timeline(out, content->baseline);
	}
	if (content->heaps) {
		fputs(",\"heaps\":", out);
		json_heap_survey(out, content->heaps, content->allocations);
	}
	if (content->allocations) {
		fputs(",\"allocations\":", out);
		json_line(out, json_allocation_stacks(content->allocations));
	}
	if (content->heap_comparison) {
		fputs(",\"heapComparison\":", out);
		json_line(out, json_heap_comparison(content->heap_comparison));
	}
	fputc('}', out);
}

static ssize_t write_escaped(void *page, const char *bytes, size_t sz)
{
	for (size_t i = 0; i < sz; i++) {
		if (bytes[i] == '<' || bytes[i] == '>' || bytes[i] == '&')
			fprintf(page, "&#%d;", bytes[i]);
		else
			fputc(bytes[i], page);
	}
	return (ssize_t)sz;
}

static void put_plain_text(FILE *page, const struct html_content *content)
{
	const struct text_style style = { .width = PLAIN_TEXT_WIDTH, .details = true };
	FILE *out = fopencookie(page, "w", (cookie_io_functions_t){ .write = write_escaped });

	if (!out)
		out_of_memory();
	if (content->report)
		text_report(out, &style, content->report);
	if (content->comparison)
		text_judged_comparison(out, &style, content->comparison, content->rules);
	if (content->heaps)
		text_heap_survey(out, &style, content->heaps, content->allocations);
	if (content->heap_comparison)
		text_heap_comparison(out, &style, content->heap_comparison);
	fclose(out);
}

/* Copies the template up to `mark`, and moves `*rest` past it. */
static void copy_up_to(FILE *out, const char **rest, const char *mark)
{
	const char *found = strstr(*rest, mark);

	fwrite(*rest, 1, (size_t)(found - *rest), out);
	*rest = found + strlen(mark);
}

void html_page(FILE *out, const struct html_content *content)
{
	const char *rest = page_template;

	copy_up_to(out, &rest, "{{policy}}");
	put_policy(out);
	copy_up_to(out, &rest, "{{style}}");
	fputs(page_style, out);
	copy_up_to(out, &rest, "{{text}}");
	put_plain_text(out, content);
	copy_up_to(out, &rest, "{{data}}");

	FILE *packed = gzip_stream_open(out, true);

	html_data(packed, content);
	fclose(packed);
	copy_up_to(out, &rest, "{{script}}");
	fputs(page_script, out);
	fputs(rest, out);
}
