/* --metrics, of `agent` and `--watch`. */
#include "core/typed/typed.h"
#include "userspace/cli/options/common_options.h"

static int take_address(void *settings, int option, const char *value, struct diag *d)
{
	struct metrics_request *out = settings;

	(void)option;
	out->wanted = true;
	return listen_address_parse("--metrics", typed_lower(value).text, &out->address, d);
}

const struct option_group metrics_option = {
	(const struct option[]){ { "metrics", required_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --metrics ADDR:PORT serve Prometheus metrics; a bare PORT is on loopback\n",
	take_address,
};

int metrics_request_open(const struct metrics_request *request, struct live_options *options,
			 struct metrics **out, struct diag *d)
{
	*out = NULL;
	if (!request->wanted)
		return 0;

	int err = metrics_open(&request->address, options, out, d);

	if (!err)
		fprintf(stderr, "Serving metrics at http://%s/metrics\n",
			listen_address_text(metrics_address(*out)).text);
	return err;
}
