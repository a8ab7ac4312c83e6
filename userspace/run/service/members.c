#include "userspace/run/service/members.h"

#include <errno.h>

#include "core/file.h"
#include "core/text.h"

/* Two readings of one boot's clocks differ by far less, and those of two boots by more. */
#define SAME_CLOCK_NS ((int64_t)NS_PER_S)
/* An agent needs up to this long to find a new process and attach to it. */
#define ADOPTION_MAX_NS (5 * NS_PER_S)

static const char *host_of(const struct member *member)
{
	return member->source->label.host;
}

/* By the last shard, since a host may set its clock soon after it has booted. */
static int64_t wall_offset_of(const struct member *member)
{
	const struct shard_header *header = &last_shard(&member->recording)->shard.header;

	return (int64_t)header->wall_ns - (int64_t)header->start_ns;
}

static uint64_t own_origin_ns(const struct member *member)
{
	return member->recording.shards.items[0].shard.header.origin_ns;
}

static int by_origin(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(wall_offset_of(a) + (int64_t)own_origin_ns(a),
		       wall_offset_of(b) + (int64_t)own_origin_ns(b))
		       ?: COMPARE(a->recording.shards.items[0].shard.sequence,
				  b->recording.shards.items[0].shard.sequence)
		       ?: strcmp(a->source->path, b->source->path);
}

/* These two sort pointers to members, and keep their order otherwise. */
static int by_host(const void *left, const void *right)
{
	struct member *const *a = left, *const *b = right;

	return strcmp(host_of(*a), host_of(*b)) ?: COMPARE(*a, *b);
}

static int compare_processes(const struct member *a, const struct member *b)
{
	const struct recording_label *first = &a->source->label, *second = &b->source->label;

	return strcmp(first->host, second->host)
		       ?: COMPARE(first->pid, second->pid)
		       ?: COMPARE(first->start_ticks, second->start_ticks);
}

static int by_process(const void *left, const void *right)
{
	struct member *const *a = left, *const *b = right;

	return compare_processes(*a, *b) ?: COMPARE(*a, *b);
}

static void place(struct member *member, uint64_t shift_ns)
{
	member->shift_ns = shift_ns;
	member->origin_ns = own_origin_ns(member) + shift_ns;
	member->start_ns = member->recording.shards.items[0].shard.header.start_ns + shift_ns;
	member->end_ns = last_shard(&member->recording)->end_ns + shift_ns;
}

/* `members` are by host. Those of one boot get the very same shift, as they share events. */
static void place_all(struct service *service, struct member **members, size_t cnt)
{
	int64_t least_ns = INT64_MAX, offset_ns = 0;
	struct member *latest = NULL; /* to end, of this host so far */

	for (size_t i = 0; i < cnt; i++)
		least_ns = MIN(least_ns, wall_offset_of(members[i]));
	service->wall_offset_ns = (uint64_t)least_ns;
	for (size_t i = 0; i < cnt; i++) {
		struct member *member = members[i];
		int64_t own_ns = wall_offset_of(member);

		if (latest && !text_equals(host_of(latest), host_of(member)))
			latest = NULL;
		if (!latest || own_ns > offset_ns + SAME_CLOCK_NS ||
		    own_ns < offset_ns - SAME_CLOCK_NS)
			offset_ns = own_ns < least_ns + SAME_CLOCK_NS ? least_ns : own_ns;
		place(member, MIN((uint64_t)offset_ns - (uint64_t)least_ns, STORED_TIME_MAX_NS));
		if (latest && latest->end_ns < member->origin_ns)
			member->preceding = latest;
		if (!latest || member->end_ns > latest->end_ns)
			latest = member;
		if (i + 1 == cnt || !text_equals(host_of(members[i + 1]), host_of(member)))
			latest->is_last_of_host = true;
	}
}

/* A later boot began after `earlier` had ended. A smaller change means that the clock was set. */
static bool is_same_boot(const struct member *earlier, const struct member *later)
{
	return saturating_sub(later->shift_ns, earlier->shift_ns) <
	       last_shard(&earlier->recording)->end_ns;
}

/* `members` are by process. What a copy or a second recorder holds again is read only once. */
static void link_all(struct member **members, size_t cnt)
{
	struct member *latest = NULL;

	for (size_t i = 0; i < cnt; i++) {
		struct member *member = members[i];

		if (latest && !compare_processes(latest, member) && is_same_boot(latest, member)) {
			member->earlier = latest;
			member->start_ns = MAX(member->start_ns, latest->end_ns);
		}
		if (!member->earlier || member->end_ns > member->start_ns)
			latest = member;
	}
}

