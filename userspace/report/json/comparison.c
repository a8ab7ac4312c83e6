/* A comparison as JSON. */
#include <math.h>

#include "userspace/report/json/values.h"
#include "userspace/report/view.h"

#define DECIMALS 3

static cJSON *figure_value(double value)
{
	return isnan(value) ? json_text(NULL) : json_rounded(value, DECIMALS);
}

static cJSON *run_value(const struct digest *run)
{
	cJSON *object = json_object();

	json_add(object, "label", json_text(run->label));
	json_add(object, "engine", json_text(run->engine));
	json_add(object, "durationMs", figure_value(run->duration_ms));
	json_add(object, "thresholdMs", figure_value(run->threshold_ms));
	return object;
}

static cJSON *metrics_value(const struct comparison *comparison)
{
	static const char *const units[] = { [UNIT_PER_MINUTE] = "/min",
					     [UNIT_PERCENT] = "%",
					     [UNIT_MS] = "ms",
					     [UNIT_BYTES_PER_S] = "B/s" };
	cJSON *metrics = json_object();

	for (enum metric i = 0; i < METRIC_CNT; i++) {
		cJSON *object = json_add(metrics, metric_kinds[i].key, json_object());

		json_add(object, "title", json_text(metric_kinds[i].title));
		json_add(object, "unit", json_text(units[metric_kinds[i].unit]));
		json_add(object, "before", figure_value(comparison->before_figures[i]));
		json_add(object, "after", figure_value(comparison->after_figures[i]));
		json_add(object, "status", json_text(change_names[comparison->metrics[i]]));
	}
	return metrics;
}

static cJSON *frame_value(const struct digest_frame *frame)
{
	cJSON *object = json_object();

	json_add(object, "functionName", json_text(frame->name));
	json_add(object, "url", json_text(frame->url));
	json_add(object, "lineNumber", json_count(frame->line));
	return object;
}

static cJSON *side_value(const struct digest_function *function, double percent)
{
	if (!function)
		return json_text(NULL);

	cJSON *object = json_object();

	json_add(object, "selfTimeMs", figure_value(function->self_ms));
	json_add(object, "percentage", figure_value(percent));
	json_add(object, "stack", json_array_of(frame, &function->stack, frame_value(frame)));
	return object;
}

static cJSON *function_value(const struct function_change *change)
{
	cJSON *object = frame_value(&(change->after ?: change->before)->frame);

	json_add(object, "status", json_text(change_names[change->change]));
	json_add(object, "before", side_value(change->before, change->before_percent));
	json_add(object, "after", side_value(change->after, change->after_percent));
	return object;
}

static cJSON *patterns_value(const struct comparison *comparison, enum change wanted)
{
	cJSON *array = json_array();

	array_for_each(entry, &comparison->patterns) {
		if (entry->change != wanted)
			continue;

		cJSON *object = json_append(array, json_object());

		json_add(object, "type", json_text(entry->pattern->type));
		json_add(object, "functionName", json_text(entry->pattern->culprit.name));
		if (entry->pattern->route[0]) {
			json_add(object, "method", json_text(entry->pattern->method));
			json_add(object, "route", json_text(entry->pattern->route));
		}
		json_add(object, "location", json_text(entry->pattern->location));
	}
	return array;
}

static cJSON *route_side_value(const struct digest_route *route)
{
	if (!route)
		return json_text(NULL);

	cJSON *object = json_object();

	json_add(object, "count", figure_value(route->cnt));
	json_add(object, "failed", figure_value(route->failed_cnt));
	json_add(object, "unanswered", figure_value(route->unanswered_cnt));
	for (size_t i = 0; i < ROUTE_PERCENTILE_CNT; i++)
		json_add(object, route_percentile_keys[i],
			 figure_value(route->timed_cnt ? route->ms[i] : NAN));
	return object;
}

static cJSON *route_value(const struct route_change *change)
{
	const struct digest_route *route = change->after ?: change->before;
	cJSON *object = json_object();

	json_add(object, "method", json_text(route->method[0] ? route->method : NULL));
	json_add(object, "route", json_text(route->route));
	json_add(object, "status", json_text(change_names[change->change]));
	json_add(object, "before", route_side_value(change->before));
	json_add(object, "after", route_side_value(change->after));
	return object;
}

cJSON *json_comparison(const struct comparison *comparison)
{
	cJSON *object = json_object(), *part;

	json_add(object, "schema", json_count(JSON_SCHEMA));
	json_add(object, "outcome", json_text(change_names[comparison->outcome]));
	json_add(object, "before", run_value(comparison->before));
	json_add(object, "after", run_value(comparison->after));
	json_add(object, "metrics", metrics_value(comparison));
	part = json_add(object, "patterns", json_object());
	json_add(part, "newIssues", patterns_value(comparison, CHANGE_NEW));
	json_add(part, "resolved", patterns_value(comparison, CHANGE_GONE));
	json_add(part, "persistent", patterns_value(comparison, CHANGE_NONE));
	json_add(part, "unknown", patterns_value(comparison, CHANGE_UNKNOWN));
	json_add(object, "functions",
		 json_array_of(function, &comparison->functions, function_value(function)));
	json_add(object, "routes", json_array_of(route, &comparison->routes, route_value(route)));
	json_add(object, "caveats",
		 json_array_of(caveat, &comparison->caveats, json_text(*caveat)));
	return object;
}
