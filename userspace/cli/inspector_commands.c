#include "userspace/cli/inspector_commands.h"

#include <errno.h>

#include "userspace/capture/inspector/opening.h"
#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/stops.h"

static void print_warning(void *context, const char *message)
{
	(void)context;
	print_notice("warning: ", message);
}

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
	cJSON *list = cJSON_CreateArray();
	char label[CDP_LABEL_SZ];

	array_for_each(target, &access->targets) {
		char *url = must_format("ws://%s%s", cdp_address_label(&access->address, label),
					target->path);
		cJSON *entry = cJSON_CreateObject();

		cJSON_AddNumberToObject(entry, "index", (double)(target - access->targets.items));
		cJSON_AddStringToObject(entry, "id", target->id);
		cJSON_AddStringToObject(entry, "title", target->title);
		cJSON_AddStringToObject(entry, "url", target->url);
		cJSON_AddStringToObject(entry, "type", target->type);
		if (*target->path)
			cJSON_AddStringToObject(entry, "webSocketDebuggerUrl", url);
		cJSON_AddItemToArray(list, entry);
		free(url);
	}

	char *text = cJSON_Print(list);

	if (!text)
		out_of_memory();
	puts(text);
	free(text);
	cJSON_Delete(list);
}

int list_targets(const struct live_options *options, bool json)
{
	const struct inspection_options *inspection = &options->inspection;
	struct access_options wanted = { .pid = options->pids.cnt ? options->pids.items[0] : 0,
					 .host = inspection->host,
					 .port = inspection->port,
					 .cache = elf_cache_new(),
					 .warner = &(struct warner){ print_warning, NULL },
					 .alarm = &inspection->alarm };
	struct access *access = NULL;
	int stop_fd = stops_hold();
	struct diag d;
	int err = access_open(&wanted, &access, &d);

	if (!err)
		err = cdp_targets_add_workers(access->session, &access->targets, &d);
	if (!err)
		(json ? print_targets_as_json : print_targets_as_text)(access);
	access_close(access, CDP_TIMEOUT_NS);
	stops_release(stop_fd);
	elf_cache_free(wanted.cache);
	return err ? print_failure(&d) : EXIT_DONE;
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