static void tag_all(struct service *service)
{
	bool *is_taken = must_calloc(MEMBER_TAG_CNT, sizeof(*is_taken));

	/* No walk finds as many folders as there are tags. */
	array_for_each(member, &service->members) {
		member->tag = (uint32_t)(member->source->label.id % MEMBER_TAG_CNT);
		while (is_taken[member->tag])
			member->tag = (member->tag + 1) % MEMBER_TAG_CNT;
		is_taken[member->tag] = true;
	}
	free(is_taken);
}

static void arrange(struct service *service)
{
	ARRAY_OF(struct member *) sorted = { 0 };

	array_sort(&service->members, by_origin);
	array_for_each(member, &service->members)
		*array_push(&sorted) = member;
	array_sort(&sorted, by_host);
	place_all(service, sorted.items, sorted.cnt);
	array_sort(&sorted, by_process);
	link_all(sorted.items, sorted.cnt);
	array_free(&sorted);
	tag_all(service);
	service->start_ns = UINT64_MAX;
	array_for_each(member, &service->members) {
		service->start_ns = MIN(service->start_ns, member->start_ns);
		service->end_ns = MAX(service->end_ns, member->end_ns);
	}
}

int service_open(const struct collection *collection, const char *name, struct service *out,
		 struct diag *d)
{
	int err = -ENODATA;

	*out = (struct service){ collection, .name = name };
	array_for_each(source, &collection->recordings) {
		struct member member = { .source = source };

		if (!collected_may_be_of(source, name))
			continue;

		int fd = folder_open(collection->dir_fd, source->path);

		err = recording_adopt(fd, source->path, &member.recording, d);
		if (!err && (source->label.service_cnt || !member.recording.is_growing)) {
			member_close(&member);
			*array_push(&out->members) = member;
			continue;
		}
		recording_release(&member.recording);
		/* An agent at work may have just dropped it, or have just begun it. */
		if (err && err != -ENOENT && err != -ENODATA)
			*array_push(&out->unreadable) = source;
	}
	if (!out->members.cnt)
		return err
			       ?: diag_fail(d, -ENODATA,
					    "the recordings have only just begun; try again");
	arrange(out);
	return 0;
}

void service_release(struct service *service)
{
	array_for_each(member, &service->members)
		recording_release(&member->recording);
	array_free(&service->members);
	array_free(&service->unreadable);
}

void member_open(const struct service *service, struct member *member)
{
	int fd = folder_open(service->collection->dir_fd, member->source->path);

	member->recording.dir_fd = MAX(fd, -1);
}

void member_close(struct member *member)
{
	file_close(member->recording.dir_fd);
	member->recording.dir_fd = -1;
}

struct exit_search {
	pid_t pid;
	bool is_found;
};

static bool look_for_exit(void *context, const struct stored_event *stored)
{
	struct exit_search *search = context;

	search->is_found =
		stored->event.kind == EVENT_PROCESS_EXIT && stored->event.pid == search->pid;
	return !search->is_found;
}

static bool ends_with_exit(const struct service *service, struct member *member)
{
	struct exit_search search = { .pid = member->source->label.pid };

	member_open(service, member);
	shard_read_summary(member->recording.dir_fd, &last_shard(&member->recording)->shard,
			   &(struct shard_visit){ .accept = look_for_exit,
						  .context = &search,
						  .only_kind = EVENT_PROCESS_EXIT });
	member_close(member);
	return search.is_found;
}

struct time_range member_unwatched_before(const struct service *service,
					  const struct member *member, struct time_range within)
{
	struct time_range gap = { UINT64_MAX, MIN(member->origin_ns, within.end_ns) };
	struct member *before = member->earlier ?: member->preceding;
	uint64_t ticks = member->source->label.start_ticks;
	uint64_t born_ns = MAX(clock_ticks_to_ns(ticks) + member->shift_ns, service->start_ns);

	if (gap.end_ns <= within.start_ns)
		return gap;
	if (ticks && !member->earlier && born_ns + ADOPTION_MAX_NS < member->origin_ns)
		gap.start_ns = born_ns;
	if (before && before->end_ns < MIN(gap.start_ns, gap.end_ns) &&
	    !ends_with_exit(service, before))
		gap.start_ns = before->end_ns;
	gap.start_ns = MAX(gap.start_ns, within.start_ns);
	return gap;
}

struct time_range member_unwatched_after(const struct service *service, struct member *member,
					 struct time_range within)
{
	struct time_range gap = { MAX(member->end_ns, within.start_ns),
				  MIN(service->end_ns, within.end_ns) };

	/* A recording that was not closed tells of that itself. */
	if (!member->is_last_of_host || !last_shard(&member->recording)->shard.trailer.is_last ||
	    member->end_ns + ADOPTION_MAX_NS >= service->end_ns || gap.start_ns >= gap.end_ns ||
	    ends_with_exit(service, member))
		return (struct time_range){ 0 };
	return gap;
}
