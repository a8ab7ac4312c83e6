/* `threads` as one page with no script. All that is not markup passes through put_text(). */
#include "core/file.h"
#include "core/text.h"
#include "userspace/report/terminal.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/thread_wording.h"

/* The stacks of the hottest threads start unfolded. */
#define OPEN_STACK_CNT 2

EMBED_TEXT(threads_css, "userspace/report/html/web/threads.css");

/* Controls, and characters that reorder a line, are spelt out as on a terminal. */
static void put_text(FILE *out, const char *text)
{
	while (*text) {
		struct glyph glyph = terminal_next_glyph(&text);

		if (strchr("<>&\"'", glyph.text[0]))
			fprintf(out, "&#%d;", glyph.text[0]);
		else
			fputs(glyph.text, out);
	}
}

static void put_element(FILE *out, const char *tag, const char *class_name, const char *text)
{
	fprintf(out, "<%s", tag);
	if (class_name)
		fprintf(out, " class=\"%s\"", class_name);
	fputc('>', out);
	put_text(out, text);
	fprintf(out, "</%s>", tag);
}

/* Frees `text`. */
static void put_own(FILE *out, const char *tag, const char *class_name, char *text)
{
	put_element(out, tag, class_name, text);
	free(text);
}

/* Advice, which has its commands between backticks, and none of the target's text. Frees `text`. */
static void put_advice(FILE *out, char *text)
{
	bool is_code = false;

	fputs("<dt>Fix</dt><dd>", out);
	for (char *rest = text; rest; is_code = !is_code) {
		const char *piece = strsep(&rest, "`");

		if (is_code)
			put_element(out, "code", NULL, piece);
		else
			put_text(out, piece);
	}
	fputs("</dd>", out);
	free(text);
}

static void put_frame(FILE *out, const struct frame *frame)
{
	struct position at = view_position(frame);

	put_element(out, "span", "function", view_function_name(frame));
	if (!frame->url)
		return;
	fputc(' ', out);
	if (at.line)
		put_own(out, "span", "place",
			must_format("%s:%u:%u", frame->url, at.line, at.column));
	else
		put_element(out, "span", "place", text_basename(frame->url));
}

static void put_finding(FILE *out, const struct thread_report *report,
			const struct load_finding *finding)
{
	const struct frame *culprit = finding->blame.culprit;

	fputs("<section class=\"finding\"><h2>", out);
	put_element(out, "span", "type", load_type_names[finding->type]);
	fputc(' ', out);
	put_own(out, "span", NULL, load_wording_who(report, finding));
	fputs("</h2><dl>", out);
	if (culprit) {
		fputs("<dt>At</dt><dd class=\"code js\">", out);
		put_frame(out, culprit);
		fputs("</dd>", out);
	}
	if (culprit && culprit->source_text) {
		fputs("<dt>Code</dt>", out);
		put_element(out, "dd", "code", culprit->source_text);
	}
	fputs("<dt>Why</dt>", out);
	put_own(out, "dd", NULL, load_wording_explain(report, finding));
	put_advice(out, load_wording_advise(report, finding));
	fputs("</dl></section>\n", out);
}

static void put_row(FILE *out, const struct thread_report *report,
		    const struct thread_summary *thread)
{
	const struct thread_facts *facts = &thread->facts;
	uint64_t switch_cnt = thread->used.voluntary_switches + thread->used.involuntary_switches;
	double percent = thread_cpu_percent(report, thread);

	if (thread->stack.cnt)
		fprintf(out, "<tr><td><a href=\"#t%d\">%d</a></td>", facts->tid, facts->tid);
	else
		fprintf(out, "<tr><td>%d</td>", facts->tid);
	put_element(out, "td", NULL, thread_role_name(thread->role));
	put_element(out, "td", NULL, facts->name);
	put_element(out, "td", "number", format_percent(percent).text);
	fprintf(out, "<td><meter max=\"100\" value=\"%.0f\"></meter></td>", percent);
	put_element(out, "td", "number", thread_wording_time(facts->usage.user_ns).text);
	put_element(out, "td", "number", thread_wording_time(facts->usage.system_ns).text);
	put_element(out, "td", "number", format_count(thread_per_second(report, switch_cnt)).text);
	put_element(out, "td", NULL, thread_state_name(facts->state));
	put_element(out, "td", NULL, format_iso_time(facts->start_wall_ns).text);
	fputs("</tr>\n", out);
}

static void put_table(FILE *out, const struct thread_report *report)
{
	fputs("<h2>Threads</h2><div class=\"scroll\"><table><thead><tr><th>TID</th><th>Role</th>"
	      "<th>Name</th><th class=\"number\">CPU</th><td></td><th class=\"number\">User</th>"
	      "<th class=\"number\">System</th><th class=\"number\">Switches/s</th><th>State</th>"
	      "<th>Started</th></tr></thead><tbody>\n",
	      out);
	array_for_each(thread, &report->threads)
		put_row(out, report, thread);
	fputs("</tbody></table></div>\n", out);
}

static void put_stack(FILE *out, const struct thread_summary *thread, bool open)
{
	fprintf(out, "<details%s><summary>", open ? " open" : "");
	put_own(out, "strong", NULL, thread_wording_name(thread->role, thread->facts.tid));
	fputc(' ', out);
	put_own(out, "span", NULL, thread_wording_doing(thread));
	/* A browser unfolds what a link leads into. */
	fprintf(out, "</summary><ol class=\"code\" id=\"t%d\">\n", thread->facts.tid);
	for (size_t i = 0; i < thread->stack.cnt; i++) {
		fputs(thread->stack.frames[i]->kind == FRAME_JS ? "<li class=\"js\">" : "<li>",
		      out);
		put_frame(out, thread->stack.frames[i]);
		fputs("</li>\n", out);
	}
	fputs("</ol></details>\n", out);
}

static void put_head(FILE *out, const struct thread_report *report)
{
	fprintf(out,
		"<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" "
		"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<title>Threads of process %d</title>\n<style>\n%s</style></head>\n"
		"<body><h1>Threads of process %d</h1>\n",
		report->pid, threads_css, report->pid);
	put_element(out, "p", "code", report->title);
	fputs("<p class=\"faint\">", out);
	if (report->node_version)
		put_own(out, "span", NULL, must_format("Node %s; ", report->node_version));
	put_own(out, "span", NULL, thread_wording_totals(report));
	fprintf(out, "; %s</p>\n", format_iso_time(report->start_wall_ns).text);
}

void html_threads(FILE *out, const struct thread_report *report)
{
	size_t stack_cnt = 0;

	put_head(out, report);
	array_for_each(warning, &report->warnings)
		put_own(out, "p", "warning", must_format("Warning: %s", *warning));
	array_for_each(finding, &report->findings)
		put_finding(out, report, finding);
	if (!report->findings.cnt)
		put_own(out, "p", "no-finding", thread_wording_no_finding(report));
	put_table(out, report);
	array_for_each(thread, &report->threads) {
		if (!thread->stack.cnt)
			continue;
		if (!stack_cnt)
			fputs("<h2>Stacks</h2>\n", out);
		put_stack(out, thread, stack_cnt++ < OPEN_STACK_CNT);
	}
	fputs("</body></html>\n", out);
}
