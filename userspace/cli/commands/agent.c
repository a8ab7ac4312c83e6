/* `loopscope agent`: records every Node process of a cgroup, a tree or the host, for months. */
#include "userspace/run/agent.h"

#include <errno.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/cli/options/record_options.h"
#include "userspace/cli/otlp_option.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/program.h"
#include "userspace/target/cgroup.h"

struct agent_command {
	struct record_request request;
	struct family_scope scope;
	struct metrics_request metrics_request;
	struct metrics *metrics; /* NULL if none are wanted */
	struct otlp_request otlp;
	struct agent *agent;
	bool is_announced;
};

enum {
	OPTION_CGROUP = OPTION_LONG_ONLY,
	OPTION_ALL
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct family_scope *out = settings;

	if (option == OPTION_ALL) {
		out->whole_host = true;
		return 0;
	}
	if (out->cgroup_path)
		return diag_fail(d, -EINVAL,
				 "--cgroup was given twice; give a group that holds both, or run "
				 "an agent for each");
	out->cgroup_path = value;
	return 0;
}

static const struct option_group scope_options = {
	(const struct option[]){
		{ "cgroup", required_argument, NULL, OPTION_CGROUP },
		{ "all", no_argument, NULL, OPTION_ALL },
		{ 0 },
	},
	"      --cgroup FOLDER     follow this cgroup, and the groups below it\n"
	"      --all               follow every Node.js process of the host\n",
	take_option,
};

static int check_scope(const struct family_scope *scope, struct diag *d)
{
	int given_cnt = (scope->roots.cnt > 0) + (scope->cgroup_path != NULL) + scope->whole_host;
	bool exists = true;
	int err = 0;

	if (given_cnt != 1)
		return diag_fail(d, -EINVAL, "%s; give pids, or --cgroup FOLDER, or --all",
				 given_cnt ? "the agent follows one kind of thing at a time"
					   : "nothing to follow was given");
	array_for_each(pid, &scope->roots) {
		struct process *root = NULL;

		err = err ?: process_open(*pid, &root, d);
		process_free(root);
	}
	if (scope->cgroup_path)
		err = cgroup_members_check(scope->cgroup_path, &exists, d);
	if (!err && !exists)
		warner_say(&stderr_warner, WARNING_OTHER,
			   "there is no cgroup %.200s so far; waiting for it", scope->cgroup_path);
	return err;
}

static const char usage[] =
	"Usage: loopscope agent [OPTIONS] PID... -o DIR\n"
	"       loopscope agent [OPTIONS] --cgroup FOLDER -o DIR\n"
	"       loopscope agent [OPTIONS] --all -o DIR\n\n"
	"Follows the Node.js processes at or under some pids, in a cgroup or on the\n"
	"host, as they come and go. Each gets a recording of its own within DIR, and\n"
	"--max-size is for all of them together, those of earlier runs included.\n";

static int parse(int argc, char **argv, struct agent_command *out, struct diag *d)
{
	const struct option_use own[] = { { &scope_options, &out->scope },
					  { &metrics_option, &out->metrics_request },
					  { &otlp_option, &out->otlp } };

	if (program_dashes(argc, argv))
		return diag_fail(d, -EINVAL,
				 "the agent starts no program; use `loopscope record -o DIR -- "
				 "PROGRAM`, or start it yourself and give the agent its pid");
	out->request.is_for_agent = true;

	int err = record_request_parse(argc, argv, usage, own, ARRAY_SIZE(own), &out->request, d);

	if (err)
		return err;
	out->request.target.children = true;
	out->scope.roots = out->request.target.pids;
	err = process_check_proc(d) ?: check_scope(&out->scope, d);
	return err ?: record_request_check(&out->request, d);
}

static bool publish_status(void *context)
{
	struct agent_command *command = context;
	struct agent_status status = agent_status(command->agent);

	metrics_set_agent_status(command->metrics, status);
	if (!command->is_announced && !status.is_adopting) {
		command->is_announced = true;
		announce_run(&command->request.target, status.process_cnt,
			     command->request.record.path, command->request.duration_ns);
	}
	backlog_pump();
	return true;
}

static int run_agent(struct agent_command *command)
{
	struct live_options *live = &command->request.target;
	struct agent_options options = { live, &command->request.record, command->scope,
					 .log = { print_labelled, "" } };
	struct diag d;

	run_loop_expect_many_processes();
	privileges_keep(needs_of_live_run(live) | NEED_WRITE_FILES);

	int stop_fd = stops_hold_with_hangup();

	live->warner = stderr_warner;
	if (metrics_request_open(&command->metrics_request, live, &command->metrics, &d))
		return print_failure(&d);
	if (command->metrics)
		live->listener = (struct stall_listener){ .on_stall = metrics_add_stall,
							  .on_wake_delay = metrics_add_wake_delay,
							  .on_finding = metrics_note_finding,
							  .context = command->metrics };
	if (otlp_request_open_live(&command->otlp, live, command->metrics, &d) ||
	    agent_start(&options, &command->agent, &d))
		return print_failure(&d);
	backlog_begin();

	struct run_plan plan = { command->request.duration_ns, stop_fd, publish_status,
				 .context = command };
	bool targets_ended = agent_run(command->agent, &plan);

	agent_stop(command->agent);
	/* The targets have been let go, so a further Ctrl-C may end a wait for the disk. */
	stops_release(stop_fd);

	int err = agent_finish(command->agent, &d);

	backlog_end();
	if (err)
		return print_failure(&d);
	if (!targets_ended)
		return EXIT_DONE;
	print_notice("", "all that the agent followed has ended; to outlast a restart, give "
			 "--cgroup or --all");
	return EXIT_TARGET_GONE;
}

int agent_command(int argc, char **argv)
{
	struct agent_command command = { .request = record_request_default() };
	struct diag d;
	int result = parse(argc, argv, &command, &d);
	int status = result ? status_after(result, &d) : run_agent(&command);

	status = otlp_request_close(&command.otlp, status);
	metrics_free(command.metrics);
	array_free(&command.request.target.pids);
	return status;
}
