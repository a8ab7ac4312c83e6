/* A request never gives a path to open: it names a recording that the library has found. */
#include "userspace/server/site/site.h"

#include <errno.h>
#include <fcntl.h>

#include "core/file.h"
#include "core/text.h"
#include "userspace/report/html/html.h"
#include "userspace/server/site/listing.h"

EMBED_TEXT(site_page, "userspace/server/web/site.html");
EMBED_TEXT(site_style, "userspace/server/web/site.css");
EMBED_TEXT(site_icon, "userspace/server/web/icon.svg");
/* pages.mk bundles this from web/. */
EMBED_TEXT(site_script, "site.js");

struct web_site {
	int root_fd;
	const struct admission *admission;
	struct job_runner *job_runner;
	struct library *library;
	struct summary_cache *summaries;
	struct listener *listener;
};

static int refuse(FILE *out, int status, const struct diag *d)
{
	fputs(d->message, out);
	return status;
}

static int list_recordings(const struct web_site *site, const struct exchange *exchange, FILE *out)
{
	struct selection selection;
	struct diag d;

	if (selection_parse(exchange, &selection, &d))
		return refuse(out, STATUS_BAD_REQUEST, &d);

	struct library_listing listing = library_list(site->library);

	listing_write(out, &listing, &selection, site->summaries);
	array_free(&listing.entries);
	return STATUS_OK;
}

/* The parameters that choose a part of one recording. */
struct excerpt_names {
	const char *recording, *from, *to, *service;
};

static int find_excerpt(const struct web_site *site, const struct exchange *exchange,
			struct excerpt_names names, struct excerpt *out, struct diag *d)
{
	const char *name = exchange_parameter(exchange, names.recording);
	struct library_entry entry;
	struct wall_range range;

	if (!name)
		return diag_fail(d, -EINVAL, "no recording was chosen; give %s=NAME",
				 names.recording);
	if (range_parse(exchange, names.from, names.to, &range, d))
		return -EINVAL;
	if (!library_find(site->library, name, &entry))
		return diag_fail(d, -ENOENT,
				 "there is no recording '%.200s'; choose one from the list", name);
	*out = excerpt_of(&entry, range, exchange_parameter(exchange, names.service));
	return 0;
}

static int run_or_refuse(const struct web_site *site, const struct site_job *job, int err,
			 const struct diag *d, FILE *out)
{
	if (err)
		return refuse(out, err == -ENOENT ? STATUS_NOT_FOUND : STATUS_BAD_REQUEST, d);

	struct job_answer answer = job_runner_run(site->job_runner, job);

	fputs(answer.text, out);
	free(answer.text);
	return answer.status;
}

static int report_on_range(const struct web_site *site, const struct exchange *exchange, FILE *out)
{
	const struct excerpt_names names = { "recording", "from", "to", "service" };
	struct site_job job = { .kind = JOB_REPORT };
	struct diag d;

	return run_or_refuse(site, &job, find_excerpt(site, exchange, names, &job.subject, &d), &d,
			     out);
}

static int compare_two(const struct web_site *site, const struct exchange *exchange, FILE *out)
{
	const struct excerpt_names before = { "before", "beforeFrom", "beforeTo", "beforeService" };
	const struct excerpt_names after = { "after", "afterFrom", "afterTo", "afterService" };
	struct site_job job = { .kind = JOB_COMPARISON };
	struct diag d;
	int err = find_excerpt(site, exchange, before, &job.baseline, &d)
			  ?: find_excerpt(site, exchange, after, &job.subject, &d);

	return run_or_refuse(site, &job, err, &d, out);
}

static int parse_trace_id(const char *text, char out[JOB_TRACE_ID_SZ], struct diag *d)
{
	if (!text || !text[strspn(text, " ")] ||
	    snprintf(out, JOB_TRACE_ID_SZ, "%s", text) >= JOB_TRACE_ID_SZ)
		return diag_fail(d, -EINVAL, "that is no trace id; give id=ID, of 1 to %d bytes",
				 JOB_TRACE_ID_SZ - 1);
	return 0;
}

