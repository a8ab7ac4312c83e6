#include "userspace/report/resonance.h"

#include <ctype.h>
#include <math.h>

#include "userspace/analysis/resonance/series.h"
#include "userspace/report/json/values.h"
#include "userspace/report/text/verdict.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

#define SHOWN_MAX 4
/* The test's assumptions do not carry a smaller figure. */
#define P_VALUE_MIN 1e-6
#define P_VALUE_DECIMALS 6

static double shown_p_value(const struct resonance *resonance)
{
	return MAX(resonance->p_value, P_VALUE_MIN);
}

static char *describe_link(const struct resonance *resonance)
{
	const struct leader_kind *leader = &leader_kinds[resonance->leader];
	const char *follower = follower_kinds[resonance->follower].words;

	if (leader->burst_floor)
		return must_format("%c%s come with or before %s, about %s after their start.",
				   toupper(leader->plural[0]), leader->plural + 1, follower,
				   format_duration(resonance->delay_ns).text);
	return must_format("%c%s are followed by %s, %s %s.", toupper(leader->plural[0]),
			   leader->plural + 1, follower,
			   resonance->delay_ns < SERIES_BIN_NS ? "within" : "after about",
			   format_duration(MAX(resonance->delay_ns, SERIES_BIN_NS)).text);
}

static char *describe_effect(const struct resonance *resonance)
{
	return must_format("Up to %s after each, that takes %s on average: %.1f times the %s that "
			   "chance would give. Seen in %s of %s, against %.0f in time-shifted "
			   "copies (p < %.*f).",
			   format_duration(resonance->window_ns).text,
			   format_duration(resonance->observed_ns).text, resonance->lift,
			   format_duration(resonance->expected_ns).text,
			   format_count(resonance->case_cnt).text,
			   format_counted(resonance->leader_cnt, "case").text,
			   resonance->chance_case_cnt, resonance->p_value < 0.001 ? 3 : 2,
			   resonance->p_value < 0.001 ? 0.001
						      : ceil(resonance->p_value * 100) / 100);
}

char *resonance_message(const struct resonance *resonance)
{
	char *link = describe_link(resonance), *effect = describe_effect(resonance);
	char *message =
		must_format("%s %s This is a correlation, not proof of a cause.", link, effect);

	free(link);
	free(effect);
	return message;
}

static void put_resonance(struct page *page, const struct resonance *resonance, bool with_pid)
{
	char *link = describe_link(resonance), *effect = describe_effect(resonance);

	page_begin(page, TEXT_INDENT, TEXT_INDENT + 2);
	page_words(page, INK_STRONG, "%s", link);
	page_words(page, INK_PLAIN, " %s", effect);
	if (with_pid)
		page_words(page, INK_FAINT, " pid %d", resonance->pid);
	page_end(page);
	free(link);
	free(effect);
}

void text_resonances(struct page *page, const struct report *report)
{
	size_t shown_cnt = MIN(report->resonances.cnt, SHOWN_MAX);

	if (!shown_cnt)
		return;
	text_heading(page, "Resonance", "(correlation, not proof of a cause)");
	for (size_t i = 0; i < shown_cnt; i++)
		put_resonance(page, &report->resonances.items[i], report->targets.cnt > 1);
	text_more_row(page, TEXT_INDENT,
		      report->resonances.cnt - shown_cnt + report->omitted.resonances);
}

cJSON *json_resonance(const struct resonance *resonance)
{
	const struct follower_kind *follower = &follower_kinds[resonance->follower];
	cJSON *object = json_object();

	json_add(object, "pid", json_count((uint64_t)resonance->pid));
	json_add(object, "leader", json_text(leader_kinds[resonance->leader].name));
	json_add(object, "follower", json_text(follower->name));
	json_add(object, "followerSource", json_text(source_names[follower->source]));
	json_add(object, "windowMs", json_ms(resonance->window_ns));
	json_add(object, "delayMs", json_ms(resonance->delay_ns));
	json_add(object, "lift", json_rounded(resonance->lift, 2));
	json_add(object, "observedMs", json_ms(resonance->observed_ns));
	json_add(object, "expectedMs", json_ms(resonance->expected_ns));
	json_add(object, "cases", json_count(resonance->case_cnt));
	json_add(object, "expectedCases", json_rounded(resonance->chance_case_cnt, 1));
	json_add(object, "leaderCount", json_count(resonance->leader_cnt));
	json_add(object, "pValue", json_rounded(shown_p_value(resonance), P_VALUE_DECIMALS));
	json_add(object, "message", json_own_text(resonance_message(resonance)));
	return object;
}
