/*
 * Usage: long_run SECONDS [OPTIONS]. Feeds that much of a made-up service to the analysis and the
 * outputs, at once. The options are loopscope's own: --html FILE and the others.
 */
#include "tests/unit/support/busy_service.h"
#include "userspace/analysis/analysis.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/outputs.h"

#define FUNCTION_CNT 8000
#define STACK_CNT 100000

struct listeners {
	struct analysis *analysis;
	struct event_sink tap;
};

static void tell_both(void *context, const struct event *event)
{
	const struct listeners *listeners = context;

	analysis_accept(listeners->analysis, event);
	if (listeners->tap.accept)
		event_send(&listeners->tap, event);
}

static int run(struct outputs *outputs, struct event_sink tap, const char *seconds)
{
	const struct busy_service service = { (unsigned int)strtoul(seconds, NULL, 10),
					      FUNCTION_CNT, STACK_CNT };
	struct listeners listeners = { analysis_new((struct stall_listener){ 0 }), tap };
	struct catalog *catalog = catalog_new();

	busy_service_run(&service, catalog, (struct event_sink){ tell_both, &listeners });

	struct report *report = analysis_finish(listeners.analysis);
	int status = outputs_write(outputs, report, false, EXIT_DONE);

	report_free(report);
	catalog_free(catalog);
	return status;
}

int main(int argc, char **argv)
{
	struct outputs *outputs = outputs_new();
	const struct option_use use = { &output_options, outputs };
	struct event_sink tap = { 0 };
	struct diag d = { "usage: long_run SECONDS [OPTIONS]" };
	bool failed = options_parse(argc, argv, d.message, &use, 1, &d) || optind != argc - 1 ||
		      outputs_open(outputs, false, &tap, &d);
	int status = failed ? print_failure(&d) : run(outputs, tap, argv[optind]);

	outputs_free(outputs);
	return status;
}
