/* `loopscope ps`: which processes there are to watch. */
#include <errno.h>

#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/common_options.h"
#include "userspace/report/process_table.h"
#include "userspace/target/census.h"

static int parse_root(int argc, char **argv, pid_t *root, struct diag *d)
{
	if (argc - optind > 1)
		return diag_fail(d, -EINVAL,
				 "ps takes one pid at most; leave it out to list all processes");
	return optind < argc ? parse_pid(argv[optind], root, d) : 0;
}

static void print_listing(const struct process_listing *listing, bool json)
{
	struct text_style style = style_for(stdout);

	if (json)
		json_process_table(stdout, listing);
	else
		text_process_table(stdout, &style, listing);
	fflush(stdout);
	if (listing->denied_cnt)
		fprintf(stderr,
			"loopscope: warning: no permission to look into %zu process%s; run "
			"loopscope "
			"as root (sudo) to see all\n",
			listing->denied_cnt, listing->denied_cnt == 1 ? "" : "es");
}

int ps_command(int argc, char **argv)
{
	bool json = false, help = false;
	const struct option_use uses[] = { { &json_option, &json }, { &help_option, &help } };
	struct process_listing listing;
	pid_t root = 0;
	struct diag d;

	if (options_parse(argc, argv, uses, ARRAY_SIZE(uses), &d))
		return print_failure(&d);
	if (help) {
		puts("Usage: loopscope ps [OPTIONS] [PID]\n\n"
		     "Lists the Node.js processes at or under PID, or all of them, the busiest "
		     "first.\n"
		     "It only reads /proc.\n");
		options_help(stdout, uses, ARRAY_SIZE(uses));
		return finish_output(EXIT_DONE);
	}
	if (parse_root(argc, argv, &root, &d) || census_take(root, &listing, &d))
		return print_failure(&d);
	print_listing(&listing, json);
	census_release(&listing);
	return finish_output(EXIT_DONE);
}
