#include "userspace/cli/options/record_options.h"

#include <errno.h>

#include "core/clock.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/cli/program.h"

#define MAX_SIZE_DEFAULT (1024 * MIB)
#define MAX_SIZE_MOST (MIB * MIB)

/* It takes no bare number: a 7 that is meant as days would wipe all but seven seconds. */
static const struct time_limits retain_limits = { 0, NS_PER_S, NS_PER_S * 3600 * 24 * 3660 };

enum {
	OPTION_MAX_SIZE = OPTION_LONG_ONLY,
	OPTION_RETAIN
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct record_request *out = settings;

	switch (option) {
	case 'o':
		out->record.path = value;
		return 0;
	case 'd':
		return parse_duration(value, &out->duration_ns, d);
	case OPTION_MAX_SIZE:
		return parse_size("--max-size", value, RETENTION_SIZE_MIN, MAX_SIZE_MOST,
				  &out->record.max_sz, d);
	default:
		return parse_time_length("--retain", value, retain_limits, &out->record.retain_ns,
					 d);
	}
}

static const struct option_group record_option_group = {
	(const struct option[]){
		{ "output", required_argument, NULL, 'o' },
		{ "duration", required_argument, NULL, 'd' },
		{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
		{ "retain", required_argument, NULL, OPTION_RETAIN },
		{ 0 },
	},
	"  -o, --output DIR        the folder to record to; it is made if need be\n"
	"  -d, --duration TIME     how long to record, in seconds or as in 5m (until Ctrl-C)\n"
	"      --max-size SIZE     near it, keep fewer samples; at it, drop the oldest (1G)\n"
	"      --retain TIME       drop what is older than this, such as 12h\n",
	take_option,
};

struct record_request record_request_default(void)
{
	return (struct record_request){ target_options_default(),
					.record = { .max_sz = MAX_SIZE_DEFAULT,
						    .warner = stderr_warner } };
}

int record_request_parse(int argc, char **argv, const char *usage, const struct option_use *own,
			 size_t own_cnt, struct record_request *out, struct diag *d)
{
	ARRAY_OF(struct option_use) uses = { 0 };

	*array_push(&uses) = (struct option_use){ &record_option_group, out };
	for (size_t i = 0; i < own_cnt; i++)
		*array_push(&uses) = own[i];
	*array_push(&uses) =
		(struct option_use){ out->is_for_agent ? &agent_target_options : &target_options,
				     &out->target };

	int err = options_parse(argc, argv, usage, uses.items, uses.cnt, d);

	array_free(&uses);
	err = err ?: program_refuse_bare("record -o DIR ", argc - optind, argv + optind, d);
	return err ?: target_options_take_pids(argc, argv, &out->target, d);
}

int record_request_check(const struct record_request *request, struct diag *d)
{
	if (!request->record.path)
		return diag_fail(d, -EINVAL, "no folder to record to was given; add -o DIR");
	return 0;
}
