#include "userspace/report/wording/input_wording.h"

#include "userspace/report/wording/format.h"

#define MEGA UINT64_C(1000000)

/* What comes before "of 10 elements" or "that grew"; `plain` comes before the bare amount. */
static const struct {
	const char *one, *several, *plain;
} openings[TERM_CNT] = {
	[TERM_JSON_PARSE] = { "of a text", "of texts", "of" },
	[TERM_JSON_STRINGIFY] = { "of an array", "of arrays", NULL },
	[TERM_MATCH] = { "on a subject", "on subjects", NULL },
	[TERM_SORT] = { "sorting an array", "sorting arrays", "sorting" },
	[TERM_SEARCH] = { "searching data", "searching data", "searching" },
	[TERM_SHIFT] = { "shifting an array", "shifting arrays", NULL },
	[TERM_CONCAT] = { "copying an array", "copying arrays", NULL },
	[TERM_ARGUMENT] = { "with an argument", "with arguments", NULL },
};

/* A document is known by its megabytes, and nearly all of JSON is one byte a character. */
static struct figure amount(const struct evidence *evidence, enum evidence_number which,
			    bool with_unit)
{
	uint64_t length = evidence->numbers[which];
	bool is_document = evidence->terms[EVIDENCE_INPUT_OF] == TERM_JSON_PARSE ||
			   evidence->terms[EVIDENCE_INPUT_UNIT] == TERM_BYTES;

	if (is_document && evidence->numbers[EVIDENCE_INPUT_LENGTH] >= MEGA)
		return format_figure("%.*f%s", length < 10 * MEGA, (double)length / MEGA,
				     with_unit ? " MB" : "");
	return format_figure("%s%s%s", format_count(length).text, with_unit ? " " : "",
			     with_unit ? term_names[evidence->terms[EVIDENCE_INPUT_UNIT]] : "");
}

char *input_phrase(const struct evidence *evidence)
{
	__auto_type opening = &openings[evidence->terms[EVIDENCE_INPUT_OF]];

	if (!opening->one)
		return NULL;
	switch (evidence->terms[EVIDENCE_INPUT_TREND]) {
	case TERM_GROWING:
		return must_format("%s that grew from %s to %s", opening->one,
				   amount(evidence, EVIDENCE_INPUT_LEAST, false).text,
				   amount(evidence, EVIDENCE_INPUT_MOST, true).text);
	case TERM_SHRINKING:
		return must_format("%s that shrank from %s to %s", opening->one,
				   amount(evidence, EVIDENCE_INPUT_MOST, false).text,
				   amount(evidence, EVIDENCE_INPUT_LEAST, true).text);
	case TERM_VARYING:
		return must_format("%s of %s to %s", opening->several,
				   amount(evidence, EVIDENCE_INPUT_LEAST, false).text,
				   amount(evidence, EVIDENCE_INPUT_MOST, true).text);
	default:
		return must_format("%s%s %s", opening->plain ?: opening->one,
				   opening->plain ? "" : " of",
				   amount(evidence, EVIDENCE_INPUT_LENGTH, true).text);
	}
}

char *input_clause(const struct evidence *evidence)
{
	enum term of = evidence->terms[EVIDENCE_INPUT_OF];
	char *phrase = input_phrase(evidence);

	if (of == TERM_JSON_PARSE || of == TERM_JSON_STRINGIFY)
		return format_join(must_strdup(term_names[of]), " ", phrase);
	return of == TERM_MATCH ? format_join(must_strdup("matching"), " ", phrase) : phrase;
}

char *growth_sentence(const struct evidence *evidence)
{
	switch (evidence->terms[EVIDENCE_TIME_GROWTH]) {
	case TERM_SUPERLINEAR:
		return must_strdup("Its time grows faster than its input.");
	case TERM_LINEAR:
		return must_strdup("Its time grows in step with its input.");
	default:
		return NULL;
	}
}