static int search_for_trace(const struct web_site *site, const struct exchange *exchange, FILE *out)
{
	struct site_job job = { .kind = JOB_TRACE };
	struct selection selection;
	struct diag d;

	if (parse_trace_id(exchange_parameter(exchange, "id"), job.trace_id, &d) ||
	    selection_parse(exchange, &selection, &d))
		return refuse(out, STATUS_BAD_REQUEST, &d);

	struct library_listing listing = library_list(site->library);

	trace_search_write(out, &listing, &selection, site->summaries, site->job_runner, job);
	array_free(&listing.entries);
	return STATUS_OK;
}

#define HTML "text/html; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"
#define STYLE "text/css; charset=utf-8"
#define JSON "application/json"

static const struct site_route {
	const char *path, *type;
	const char *text; /* the same for every folder, so it needs no token; or else: */
	int (*write)(const struct web_site *site, const struct exchange *exchange, FILE *out);
} routes[] = {
	{ "/", HTML, site_page, NULL },
	{ "/report", HTML, site_page, NULL },
	{ "/compare", HTML, site_page, NULL },
	{ "/trace", HTML, site_page, NULL },
	{ "/site.js", SCRIPT, site_script, NULL },
	{ "/page.css", STYLE, page_style, NULL },
	{ "/site.css", STYLE, site_style, NULL },
	{ "/icon.svg", "image/svg+xml", site_icon, NULL },
	{ "/api/recordings", JSON, NULL, list_recordings },
	{ "/api/report", JSON, NULL, report_on_range },
	{ "/api/comparison", JSON, NULL, compare_two },
	{ "/api/trace", JSON, NULL, search_for_trace },
};

static const char *const guard_headers[][2] = {
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
	  "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	  "require-trusted-types-for 'script'" },
	{ "Cache-Control", "no-store" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Referrer-Policy", "no-referrer" },
};

static int answer_route(const struct web_site *site, const struct site_route *route,
			struct exchange *exchange)
{
	const char *encodings = exchange_header(exchange, "Accept-Encoding");
	FILE *out = exchange_body(exchange);
	int status = route->write ? admission_check_reader(site->admission, exchange) : STATUS_OK;

	if (status != STATUS_OK)
		return status;
	if (!route->write) {
		fputs(route->text, out);
	} else if (encodings && strstr(encodings, "gzip")) {
		exchange_add_header(exchange, "Content-Encoding", "gzip");
		out = gzip_stream_open(out, false);
		status = route->write(site, exchange, out);
		fclose(out);
	} else {
		status = route->write(site, exchange, out);
	}
	if (status == STATUS_OK)
		exchange_add_header(exchange, "Content-Type", route->type);
	return status;
}

static int answer_request(void *context, struct exchange *exchange)
{
	const struct web_site *site = context;
	int status = admission_check_host(site->admission, exchange);

	for (size_t i = 0; i < ARRAY_SIZE(guard_headers); i++)
		exchange_add_header(exchange, guard_headers[i][0], guard_headers[i][1]);
	if (status != STATUS_OK)
		return status;
	for (const struct site_route *route = routes; route < routes + ARRAY_SIZE(routes); route++)
		if (text_equals(exchange_path(exchange), route->path))
			return answer_route(site, route, exchange);
	fputs("there is no such page; start at /", exchange_body(exchange));
	return STATUS_NOT_FOUND;
}

int site_open(const char *path, const struct listen_address *address,
	      const struct admission *admission, struct web_site **out, struct diag *d)
{
	int root_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (root_fd < 0)
		return diag_fail(
			d, -errno,
			"cannot read %.200s: %s; give a folder with recordings, which this "
			"user may read",
			path, strerror(errno));

	struct web_site *site =
		must_copy(&(struct web_site){ root_fd, .admission = admission }, sizeof(*site));
	int err = html_check(d) ?: job_runner_open(root_fd, &site->job_runner, d);

	if (!err) {
		site->library = library_new(root_fd);
		site->summaries = summary_cache_new(site->job_runner);
		err = listener_open(address, (struct request_handler){ answer_request, site },
				    &site->listener, d);
	}
	if (err)
		site_free(site);
	else
		*out = site;
	return err;
}

const struct listen_address *site_address(const struct web_site *site)
{
	return listener_address(site->listener);
}

void site_free(struct web_site *site)
{
	if (!site)
		return;
	if (site->job_runner)
		job_runner_close(site->job_runner);
	listener_free(site->listener);
	summary_cache_free(site->summaries);
	library_free(site->library);
	job_runner_free(site->job_runner);
	file_close(site->root_fd);
	free(site);
}
