/* The options of the commands that read a recording. */
#include <limits.h>

#include "core/mask/mask.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/run/replay.h"

#define STALL_ID_MAX 999999999999999UL

enum {
	OPTION_FROM = OPTION_LONG_ONLY,
	OPTION_TO,
	OPTION_THREAD,
	OPTION_STALL,
	OPTION_FULL,
	OPTION_SERVICE,
};

#define SERVICE_OPTION                                             \
	{                                                          \
		"service", required_argument, NULL, OPTION_SERVICE \
	}
#define SERVICE_HELP \
	"      --service NAME      which one, of a folder with the recordings of several\n"

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct replay_options *out = settings;
	unsigned long tid;
	int err = 0;

	if (option == OPTION_FROM) {
		out->from = value;
	} else if (option == OPTION_TO) {
		out->to = value;
	} else if (option == OPTION_THREAD) {
		err = parse_whole_number("--thread", value, 1, INT_MAX, &tid, d);
		out->tid = (pid_t)tid;
	} else if (option == OPTION_STALL) {
		err = parse_whole_number("--stall", value, 1, STALL_ID_MAX, &out->stall_id, d);
	} else if (option == OPTION_SERVICE) {
		out->service = value;
	} else {
		out->every_event = true;
	}
	return err;
}

const struct option_group range_options = {
	(const struct option[]){
		SERVICE_OPTION,
		{ "from", required_argument, NULL, OPTION_FROM },
		{ "to", required_argument, NULL, OPTION_TO },
		{ "thread", required_argument, NULL, OPTION_THREAD },
		{ "stall", required_argument, NULL, OPTION_STALL },
		{ "full", no_argument, NULL, OPTION_FULL },
		{ 0 },
	},
	SERVICE_HELP
	"      --from TIME         start at an offset (90s, 1h30m; -5m from the end), or at a\n"
	"                          wall time (03:15, 2026-12-25T03:15:20Z)\n"
	"      --to TIME           end there\n"
	"      --thread TID        only this thread's loop\n"
	"      --stall ID          only the stall with this id\n"
	"      --full              read every event of a long range, not its summaries\n",
	take_option,
};

const struct option_group recorded_service_option = {
	(const struct option[]){ SERVICE_OPTION, { 0 } },
	SERVICE_HELP,
	take_option,
};

static int take_unmasked(void *settings, int option, const char *value, struct diag *d)
{
	(void)settings, (void)option, (void)value, (void)d;
	mask_turn_off();
	return 0;
}

const struct option_group unmasked_option = {
	(const struct option[]){ { "unmasked", no_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --unmasked          show the secrets that an older loopscope has stored\n",
	take_unmasked,
};
