#include "userspace/server/site/selection.h"

#include <errno.h>

#include "core/clock.h"
#include "core/text.h"

/* The year 2100. */
#define WALL_MAX_MS UINT64_C(4102444800000)
/* A shard ends after an hour. */
#define UNFINISHED_SHARD_MAX_NS (3700 * NS_PER_S)

static const char *parameter_or_null(const struct exchange *exchange, const char *name)
{
	const char *text = exchange_parameter(exchange, name);

	return text && *text ? text : NULL;
}

static int parse_time(const struct exchange *exchange, const char *name, uint64_t *out_ms,
		      struct diag *d)
{
	const char *text = parameter_or_null(exchange, name);

	*out_ms = text ? strtoull(text, NULL, 10) : 0;
	if (!text || (!text[strspn(text, "0123456789")] && *out_ms && *out_ms <= WALL_MAX_MS))
		return 0;
	return diag_fail(d, -EINVAL,
			 "%s cannot be '%.60s'; give whole milliseconds since 1970, before 2100",
			 name, text);
}

int range_parse(const struct exchange *exchange, const char *from_name, const char *to_name,
		struct wall_range *out, struct diag *d)
{
	int err = parse_time(exchange, from_name, &out->from_ms, d)
			  ?: parse_time(exchange, to_name, &out->to_ms, d);

	if (!err && out->to_ms && out->from_ms >= out->to_ms)
		return diag_fail(d, -EINVAL,
				 "that range is empty; its start must come before its end");
	return err;
}

int selection_parse(const struct exchange *exchange, struct selection *out, struct diag *d)
{
	out->service = parameter_or_null(exchange, "service");
	out->host = parameter_or_null(exchange, "host");
	out->recording = parameter_or_null(exchange, "recording");
	return range_parse(exchange, "from", "to", &out->range, d);
}

static bool may_overlap(const struct recording_label *label, struct wall_range range)
{
	uint64_t end_ns = label->end_wall_ns + (label->ended ? 0 : UNFINISHED_SHARD_MAX_NS);

	return (!range.to_ms || label->start_wall_ns < range.to_ms * NS_PER_MS) &&
	       (!label->end_wall_ns || end_ns > range.from_ms * NS_PER_MS);
}

bool selection_may_have(const struct selection *selection, const struct library_entry *entry)
{
	return (!selection->recording || text_equals(entry->name, selection->recording)) &&
	       (!selection->host || text_equals(entry->label.host, selection->host)) &&
	       may_overlap(&entry->label, selection->range);
}

struct excerpt excerpt_of(const struct library_entry *entry, struct wall_range range,
			  const char *service)
{
	struct excerpt excerpt = { .range = range };

	memcpy(excerpt.path, entry->path, sizeof(excerpt.path));
	text_copy_valid(excerpt.service, sizeof(excerpt.service), service ?: "");
	if (range.from_ms * NS_PER_MS <= entry->label.start_wall_ns)
		excerpt.range.from_ms = 0;
	if (entry->label.ended && range.to_ms * NS_PER_MS >= entry->label.end_wall_ns)
		excerpt.range.to_ms = 0;
	return excerpt;
}
