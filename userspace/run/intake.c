#include "userspace/run/intake.h"

#include "core/clock.h"
#include "core/mask/mask.h"

static void accept_event(void *context, const struct event *event)
{
	struct intake *intake = context;
	struct event masked = *event;
	struct mask_room room;

	if (event->kind == EVENT_PROCESS && intake->options->service)
		masked.process.service = intake->options->service;
	mask_event(&masked, &room);
	if (intake->wait_watch)
		wait_watch_accept(intake->wait_watch, &masked);
	analysis_accept(intake->analysis, &masked);
	memory_watch_accept(&intake->memory_watch, intake->analysis, &masked);
	if (intake->options->tap.accept)
		event_send(&intake->options->tap, &masked);
	if (event->kind == EVENT_WATERMARK)
		intake_check_catalog(intake);
}

static void accept_captured(void *context, const struct event *event)
{
	map_wait_accept(context, event);
}

static void send_warning(const struct intake *intake, struct warning warning)
{
	event_send(&intake->sink,
		   &(struct event){ .kind = EVENT_WARNING,
				    .time_ns = intake->end_ns ? intake->end_ns : clock_now_ns(),
				    .warning = warning });
}

/* A warning before the run begins is held back, since the run's event must be first. */
void intake_warn(struct intake *intake, const struct warner *listener, struct warning warning)
{
	struct diag masked;

	mask_copy(MASK_NAME, masked.message, sizeof(masked.message), warning.text);
	warning.text = masked.message;
	warner_pass(listener, warning);
	if (intake->run.time_ns)
		send_warning(intake, warning);
	else
		warning_list_add(&intake->early_warnings, warning);
}

static void accept_warning(void *context, struct warning warning)
{
	struct intake *intake = context;

	intake_warn(intake, &intake->options->warner, warning);
}

void intake_init(struct intake *intake, const struct live_options *options,
		 struct kernel_symbols *kernel_symbols)
{
	*intake = (struct intake){
		.options = options,
		.sink = { accept_captured, &intake->map_wait },
		.warner = { accept_warning, intake },
		.naming = { catalog_new_with_reserves(options->threshold_ns), kernel_symbols,
			    &intake->warner, options->js_names, &intake->map_wait.late },
		.map_wait = { .next = { accept_event, intake }, .warner = &intake->warner },
		.analysis = analysis_new(options->listener),
		.memory_watch.looks_always = options->samples_allocations,
	};
	analysis_set_warm_up(intake->analysis, options->warm_up_ns);
	if (options->requests)
		intake->wait_watch = wait_watch_new(intake->naming.catalog, &intake->sink);
}

void intake_release(struct intake *intake)
{
	map_wait_release(&intake->map_wait);
	warning_list_free(&intake->early_warnings);
	wait_watch_free(intake->wait_watch);
	memory_watch_release(&intake->memory_watch);
	if (intake->analysis)
		report_free(analysis_finish(intake->analysis));
	catalog_free(intake->naming.catalog);
}

struct event intake_run_event(const struct engine *engine, const char *host)
{
	return (struct event){ .kind = EVENT_RUN,
			       .time_ns = clock_now_ns(),
			       .run = { .engine = engine->kind->name,
					.wall_ns = clock_wall_ns(),
					.host = host,
					.threshold_ns = engine->threshold_ns,
					.resolution_ns = engine->resolution_ns,
					.limits = engine->kind->limits } };
}

void intake_begin(struct intake *intake, struct event run)
{
	intake->run = run;
	event_send(&intake->sink, &run);
	array_for_each(warning, &intake->early_warnings)
		send_warning(intake, *warning);
}

void intake_check_catalog(struct intake *intake)
{
	if (intake->told_of_full_catalog || !catalog_is_full(intake->naming.catalog))
		return;
	intake->told_of_full_catalog = true;
	warner_say(&intake->warner, WARNING_NAMES,
		   "more frames were seen than can be kept, so from now on "
		   "new ones are named only where they hold up a stall");
}

struct report *intake_finish(struct intake *intake)
{
	map_wait_flush(&intake->map_wait);
	intake_check_catalog(intake);

	struct report *report = analysis_finish(intake->analysis);

	intake->analysis = NULL;
	return report;
}
