/* The output of `loopscope ps`. */
#include <string.h>

#include "core/facts/process_listing.h"
#include "userspace/report/terminal.h"
#include "userspace/report/text/page.h"
#include "userspace/report/wording/format.h"

/* As `docker ps` and `crictl ps` accept it. */
#define SHORT_ID_DIGITS 12
#define FIGURES_FORMAT "%7s %7s  %-8s %5s %9s  "

static char *container_label(const struct container *container)
{
	int id_sz = strchr(container->id, ':') ? CONTAINER_ID_SZ : SHORT_ID_DIGITS;
	const struct pod *pod = &container->pod;

	if (pod->namespace[0] && pod->name[0])
		return must_format("%s/%s%s%s", pod->namespace, pod->name,
				   pod->container[0] ? "/" : "", pod->container);
	/* Docker names the host after the container. */
	if (container->hostname[0] && strncmp(container->hostname, container->id, id_sz) != 0)
		return must_format("%.*s (%s)", id_sz, container->id, container->hostname);
	return must_format("%.*s", id_sz, container->id[0] ? container->id : "-");
}

static void put_row(struct page *page, const struct listed_process *listed, size_t label_columns)
{
	char *label = container_label(&listed->container);

	page_unit(page, INK_PLAIN, FIGURES_FORMAT "%s%*s  %s",
		  format_figure("%d", listed->pid).text, format_figure("%d", listed->parent).text,
		  listed->version ? listed->version : "?", format_percent(listed->cpu_percent).text,
		  format_bytes(listed->rss_bytes).text, label,
		  (int)(label_columns - terminal_columns(label)), "", listed->title);
	page_end(page);
	free(label);
}

/* A row is never cut or wrapped: the end of a title is what tells processes apart. */
void text_process_table(FILE *out, const struct text_style *style,
			const struct process_listing *listing)
{
	struct page page = page_open(out, style);
	size_t label_columns = strlen("CONTAINER");

	array_for_each(listed, &listing->processes) {
		char *label = container_label(&listed->container);

		label_columns = MAX(label_columns, terminal_columns(label));
		free(label);
	}
	if (listing->processes.cnt)
		page_unit(&page, INK_STRONG, FIGURES_FORMAT "%-*s  TITLE", "PID", "PPID", "NODE",
			  "CPU", "RSS", (int)label_columns, "CONTAINER");
	else
		page_words(&page, INK_PLAIN, "No Node.js process was found.");
	page_end(&page);
	array_for_each(listed, &listing->processes)
		put_row(&page, listed, label_columns);
}
