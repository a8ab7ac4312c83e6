#include "userspace/cli/otlp_option.h"

#include <errno.h>

#include "core/mask/mask.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"

static int take_url(void *settings, int option, const char *value, struct diag *d)
{
	struct otlp_request *out = settings;

	(void)option;
	if (out->url)
		return diag_fail(
			d, -EINVAL,
			"--otlp was given twice; give one collector, and let that pass the "
			"data on");
	out->url = value;
	return 0;
}

const struct option_group otlp_option = {
	(const struct option[]){ { "otlp", required_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --otlp URL          send logs and spans to this OpenTelemetry collector;\n"
	"                          env takes the URL from OTEL_EXPORTER_OTLP_ENDPOINT\n",
	take_url,
};

int otlp_request_open_live(struct otlp_request *request, struct live_options *options,
			   struct metrics *metrics, struct diag *d)
{
	if (!request->url)
		return 0;

	int err = otlp_exporter_open(&(struct otlp_options){ request->url, true,
							     options->service != NULL,
							     stderr_warner },
				     &options->listener, &request->exporter, d);

	request->is_live = true;
	request->metrics = metrics;
	metrics_show_otlp(metrics, request->exporter);
	return err;
}

int otlp_request_open_replay(struct otlp_request *request, struct replay_options *options,
			     struct diag *d)
{
	if (!request->url)
		return 0;
	if (mask_is_off())
		return diag_fail(d, -EINVAL, "--otlp sends only masked text; leave out --unmasked");
	/* Summaries leave out some requests. */
	options->every_event = true;
	return otlp_exporter_open(&(struct otlp_options){ request->url, false,
							  options->service != NULL, stderr_warner },
				  &options->listener, &request->exporter, d);
}

int otlp_request_close(struct otlp_request *request, int status)
{
	struct diag summary;

	if (!request->exporter)
		return status;
	/* The report need not wait for the collector. */
	fflush(stdout);
	if (otlp_exporter_finish(request->exporter, &summary)) {
		if (status != EXIT_ERROR)
			fprintf(stderr, "%s\n", summary.message);
	} else if (request->is_live) {
		warner_say(&stderr_warner, WARNING_OUTPUT, "%s", summary.message);
	} else {
		print_failure(&summary);
		/* A rule that was broken matters more. */
		status = status == EXIT_DONE ? EXIT_ERROR : status;
	}
	metrics_show_otlp(request->metrics, NULL);
	otlp_exporter_free(request->exporter);
	request->exporter = NULL;
	return status;
}
