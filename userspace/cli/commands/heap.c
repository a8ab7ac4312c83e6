/* `loopscope heap PID`: what fills the heap, what grows, who holds it and which line makes it. */
#include <poll.h>

#include "userspace/capture/heap/heap_survey.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/cli/output_file.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/privileges.h"
#include "userspace/report/html/html.h"
#include "userspace/report/json/census.h"
#include "userspace/report/text/census.h"
#include "userspace/run/allocation_watch.h"

#define WINDOW_DEFAULT_NS (6 * NS_PER_S)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define LOGGED_INTERVAL_NS (10 * NS_PER_S)
#define ERASE_LINE "\r\033[K"

struct heap_options {
	uint64_t window_ns;
	struct output_file page, markdown;
	bool is_once, without_sites;
};

enum {
	OPTION_HTML = OPTION_LONG_ONLY,
	OPTION_ONCE,
	OPTION_NO_SITES,
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct heap_options *out = settings;

	out->is_once |= option == OPTION_ONCE;
	out->without_sites |= option == OPTION_NO_SITES;
	if (option == OPTION_HTML)
		out->page.path = value;
	return option == 'd' ? parse_duration(value, &out->window_ns, d) : 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "duration", required_argument, NULL, 'd' },
		{ "once", no_argument, NULL, OPTION_ONCE },
		{ "no-sites", no_argument, NULL, OPTION_NO_SITES },
		{ "html", required_argument, NULL, OPTION_HTML },
		{ 0 },
	},
	"  -d, --duration TIME     from the first reading to the last, in seconds or as\n"
	"                          in 5m (6); a slow leak needs longer\n"
	"      --once              take one reading: sizes and holders, but no growth\n"
	"      --no-sites          place no probes, and so name no allocating line\n"
	"      --html FILE         also write a page with every class and holder\n",
	take_option,
};

struct heap_run {
	pid_t pid;
	int stop_fd;
	bool is_on_terminal, wants_sites, has_waited;
	enum survey_stage stage;
	uint64_t window_ns, next_shown_ns;
	struct allocation_watch *watch;
	struct diag why_no_sites;
};

static const char *line_start(const struct heap_run *run)
{
	return run->is_on_terminal ? ERASE_LINE : "";
}

static void show_progress(struct heap_run *run, const struct survey_progress *progress)
{
	static const char *const stages[] = {
		[SURVEY_PREPARING] = "preparing",
		[SURVEY_COUNTING] = "counting objects",
		[SURVEY_TRACING] = "finding holders",
		[SURVEY_WAITING] = "waiting for the next",
	};

	if (clock_now_ns() < run->next_shown_ns)
		return;
	run->next_shown_ns =
		clock_now_ns() + (run->is_on_terminal ? PROGRESS_INTERVAL_NS : LOGGED_INTERVAL_NS);
	print_progress("%sReading %u: %s, %u%%%s", line_start(run), progress->reading,
		       stages[progress->stage], progress->percent, run->is_on_terminal ? "" : "\n");
}

static void announce_stage(struct heap_run *run, enum survey_stage stage)
{
	/* Only once the heap has proved readable, so that a refusal is the only message. */
	if (run->stage == SURVEY_PREPARING) {
		fprintf(stderr, "Reading the heap of process %d, which is not paused\n", run->pid);
		run->next_shown_ns =
			clock_now_ns() + (run->is_on_terminal ? 0 : LOGGED_INTERVAL_NS);
		if (run->wants_sites)
			allocation_watch_start(run->pid, &run->watch, &run->why_no_sites);
	}
	if (stage == SURVEY_WAITING && !run->has_waited)
		fprintf(stderr, "%sWaiting for growth, over %g s (Ctrl-C ends early)\n",
			line_start(run), ns_to_ms(run->window_ns) / 1000);
	run->has_waited |= stage == SURVEY_WAITING;
	run->stage = stage;
}

static bool go_on(void *context, const struct survey_progress *progress)
{
	struct heap_run *run = context;

	if (progress->stage != run->stage)
		announce_stage(run, progress->stage);
	if (progress->stage != SURVEY_PREPARING)
		show_progress(run, progress);
	return poll(&(struct pollfd){ run->stop_fd, POLLIN, 0 }, 1, 0) <= 0;
}

static int show(const struct one_process_command *command, struct heap_options *options,
		const struct html_content *content, struct diag *d)
{
	struct text_style style = style_for(stdout);

	if (command->json)
		json_heap_survey(stdout, content->heaps, content->allocations);
	else if (!markdown_is_on_stdout(&options->markdown))
		text_heap_survey(stdout, &style, content->heaps, content->allocations);

	int err = markdown_write(&options->markdown, d, text_heap_survey, content->heaps,
				 content->allocations);

	return err ?: outputs_write_page(&options->page, content, d);
}

static int survey(const struct one_process_command *command, struct heap_options *options)
{
	struct heap_run run = { .pid = command->pid,
				.stop_fd = stops_hold(),
				.is_on_terminal = style_for(stderr).colour,
				.wants_sites = !options->without_sites,
				.window_ns = options->window_ns };
	const struct heap_survey_options wanted = { .pid = command->pid,
						    .window_ns = options->window_ns,
						    .go_on = go_on,
						    .context = &run };
	struct heap_survey result = { 0 };
	struct html_content content = { .heaps = &result };
	struct diag d;
	int err = options->page.path
			  ? html_check(&d) ?: output_file_open(&options->page, "html", &d)
			  : 0;

	err = err ?: markdown_open_beside(&options->markdown, &options->page, command->json, &d);
	err = err ?: heap_survey_take(&wanted, &result, &d);
	content.allocations = run.watch ? allocation_watch_stop(run.watch) : NULL;
	stops_release(run.stop_fd);
	fputs(line_start(&run), stderr);
	if (!run.watch && run.why_no_sites.message[0]) {
		char *text = must_format("no allocation sites: %s", run.why_no_sites.message);

		warning_list_add(&result.warnings, (struct warning){ WARNING_ENGINE, text });
		free(text);
	}
	err = err ?: show(command, options, &content, &d);

	int status = result.exited ? EXIT_TARGET_GONE : EXIT_DONE;

	output_file_abandon(&options->page);
	output_file_abandon(&options->markdown);
	allocation_watch_free(run.watch);
	heap_survey_release(&result);
	return err ? print_failure(&d) : status;
}

int heap_command(int argc, char **argv)
{
	struct heap_options options = { .window_ns = WINDOW_DEFAULT_NS };
	struct one_process_command command = {
		.usage = "Usage: loopscope heap [OPTIONS] PID\n\n"
			 "Shows what fills the heaps of the main thread and the workers, what "
			 "grows,\n"
			 "who holds it and which line allocates it. The process is not paused, and "
			 "no\n"
			 "collection is forced. No string's content and no key of data is shown.\n",
		.own = { &own_options, &options },
		.more = { &markdown_option, &options.markdown },
	};
	struct diag d;
	int result = one_process_parse(argc, argv, &command, &d);

	if (result)
		return status_after(result, &d);
	if (options.is_once) {
		options.window_ns = 0;
		options.without_sites = true;
	}
	privileges_keep(NEED_READ_FILES | NEED_READ_PROCESSES |
			(options.without_sites ? 0 : NEED_BPF) |
			(options.page.path || options.markdown.path ? NEEDS_OUTPUT : 0));
	return survey(&command, &options);
}
