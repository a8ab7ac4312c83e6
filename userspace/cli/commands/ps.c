/* `loopscope ps`: which processes there are to watch. */

#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/target/process_list.h"
#include "userspace/target/rights.h"

static int list(const struct one_process_command *command, struct diag *d)
{
	struct text_style style = style_for(stdout);
	struct process_listing listing;
	int err = process_list_take(command->pid, &listing, d);

	if (err)
		return err;
	if (command->json)
		json_process_table(stdout, &listing);
	else
		text_process_table(stdout, &style, &listing);
	fflush(stdout);
	if (listing.denied_cnt)
		warner_say(&stderr_warner, WARNING_RIGHTS,
			   "no permission to look into %zu process%s; %s", listing.denied_cnt,
			   listing.denied_cnt == 1 ? "" : "es",
			   rights_advice(GUARDED_CALL_CNT).message);
	process_list_release(&listing);
	return 0;
}

int ps_command(int argc, char **argv)
{
	struct one_process_command command = {
		.usage = "Usage: loopscope ps [OPTIONS] [PID]\n\n"
			 "Lists the Node.js processes at or under PID, or all of them, the\n"
			 "busiest first. It only reads /proc.\n",
		.pid_is_optional = true,
	};
	struct diag d;

	return status_after(one_process_parse(argc, argv, &command, &d) ?: list(&command, &d), &d);
}
