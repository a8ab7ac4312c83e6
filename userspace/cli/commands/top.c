/* `loopscope top`: a live view of Node processes and their workers. */
#include "userspace/report/top/top.h"

#include <unistd.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/top/viewer.h"
#include "userspace/run/board.h"

#define SPAN_DEFAULT_NS (60 * NS_PER_S)
#define ONCE_DEFAULT_NS (2 * NS_PER_S)
#define REFRESH_NS NS_PER_S
/* Before one screen, refreshes only keep memory bounded. */
#define UNSEEN_REFRESH_NS (5 * NS_PER_S)
#define FIRST_REFRESH_NS (300 * NS_PER_MS)
/* For a file or a pipe: no cause is cut, nor put on a line of its own. */
#define UNLIMITED_WIDTH 1000

struct top_command {
	struct live_options live;
	uint64_t duration_ns;
	bool once, json;
	struct board *board;
	struct viewer *viewer; /* NULL if one screen is printed */
	uint64_t refresh_ns; /* when the next is due */
	uint64_t end_ns; /* of a run for one screen; 0 until all processes have been found */
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct top_command *out = settings;

	if (option == 'd')
		return parse_duration(value, &out->duration_ns, d);
	out->once = true;
	return 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "duration", required_argument, NULL, 'd' },
		{ "once", no_argument, NULL, OPTION_LONG_ONLY },
		{ 0 },
	},
	"  -d, --duration TIME     how far back stalls and findings count (60);\n"
	"                          for one screen, how long to watch (2)\n"
	"      --once              print one screen, as it does with --json or with no terminal\n",
	take_option,
};

static const char usage[] =
	"Usage: loopscope top [OPTIONS] [PID...]\n\n"
	"Shows the Node.js processes at or under each PID, or all of them, and their\n"
	"workers, as they come and go: how busy each loop is, its stalls and the latest\n"
	"cause, its heap and its CPU. The arrow keys choose a process, Enter opens its\n"
	"findings and hottest functions, Esc goes back, and q quits.\n";

static int parse(int argc, char **argv, struct top_command *out, struct diag *d)
{
	const struct option_use uses[] = { { &top_target_options, &out->live },
					   { &own_options, out },
					   { &json_option, &out->json } };

	return options_parse(argc, argv, usage, uses, ARRAY_SIZE(uses), d)
		       ?: target_options_take_pids(argc, argv, &out->live, d) ?: process_check_proc(d);
}

static void refresh_board(struct top_command *command)
{
	if (command->viewer)
		viewer_begin_change(command->viewer);
	board_refresh(command->board);
	if (command->viewer)
		viewer_end_change(command->viewer);
	command->refresh_ns = clock_now_ns() + (command->viewer ? REFRESH_NS : UNSEEN_REFRESH_NS);
}

static bool keep_screen_fresh(void *context)
{
	struct top_command *command = context;

	if (clock_now_ns() >= command->refresh_ns)
		refresh_board(command);
	return !viewer_has_ended(command->viewer);
}

static bool await_one_screen(void *context)
{
	struct top_command *command = context;
	uint64_t now_ns = clock_now_ns();

	if (!command->end_ns && !board_is_adopting(command->board))
		command->end_ns = now_ns + command->duration_ns;
	/* The last period is never a short one. */
	if (now_ns >= command->refresh_ns && now_ns + UNSEEN_REFRESH_NS <= command->end_ns)
		refresh_board(command);
	return !command->end_ns || now_ns < command->end_ns;
}

static void print_screen(const struct top_command *command)
{
	const struct overview *overview = board_overview(command->board);
	struct text_style style = style_for(stdout), table_style = style;

	if (command->json) {
		json_top(stdout, overview);
		return;
	}
	if (!isatty(STDOUT_FILENO))
		table_style.width = UNLIMITED_WIDTH;
	text_top_table(stdout, &table_style, overview, NULL);
	/* There is no later chance to ask why. */
	array_for_each(process, &overview->processes) {
		if (overview_state(process) != STATE_CRASHED)
			continue;
		putchar('\n');
		text_top_process(stdout, &style, process);
	}
}

static int watch(struct top_command *command, int stop_fd, struct diag *d)
{
	struct viewer *viewer = command->viewer;
	struct run_plan plan = { .stop_fd = stop_fd,
				 .between_steps = viewer ? keep_screen_fresh : await_one_screen,
				 .context = command };
	uint64_t span_ns = command->duration_ns ?: SPAN_DEFAULT_NS;

	if (!viewer) {
		command->duration_ns = command->duration_ns ?: ONCE_DEFAULT_NS;
		/* With room for the attaches, so that nothing is forgotten. */
		span_ns = command->duration_ns + SPAN_DEFAULT_NS;
	}

	int err = board_start(&command->live, span_ns, &command->board, d);

	if (!err && viewer)
		err = viewer_start(viewer, board_overview(command->board), d);
	if (err)
		return err;
	command->refresh_ns = clock_now_ns() + (viewer ? FIRST_REFRESH_NS : UNSEEN_REFRESH_NS);

	bool targets_ended = board_run(command->board, &plan);

	if (viewer)
		viewer_ask_to_end(viewer);
	refresh_board(command);
	board_stop(command->board);
	return targets_ended ? EXIT_TARGET_GONE : EXIT_DONE;
}

static int run_top(struct top_command *command)
{
	struct diag d;

	run_loop_expect_many_processes();
	privileges_keep(needs_of_live_run(&command->live));
	if (!command->once && !command->json)
		command->viewer = viewer_new();

	int stop_fd = stops_hold_with_hangup();
	int result = watch(command, stop_fd, &d);
	bool had_screen = command->viewer != NULL;

	if (had_screen && !viewer_finish(command->viewer))
		_exit(result < 0 ? EXIT_ERROR : result);
	/* The targets have been let go, so a further Ctrl-C may end a wait for the reader. */
	stops_release(stop_fd);
	if (result == EXIT_TARGET_GONE || (result == EXIT_DONE && !had_screen))
		print_screen(command);
	if (command->board)
		board_free(command->board);
	return result < 0 ? print_failure(&d) : result;
}

int top_command(int argc, char **argv)
{
	struct top_command command = { .live = target_options_default() };
	struct diag d;
	int result = parse(argc, argv, &command, &d);
	int status = result ? status_after(result, &d) : run_top(&command);

	array_free(&command.live.pids);
	return status;
}
