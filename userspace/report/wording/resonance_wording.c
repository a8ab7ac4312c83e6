/* Says in words that one kind of event keeps following another. */
#include "userspace/report/wording/wording.h"

#include <ctype.h>
#include <math.h>

#include "userspace/analysis/resonance/series.h"

char *resonance_link(const struct resonance *resonance)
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

char *resonance_effect(const struct resonance *resonance)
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
	char *text = format_join(resonance_link(resonance), " ", resonance_effect(resonance));

	return format_append(&text, " This is a correlation, not proof of a cause.");
}
