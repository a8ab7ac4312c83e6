#include "userspace/server/jobs/summary_cache.h"

#include <cjson/cJSON.h>
#include <errno.h>

#include "core/hash.h"
#include "core/text.h"
#include "core/text_stream.h"
#include "userspace/server/monitor.h"

#define WORKER_CNT 2
/* A filter by service wants one for each recording of the library, and more. */
#define KEPT_MAX 16384
#define KEPT_MAX_SZ (128 * MIB)
/* An open page asks more often than this. */
#define WANTED_FOR_NS (10 * NS_PER_S)
/* The summary of a recording that grows is kept this many times as long as it took to make. */
#define PAUSE_FACTOR 20
#define RETRY_NS (60 * NS_PER_S)
#define RECHECK_MIN_NS (2 * NS_PER_S)

struct cached_summary {
	UT_hash_handle hh;
	struct excerpt excerpt;
	char *json;
	cJSON *services; /* the list in it; NULL if it has none */
	uint64_t signature, made_signature; /* of the recording: the latest known, and that read */
	uint64_t revision, recording_sz;
	uint64_t wanted_ns, changed_ns, made_ns, next_make_ns;
	bool ended, in_progress, failed;
};

struct summary_cache {
	struct job_runner *job_runner;
	pthread_t workers[WORKER_CNT];
	struct monitor monitor;
	struct cached_summary *table; /* in the order in which they were last wanted */
	size_t json_sz;
	bool stopping;
};

static void free_cached(struct cached_summary *cached)
{
	free(cached->json);
	cJSON_Delete(cached->services);
	free(cached);
}

/* Takes `json`, which may be NULL. */
static void set_json(struct summary_cache *cache, struct cached_summary *cached, char *json)
{
	cJSON *summary = cJSON_Parse(json);

	cache->json_sz += strlen(json ?: "") - strlen(cached->json ?: "");
	free(cached->json);
	cJSON_Delete(cached->services);
	cached->json = json;
	cached->services = cJSON_DetachItemFromObject(summary, "services");
	cJSON_Delete(summary);
}

/*
 * When a recorder is killed, no file changes, but the verdict does. So a recording with no end is
 * read again each time that it has been still for twice as long.
 */
static bool may_be_cut_short(const struct cached_summary *cached, uint64_t now_ns)
{
	uint64_t still_ns = saturating_sub(cached->made_ns, cached->changed_ns);

	return !cached->ended && now_ns >= cached->made_ns + MAX(still_ns, RECHECK_MIN_NS);
}

static bool is_due(const struct cached_summary *cached, uint64_t now_ns)
{
	return !cached->in_progress && now_ns < cached->wanted_ns + WANTED_FOR_NS &&
	       now_ns >= cached->next_make_ns &&
	       (!cached->json || cached->failed || cached->signature != cached->made_signature ||
		may_be_cut_short(cached, now_ns));
}

/* The oldest, and of those never made the smallest, so that a page fills quickly. */
static struct cached_summary *most_urgent(const struct summary_cache *cache)
{
	uint64_t now_ns = clock_now_ns();
	struct cached_summary *best = NULL;

	for (struct cached_summary *cached = cache->table; cached; cached = cached->hh.next)
		if (is_due(cached, now_ns) &&
		    (!best || (COMPARE(cached->made_ns, best->made_ns)
				       ?: COMPARE(cached->recording_sz, best->recording_sz)) < 0))
			best = cached;
	return best;
}

/* Frees `why`. */
static char *failure_summary(char *why)
{
	char *json;
	size_t sz;
	FILE *stream = must_open_text(&json, &sz);

	summary_of_failure(stream, -ECHILD, why);
	must_close_text(stream);
	free(why);
	return json;
}

/* The caller holds the lock, which is released while the job runs. */
static void make(struct summary_cache *cache, struct cached_summary *cached)
{
	uint64_t start_ns = clock_now_ns(), revision = cached->revision;

	cached->in_progress = true;
	cached->made_signature = cached->signature;
	monitor_leave(&cache->monitor);

	struct job_answer answer = job_runner_run(
		cache->job_runner, &(struct site_job){ JOB_SUMMARY, .subject = cached->excerpt });
	bool made = answer.status == STATUS_OK;
	char *json = made ? answer.text : failure_summary(answer.text);

	monitor_enter(&cache->monitor);
	cached->in_progress = false;
	if (cached->revision != revision) {
		free(json);
		return;
	}
	set_json(cache, cached, json);
	cached->failed = !made;
	cached->made_ns = clock_now_ns();
	cached->next_make_ns = cached->made_ns + PAUSE_FACTOR * (cached->made_ns - start_ns) +
			       (made ? 0 : RETRY_NS);
}

