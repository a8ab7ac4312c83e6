/* Resonances in words, in the text report and in JSON. */
#pragma once

#include <cjson/cJSON.h>

#include "userspace/report/text/page.h"

/* The delay, the size of the effect and the cases, in sentences. The caller frees the result. */
char *resonance_message(const struct resonance *resonance);
/* Writes nothing if there are none. */
void text_resonances(struct page *page, const struct report *report);
cJSON *json_resonance(const struct resonance *resonance);
