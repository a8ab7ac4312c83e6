#include "userspace/run/service/collection.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>

#include "core/file.h"
#include "core/text.h"
#include "userspace/recording/agent_folder.h"
#include "userspace/recording/marks.h"

/* What a message has room for. */
#define NAMES_SZ 260

static bool add_recording(void *context, const struct found_folder *found)
{
	struct collection *collection = context;

	/* Its recorder has only just created the first shard. */
	if (found->fd >= 0 && !found->sz && mark_recorder(found->fd))
		return true;

	struct collected_recording *recording = array_push(&collection->recordings);

	recording->path = must_strdup(found->path);
	if (found->fd >= 0)
		recording_label_read(found->fd, &found->sequences, &recording->label);
	return true;
}

static int by_name(const void *left, const void *right)
{
	const struct collected_service *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static int most_recorded_first(const void *left, const void *right)
{
	const struct collected_service *a = left, *b = right;

	return COMPARE(b->recording_cnt, a->recording_cnt) ?: by_name(a, b);
}

static void list_services(struct collection *collection)
{
	size_t cnt = 0;

	array_for_each(recording, &collection->recordings)
		for (size_t i = 0; i < recording->label.service_cnt; i++)
			array_push(&collection->services)->name = recording->label.services[i];
	array_sort(&collection->services, by_name);

	struct collected_service *services = collection->services.items;

	array_for_each(service, &collection->services) {
		if (!cnt || by_name(&services[cnt - 1], service))
			services[cnt++] = *service;
		services[cnt - 1].recording_cnt++;
	}
	collection->services.cnt = cnt;
	array_sort(&collection->services, most_recorded_first);
}

struct collection *collection_open(const char *path)
{
	struct collection *collection =
		must_new(struct collection, must_strdup(path),
			 .dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

	collection->is_partial = !folder_walk(
		collection->dir_fd, &(struct folder_visitor){ add_recording, collection });
	list_services(collection);
	if (collection->recordings.cnt)
		return collection;
	collection_free(collection);
	return NULL;
}

void collection_free(struct collection *collection)
{
	if (!collection)
		return;
	array_for_each(recording, &collection->recordings)
		free(recording->path);
	array_free(&collection->recordings);
	array_free(&collection->services);
	file_close(collection->dir_fd);
	free(collection->path);
	free(collection);
}

/* Such as "shop (8 recordings), cart (1)". */
static struct diag word_services(const struct collection *collection)
{
	const struct collected_service *services = collection->services.items;
	size_t cnt = collection->services.cnt, i = 1;
	struct diag names, before;

	diag_fail(&names, 0, "%s (%zu recording%s)", services[0].name, services[0].recording_cnt,
		  services[0].recording_cnt == 1 ? "" : "s");
	for (; i < cnt && strlen(names.message) + strlen(services[i].name) < NAMES_SZ; i++) {
		before = names;
		diag_fail(&names, 0, "%s, %s (%zu)", before.message, services[i].name,
			  services[i].recording_cnt);
	}
	before = names;
	if (i < cnt)
		diag_fail(&names, 0, "%s, and %zu more, which `loopscope serve` lists",
			  before.message, cnt - i);
	return names;
}

/* Letter case and spaces around it do not count, nor what a folder's name cannot hold. */
static bool resembles(const char *typed, const char *name)
{
	struct recording_name plain = agent_folder_prefix(typed);
	size_t sz = strlen(plain.text);

	/* What follows the name has become a dash. */
	if (plain.text[sz - 2] == '-')
		memcpy(plain.text + sz - 2, "_", 2);
	return !strcasecmp(plain.text, agent_folder_prefix(name).text);
}

static const char *find_service(const struct collection *collection, const char *typed)
{
	const char *alike = NULL;
	size_t alike_cnt = 0;

	array_for_each(service, &collection->services) {
		if (typed && !strncmp(typed, service->name, LABEL_TEXT_SZ - 1))
			return service->name;
		if (!typed || resembles(typed, service->name)) {
			alike = service->name;
			alike_cnt++;
		}
	}
	return alike_cnt == 1 ? alike : NULL;
}

/* Each recording fails in the same way, most likely. */
static int explain_first(const struct collection *collection, struct diag *d)
{
	const char *inner = collection->recordings.items[0].path;
	char *path = must_format("%s/%s", collection->path, inner);
	struct recording recording;
	int err = recording_adopt(folder_open(collection->dir_fd, inner), path, &recording, d);

	if (!err)
		err = diag_fail(d, -ENODATA,
				"no recording in %.200s names a process; they are damaged, or have "
				"only just begun",
				collection->path);
	recording_release(&recording);
	free(path);
	return err;
}

int collection_choose(const struct collection *collection, const char *typed, const char **out,
		      struct diag *d)
{
	if (!collection->services.cnt)
		return explain_first(collection, d);
	*out = find_service(collection, typed);
	if (*out)
		return 0;
	if (typed)
		return diag_fail(d, -EINVAL,
				 "%.80s holds no service '%.60s'; give --service one of: %s",
				 collection->path, typed, word_services(collection).message);
	return diag_fail(d, -EINVAL, "%.120s holds %zu services; give --service one of: %s",
			 collection->path, collection->services.cnt,
			 word_services(collection).message);
}

bool collected_may_be_of(const struct collected_recording *recording, const char *service)
{
	const char *name = text_basename(recording->path);

	for (size_t i = 0; i < recording->label.service_cnt; i++)
		if (text_equals(recording->label.services[i], service))
			return true;
	/* A folder that root alone may enter is a part of many disks. */
	if (recording->label.service_cnt || text_equals(name, "lost+found"))
		return false;
	return !agent_folder_is_named(name) ||
	       text_starts_with(name, agent_folder_prefix(service).text);
}
