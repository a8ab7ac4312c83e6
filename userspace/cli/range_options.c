#include "userspace/cli/range_options.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "userspace/pipeline/replay.h"

enum {
	OPTION_FROM = OPTION_LONG_ONLY,
	OPTION_TO,
	OPTION_THREAD,
	OPTION_STALL,
	OPTION_FULL
};

static int parse_id(const char *flag, const char *text, uint64_t *out, struct diag *d)
{
	*out = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (*out < 1 || *out > INT_MAX)
		return diag_fail(d, -EINVAL,
				 "%s cannot be '%.60s'; give a number that the whole report shows",
				 flag, text);
	return 0;
}

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct replay_options *out = settings;
	uint64_t tid;
	int err = 0;

	if (option == OPTION_FROM) {
		out->from = value;
	} else if (option == OPTION_TO) {
		out->to = value;
	} else if (option == OPTION_THREAD) {
		err = parse_id("--thread", value, &tid, d);
		out->tid = (pid_t)tid;
	} else if (option == OPTION_STALL) {
		err = parse_id("--stall", value, &out->stall_id, d);
	} else {
		out->every_event = true;
	}
	return err;
}

const struct option_group range_options = {
	(const struct option[]){
		{ "from", required_argument, NULL, OPTION_FROM },
		{ "to", required_argument, NULL, OPTION_TO },
		{ "thread", required_argument, NULL, OPTION_THREAD },
		{ "stall", required_argument, NULL, OPTION_STALL },
		{ "full", no_argument, NULL, OPTION_FULL },
		{ 0 },
	},
	"      --from TIME         start at an offset (90s, 1h30m; -5m from the end), or at a\n"
	"                          wall time (03:15, 2026-12-25T03:15:20Z)\n"
	"      --to TIME           end there\n"
	"      --thread TID        only this thread's loop\n"
	"      --stall N           only the stall with this id\n"
	"      --full              read every event of a long range, not its summaries\n",
	take_option,
};
