#include "core/typed/trace_id.h"

#include <stdio.h>

#include "core/memory.h"
#include "core/text.h"

#define TRACEPARENT_SZ 55
#define HEX_ID_SZ 32
#define HEX "[0-9a-fA-F]"

static const char *const labels[] = {
	"traceparent", "x-request-id", "traceid",    "trace_id",   "trace-id",
	"trace.id",    "trace id",     "request_id", "request-id", "requestid",
};

static const char *after_label(const char *text)
{
	const char *name = text + strspn(text, "\"'");

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		size_t sz = strlen(labels[i]);

		if (strncasecmp(name, labels[i], sz) != 0)
			continue;

		const char *sign = name + sz + strspn(name + sz, "\"' ");

		if (*sign == ':' || *sign == '=')
			return sign + 1;
	}
	return text;
}

struct typed_text typed_trace_id(const char *text)
{
	struct typed_text line = typed_clean(text), parent = { "" };
	size_t sz = strlen(line.text);
	char flags;

	/* A member of a JSON object ends so. */
	if (sz >= 2 && line.text[sz - 1] == ',' && strchr("\"'", line.text[sz - 2]))
		line.text[sz - 1] = '\0';

	const char *rest = after_label(line.text);

	/* To typed_clean(), `"trace_id": "…"` was one quoted value, so a quote may have no partner.
	 */
	if (rest != line.text) {
		rest += strspn(rest, "\"' ");
		line.text[(size_t)(rest - line.text) + strcspn(rest, "\"'")] = '\0';
	}

	struct typed_text value = typed_clean(rest);

	if (strlen(value.text) >= TRACEPARENT_SZ &&
	    sscanf(value.text, "%*2" HEX "-%32" HEX "-%*16" HEX "-%c", parent.text, &flags) == 2 &&
	    strlen(parent.text) == HEX_ID_SZ)
		return parent;
	return value;
}
