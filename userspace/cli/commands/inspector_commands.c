/* --list-targets and --close-inspector, which do one thing and exit. */
#include <errno.h>

#include "userspace/capture/inspector/opening.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/inspector_options.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"

static void print_targets_as_text(const struct access *access)
{
	array_for_each(target, &access->targets) {
		printf("[%td] ", target - access->targets.items);
		terminal_put(stdout, *target->title ? target->title : "untitled");
		if (*target->url) {
			fputs("\n    ", stdout);
			terminal_put(stdout, target->url);
		}
		putchar('\n');
	}
	puts("\n--target N inspects one of them.");
}

/* With node-loop-detective's fields. A worker has no URL of its own. */
static void print_targets_as_json(const struct access *access)
{
	cJSON *list = json_array();
	char label[CDP_LABEL_SZ];

	array_for_each(target, &access->targets) {
		cJSON *entry = json_append(list, json_object());

		json_add(entry, "index", json_count((uint64_t)(target - access->targets.items)));
		json_add(entry, "id", json_text(target->id));
		json_add(entry, "title", json_text(target->title));
		json_add(entry, "url", json_text(target->url));
		json_add(entry, "type", json_text(target->type));
		if (*target->path)
			json_add(entry, "webSocketDebuggerUrl",
				 json_own_text(must_format(
					 "ws://%s%s", cdp_address_label(&access->address, label),
					 target->path)));
	}
	json_line(stdout, list);
}

int list_targets(const struct live_options *options, bool json)
{
	const struct inspection_options *inspection = &options->inspection;
	struct access_options wanted = { inspection, elf_cache_new(), &stderr_warner,
					 &inspection->alarm };
	struct access *access = NULL;
	int stop_fd = stops_hold();
	struct diag d;
	int err = access_open(&wanted, options->pids.cnt ? options->pids.items[0] : 0, &access, &d);

	err = err ?: cdp_targets_add_workers(access->session, &access->targets, &d);
	if (!err)
		(json ? print_targets_as_json : print_targets_as_text)(access);
	access_close(access, CDP_TIMEOUT_NS);
	stops_release(stop_fd);
	elf_cache_free(wanted.cache);
	return status_after(err, &d);
}

int close_inspectors(const pid_list *pids)
{
	struct elf_cache *cache = elf_cache_new();
	int status = EXIT_DONE;

	array_for_each(pid, pids) {
		struct node_process *node = NULL;
		struct diag d;
		int err = node_process_open(*pid, cache, &node, &d);

		if (!err)
			err = opening_close_port(node, &d);
		if (!err || err == -ENOENT)
			printf("The inspector of process %d %s.\n", *pid,
			       err ? "is not open" : "is closed now");
		else
			status = print_failure(&d);
		node_process_free(node);
	}
	elf_cache_free(cache);
	return status;
}