static void *make_when_wanted(void *argument)
{
	struct summary_cache *cache = argument;

	monitor_enter(&cache->monitor);
	while (!cache->stopping) {
		struct cached_summary *cached = most_urgent(cache);

		if (cached)
			make(cache, cached);
		else
			monitor_wait(&cache->monitor);
	}
	monitor_leave(&cache->monitor);
	return NULL;
}

struct summary_cache *summary_cache_new(struct job_runner *job_runner)
{
	struct summary_cache *cache = must_calloc(1, sizeof(*cache));

	cache->job_runner = job_runner;
	cache->monitor = MONITOR_INITIALIZER;
	for (size_t i = 0; i < WORKER_CNT; i++)
		cache->workers[i] = must_start_thread(make_when_wanted, cache);
	return cache;
}

void summary_cache_free(struct summary_cache *cache)
{
	if (!cache)
		return;
	monitor_enter(&cache->monitor);
	cache->stopping = true;
	monitor_notify(&cache->monitor);
	monitor_leave(&cache->monitor);
	for (size_t i = 0; i < WORKER_CNT; i++)
		pthread_join(cache->workers[i], NULL);
	hash_free_all(cache->table, free_cached);
	free(cache);
}

static void make_room(struct summary_cache *cache)
{
	struct cached_summary *cached, *next;

	HASH_ITER(hh, cache->table, cached, next) {
		if (HASH_COUNT(cache->table) < KEPT_MAX && cache->json_sz < KEPT_MAX_SZ)
			return;
		if (cached->in_progress)
			continue;
		set_json(cache, cached, NULL);
		HASH_DEL(cache->table, cached);
		free_cached(cached);
	}
}

/* The caller holds the lock. The result lasts until the next call. */
static const struct cached_summary *request_summary(struct summary_cache *cache,
						    const struct library_entry *entry,
						    struct wall_range range, const char *service)
{
	struct excerpt excerpt = excerpt_of(entry, range, service);
	struct cached_summary *cached;

	HASH_FIND(hh, cache->table, &excerpt, sizeof(excerpt), cached);
	if (cached)
		HASH_DEL(cache->table, cached);
	else
		cached = must_copy(&(struct cached_summary){ .excerpt = excerpt }, sizeof(*cached));
	make_room(cache);
	HASH_ADD(hh, cache->table, excerpt, sizeof(excerpt), cached);
	cached->wanted_ns = clock_now_ns();
	if (cached->revision != entry->revision) {
		set_json(cache, cached, NULL);
		cached->made_ns = cached->next_make_ns = 0;
	}
	if (cached->signature != entry->signature.all)
		cached->changed_ns = cached->wanted_ns;
	cached->signature = entry->signature.all;
	cached->revision = entry->revision;
	cached->recording_sz = entry->sz;
	cached->ended = entry->label.ended;
	if (is_due(cached, cached->wanted_ns))
		monitor_notify(&cache->monitor);
	return cached;
}

char *summary_cache_get(struct summary_cache *cache, const struct library_entry *entry,
			const struct selection *selection)
{
	monitor_enter(&cache->monitor);

	const struct cached_summary *cached = request_summary(cache, entry, selection->range, NULL);

	/* Most recordings hold one service, and then the filter changes nothing. */
	if (selection->service && cJSON_GetArraySize(cached->services) > 1)
		cached = request_summary(cache, entry, selection->range, selection->service);

	char *json = cached->json ? must_strdup(cached->json) : NULL;

	monitor_leave(&cache->monitor);
	return json;
}

static enum presence presence_in(const struct cached_summary *cached,
				 const struct recording_label *label, const char *service)
{
	for (cJSON *name = cJSON_GetArrayItem(cached->services, 0); name; name = name->next)
		if (text_equals(name->valuestring, service))
			return PRESENCE_FOUND;
	for (size_t i = 0; i < label->service_cnt && !cached->services; i++)
		if (text_equals(label->services[i], service))
			return PRESENCE_FOUND;
	if (!cached->json)
		return PRESENCE_UNREAD;
	return cached->services || label->service_cnt ? PRESENCE_NONE : PRESENCE_UNREADABLE;
}

enum presence summary_cache_presence(struct summary_cache *cache, const struct library_entry *entry,
				     const struct selection *selection)
{
	monitor_enter(&cache->monitor);

	enum presence presence = presence_in(request_summary(cache, entry, selection->range, NULL),
					     &entry->label, selection->service);

	monitor_leave(&cache->monitor);
	return presence;
}
