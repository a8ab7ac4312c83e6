/* Reads `loopscope heap --json` back. The file is untrusted, and may have been reformatted. */
#include "userspace/report/json/census.h"

#include <errno.h>

#include "core/text.h"

#define REPORT_MAX_SZ (16 * MIB)
#define HEAPS_MAX 64
/* Sums of many stay far from overflowing. */
#define NUMBER_MAX 1e13

static const cJSON *member(const cJSON *object, const char *key)
{
	return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const char *text_at(const cJSON *object, const char *key)
{
	return cJSON_GetStringValue(member(object, key));
}

static double number_at(const cJSON *object, const char *key)
{
	const cJSON *value = member(object, key);

	return cJSON_IsNumber(value) ? MAX(MIN(value->valuedouble, NUMBER_MAX), -NUMBER_MAX) : 0;
}

static uint64_t count_at(const cJSON *object, const char *key)
{
	return (uint64_t)MAX(number_at(object, key), 0);
}

/* `cnt` - 1 for an unknown name. */
static unsigned int choice_at(const cJSON *object, const char *key, const char *const *names,
			      size_t cnt)
{
	unsigned int choice = 0;

	while (choice + 1 < cnt && !text_equals(text_at(object, key), names[choice]))
		choice++;
	return choice;
}

static struct census_figures figures_at(const cJSON *object)
{
	double cnt = (double)count_at(object, "count"), bytes = (double)count_at(object, "bytes");

	return (struct census_figures){
		(uint64_t)cnt, (uint64_t)MAX(cnt - number_at(object, "growthCount"), 0),
		(uint64_t)bytes, (uint64_t)MAX(bytes - number_at(object, "growthBytes"), 0)
	};
}

static struct census_link_event link_at(const cJSON *object)
{
	struct census_link_event link = {
		.kind = choice_at(object, "kind", link_kind_names, ARRAY_SIZE(link_kind_names)),
		.class_name = text_at(object, "class"),
		.url = text_at(object, "url"),
		.line = (uint32_t)count_at(object, "lineNumber"),
		.cnt = count_at(object, "count"),
		.entry_cnt = count_at(object, "entries"),
		.is_list = cJSON_IsTrue(member(object, "list")),
		.is_container = cJSON_IsTrue(member(object, "container")),
	};

	if (!text_equals(text_at(object, "name"), link.class_name))
		link.name = text_at(object, "name");
	return link;
}

static void read_holder(const cJSON *object, struct heap_census *out)
{
	const cJSON *link;

	census_add_holder(out, (struct census_holder_event){
				       .class_name = text_at(object, "class") ?: "",
				       .url = text_at(object, "url"),
				       .line = (uint32_t)count_at(object, "lineNumber"),
				       .figures = figures_at(object),
				       .rise_cnt = (uint32_t)count_at(object, "rises"),
				       .fall_bytes = count_at(object, "largestFallBytes"),
				       .part_of = cJSON_IsNumber(member(object, "partOf"))
							  ? (uint32_t)count_at(object, "partOf") + 1
							  : 0,
			       });
	cJSON_ArrayForEach(link, member(object, "chain")) census_add_link(out, link_at(link));
}

static void read_census(const cJSON *object, struct heap_census *out)
{
	const cJSON *item;

	out->summary = (struct census_event){
		.basis = choice_at(object, "basis", census_basis_names,
				   ARRAY_SIZE(census_basis_names)),
		.reading_cnt = (uint32_t)count_at(object, "readings"),
		.window_ns = count_at(object, "windowMs") * NS_PER_MS,
		.total = figures_at(object),
	};
	cJSON_ArrayForEach(item, member(object, "classes")) census_add_class(
		out, (struct census_class_event){ .name = text_at(item, "name") ?: "",
						  .url = text_at(item, "url"),
						  .line = (uint32_t)count_at(item, "lineNumber"),
						  .figures = figures_at(item) });
	cJSON_ArrayForEach(item,
			   member(object, "holders")) if (out->holders.cnt < CENSUS_HOLDERS_MAX)
		read_holder(item, out);
}

int json_heap_survey_read(const char *text, size_t sz, const char *label, struct heap_survey *out,
			  struct diag *d)
{
	cJSON *report = sz <= REPORT_MAX_SZ ? cJSON_ParseWithLength(text, sz) : NULL;
	const cJSON *other;
	int err = 0;

	if (!text_equals(text_at(report, "type"), "heap"))
		err = -ENOMSG;
	else if (number_at(report, "schema") > JSON_SCHEMA)
		err = diag_fail(d, -EINVAL,
				"'%.200s' is in a newer format; upgrade loopscope to read it",
				label);
	if (!err) {
		read_census(report, array_push(&out->heaps));
		cJSON_ArrayForEach(other,
				   member(report, "otherHeaps")) if (out->heaps.cnt < HEAPS_MAX)
			read_census(other, array_push(&out->heaps));
	}
	cJSON_Delete(report);
	return err;
}
