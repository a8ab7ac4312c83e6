#include "userspace/cli/options/record_options.h"

#include <errno.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/cli/console.h"
#include "userspace/cli/program.h"
#include "userspace/recording/time_text.h"

#define MAX_SIZE_DEFAULT (1024 * MIB)
#define MAX_SIZE_MOST (MIB * MIB)
#define RETAIN_MIN_NS NS_PER_S

static int parse_size(const char *text, uint64_t *out_sz, struct diag *d)
{
	static const char *const units[][3] = {
		{ "", "B" },	      { "K", "KB", "KiB" }, { "M", "MB", "MiB" },
		{ "G", "GB", "GiB" }, { "T", "TB", "TiB" },
	};
	char *unit;
	double sz = strtod(text, &unit);

	for (size_t power = 0; power < ARRAY_SIZE(units); power++) {
		for (size_t i = 0; i < ARRAY_SIZE(units[0]) && units[power][i]; i++) {
			if (strcasecmp(unit, units[power][i]) == 0 && sz >= RETENTION_SIZE_MIN &&
			    sz <= MAX_SIZE_MOST) {
				*out_sz = (uint64_t)sz;
				return 0;
			}
		}
		sz *= KIB;
	}
	return diag_fail(d, -EINVAL,
			 "--max-size cannot be '%.60s'; give a size from 64K to 1T, such as 500M",
			 text);
}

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
		return parse_size(value, &out->record.max_sz, d);
	default:
		/* A 7 that is meant as days would wipe all but seven seconds. */
		if (*value && strchr("0123456789.", value[strlen(value) - 1]))
			return diag_fail(
				d, -EINVAL,
				"--retain cannot be '%.60s'; add a unit, as in 7d, 12h or 30m",
				value);
		if (span_parse(value, &out->record.retain_ns) &&
		    out->record.retain_ns >= RETAIN_MIN_NS)
			return 0;
		return diag_fail(d, -EINVAL,
				 "--retain cannot be '%.60s'; give a time from 1s to 3660d, such "
				 "as 30m or 12h",
				 value);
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
