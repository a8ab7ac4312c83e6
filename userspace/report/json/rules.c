/* The results of CI rules as JSON. */
#include "userspace/report/json/sections.h"
#include "userspace/report/wording/rule_wording.h"

static cJSON *result_value(const struct rules *rules, const struct rule_result *result)
{
	cJSON *object = json_object();

	json_add(object, "rule", json_own_text(wording_rule(result)));
	json_add(object, "outcome", json_text(rule_outcome_names[rule_result_outcome(result)]));
	json_add(object, "reason", json_text(rule_reason_names[result->reason]));
	json_add(object, "message", json_own_text(wording_rule_reason(rules, result)));
	return object;
}

cJSON *json_rules(const struct rule_results *results)
{
	return json_array_of(result, &results->list, result_value(results->rules, result));
}
