/* Expands the tables of cause.h. */
#include "userspace/analysis/cause.h"

#include "core/text.h"

/* The palette of the pages' style sheet. A row with another colour does not compile. */
static const char BLUE[] = "--blue", BROWN[] = "--brown", GREY[] = "--grey", OLIVE[] = "--olive",
		  ORANGE[] = "--orange", PINK[] = "--pink", RED[] = "--red", TEAL[] = "--teal",
		  VIOLET[] = "--violet", YELLOW[] = "--yellow";

#define AS_SECOND_COLUMN(id, name, ...) [id] = (name),
#define AS_DESCRIPTOR(id, name, colour, traits, percent, busy_percent) \
	[id] = { (colour), (traits), (percent), (busy_percent) },
#define AS_UNIT(id, key, unit) [id] = (unit),

_Static_assert(TERM_CNT <= UINT8_MAX + 1, "a term is kept in a byte");

const char *const cause_names[CAUSE_CNT] = { CAUSES(AS_SECOND_COLUMN) };
const struct cause_descriptor cause_descriptors[CAUSE_CNT] = { CAUSES(AS_DESCRIPTOR) };
const char *const term_names[TERM_CNT] = { TERMS(AS_NAME) };
const char *const evidence_text_keys[EVIDENCE_TEXT_CNT] = { EVIDENCE_TEXTS(AS_NAME) };
const char *const evidence_number_keys[EVIDENCE_NUMBER_CNT] = { EVIDENCE_NUMBERS(
	AS_SECOND_COLUMN) };
const enum evidence_unit evidence_units[EVIDENCE_NUMBER_CNT] = { EVIDENCE_NUMBERS(AS_UNIT) };

bool cause_name_is_machine(const char *name)
{
	for (enum cause cause = CAUSE_FIRST_ENVIRONMENT; cause < CAUSE_CNT; cause++)
		if (text_equals(name, cause_names[cause]))
			return true;
	return false;
}
