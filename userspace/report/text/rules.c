/* The results of CI rules as text. */
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/rule_wording.h"

#define RESULTS_PER_RULE_MAX 5

static const struct {
	const char *label;
	enum ink ink;
} outcomes[RULE_OUTCOME_CNT] = {
	[RULE_PASSED] = { "PASSED", INK_GOOD },
	[RULE_CRASHED] = { "FAILED", INK_ALARM },
	[RULE_UNSURE] = { "UNSURE", INK_WARNING },
	[RULE_FAILED] = { "FAILED", INK_ALARM },
};

static void put_result(struct page *page, const struct rules *rules,
		       const struct rule_result *result)
{
	enum rule_outcome outcome = rule_result_outcome(result);

	page_begin(page, TEXT_INDENT, TEXT_DEEP_INDENT);
	page_label(page, outcomes[outcome].ink, outcomes[outcome].label);
	page_own_words(page, INK_CODE, wording_rule(result));
	page_words(page, INK_PLAIN, ": ");
	page_own_words(page, INK_PLAIN, wording_rule_reason(rules, result));
	page_end(page);
}

void text_rules(struct page *page, const struct rule_results *results)
{
	size_t rank = 0, left_out_cnt = 0;

	if (!results || !results->list.cnt)
		return;
	text_heading(page, "Rules", "");
	/* The worst come first, so that a rule's reason for failing is never among the rest. */
	for (enum rule_outcome outcome = RULE_OUTCOME_CNT; outcome-- > 0;) {
		const struct rule_result *last = NULL;

		array_for_each(result, &results->list) {
			if (rule_result_outcome(result) != outcome)
				continue;
			if (!last || last->kind != result->kind || last->budget != result->budget)
				rank = 0;
			last = result;
			if (rank++ < RESULTS_PER_RULE_MAX)
				put_result(page, results->rules, result);
			else
				left_out_cnt++;
		}
	}
	text_more_row(page, TEXT_INDENT, left_out_cnt);
}
