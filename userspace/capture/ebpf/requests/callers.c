#include "userspace/capture/ebpf/requests/callers.h"

#include "core/hash.h"
#include "core/text.h"
#include "userspace/capture/stacks/activity.h"

#define SITES_MAX 2048
#define NAMED_FRAMES_MAX 16

struct call_site {
	UT_hash_handle hh;
	uint64_t fingerprint;
	bool is_named, through_undici, hands_on;
	const struct frame *named[NAMED_FRAMES_MAX];
	size_t named_cnt;
	uint64_t anchor_fp;
	uint16_t raw_cnt;
	struct raw_frame raw[];
};

struct callers {
	const struct watched_loop *loop;
	struct call_site *sites; /* the longest unused first */
};

struct callers *callers_new(const struct watched_loop *loop)
{
	return must_new(struct callers, .loop = loop);
}

void callers_free(struct callers *callers)
{
	hash_free_all(callers->sites, free);
	free(callers);
}

void callers_take(struct callers *callers, const struct caller_record *record)
{
	uint16_t cnt = MIN(record->capture.frame_cnt, CAPTURE_FRAME_MAX);
	struct call_site *site = hash_find(callers->sites, fingerprint, record->site);

	if (!site && HASH_COUNT(callers->sites) == SITES_MAX)
		site = callers->sites;
	if (site) {
		HASH_DEL(callers->sites, site);
		free(site);
	}
	site = must_calloc(1, sizeof(*site) + cnt * sizeof(site->raw[0]));
	site->fingerprint = record->site;
	site->anchor_fp = record->capture.anchor_fp;
	site->raw_cnt = cnt;
	memcpy(site->raw, record->capture.frames, cnt * sizeof(site->raw[0]));
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	HASH_ADD(hh, callers->sites, fingerprint, sizeof(site->fingerprint), site);
}

/* As pg-pool's _release() and mysql's releaseConnection(). */
static bool takes_connection_back(const struct frame *frame)
{
	const char *name = frame->name ?: "";

	name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
	return frame->origin == ORIGIN_PACKAGE &&
	       text_starts_with(name + (name[0] == '_'), "release");
}

static void keep_frame(struct call_site *site, const struct frame *frame)
{
	struct stack kept = { site->named, site->named_cnt };

	site->through_undici |=
		text_equals(frame->package, "undici") ||
		(frame->url && text_starts_with(frame->url, "node:internal/deps/undici/"));
	if (frame->kind != FRAME_JS ||
	    (frame->origin != ORIGIN_APP && frame->origin != ORIGIN_PACKAGE))
		return;
	if (!kept.cnt || stack_caller(kept)->origin != ORIGIN_APP)
		site->hands_on = takes_connection_back(frame);
	if (kept.cnt < NAMED_FRAMES_MAX)
		site->named[site->named_cnt++] = frame;
	else if (frame->origin == ORIGIN_APP && stack_caller(kept)->origin != ORIGIN_APP)
		site->named[NAMED_FRAMES_MAX - 1] = frame;
}

static void name_site(const struct watched_loop *loop, struct call_site *site)
{
	struct capture *capture = must_calloc(1, sizeof(*capture));
	struct named_activity named;

	capture->call.number = -1;
	capture->anchor_fp = site->anchor_fp;
	capture->frame_cnt = site->raw_cnt;
	memcpy(capture->frames, site->raw, site->raw_cnt * sizeof(site->raw[0]));
	activity_name(loop, capture, &named);
	activity_claim_names(loop, &named, NAME_CLAIM_OF_IO);
	for (size_t i = 0; i < named.stack.cnt && !site->hands_on; i++)
		keep_frame(site, named.stack.frames[i]);
	site->is_named = true;
	free(capture);
}

struct caller callers_name(void *context, uint64_t fingerprint)
{
	struct callers *callers = context;
	struct call_site *site = hash_find(callers->sites, fingerprint, fingerprint);

	if (!site)
		return (struct caller){ 0 };
	if (!site->is_named)
		name_site(callers->loop, site);
	return (struct caller){ { site->named, site->named_cnt },
				site->through_undici,
				site->hands_on };
}
