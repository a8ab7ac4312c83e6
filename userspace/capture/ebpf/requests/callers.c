#include "userspace/capture/ebpf/requests/callers.h"

#include "core/hash.h"
#include "core/text.h"
#include "userspace/capture/stacks/activity.h"

#define SITES_MAX 2048
#define NAMED_FRAMES_MAX 16
/* The rest is room for the application, whose innermost function may only wrap the driver. */
#define PACKAGE_FRAMES_MAX 12

struct call_site {
	UT_hash_handle hh;
	uint64_t fingerprint;
	bool is_named, through_undici, hands_on;
	const struct frame *named[NAMED_FRAMES_MAX];
	size_t named_cnt;
	uint64_t anchor_fp;
	uint16_t raw_cnt;
	uint32_t awaiting_sz;
	struct raw_frame raw[]; /* and then the ids of the async callers */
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
	const struct raw_window *awaiting = &record->capture.awaiting;
	uint16_t cnt = MIN(record->capture.frame_cnt, CAPTURE_FRAME_MAX);
	uint32_t awaiting_sz = MIN(awaiting->sz, JOB_LINK_MAX * sizeof(struct js_frame_ids));
	struct call_site *site = hash_find(callers->sites, fingerprint, record->site);

	if (!site && HASH_COUNT(callers->sites) == SITES_MAX)
		site = callers->sites;
	if (site) {
		HASH_DEL(callers->sites, site);
		free(site);
	}
	site = must_calloc(1, sizeof(*site) + cnt * sizeof(site->raw[0]) + awaiting_sz);
	site->fingerprint = record->site;
	site->anchor_fp = record->capture.anchor_fp;
	site->raw_cnt = cnt;
	memcpy(site->raw, record->capture.frames, cnt * sizeof(site->raw[0]));
	site->awaiting_sz = awaiting_sz;
	memcpy(site->raw + cnt, record->capture.payload + awaiting->offset, awaiting_sz);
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
	if (!stack_has_application(kept)) {
		site->hands_on = takes_connection_back(frame);
		/* The last of a package's frames is the one that the application called. */
		site->named_cnt -= kept.cnt == PACKAGE_FRAMES_MAX && frame->origin != ORIGIN_APP;
	}
	if (site->named_cnt < NAMED_FRAMES_MAX)
		site->named[site->named_cnt++] = frame;
}

static void name_site(const struct watched_loop *loop, struct call_site *site)
{
	struct capture *capture = must_calloc(1, sizeof(*capture));
	struct named_activity named;

	capture->call.number = -1;
	capture->anchor_fp = site->anchor_fp;
	capture->frame_cnt = site->raw_cnt;
	capture->awaiting.offset = site->raw_cnt * sizeof(site->raw[0]);
	capture->awaiting.sz = site->awaiting_sz;
	capture->payload_sz = capture->awaiting.offset + capture->awaiting.sz;
	memcpy(capture->payload, site->raw, capture->payload_sz);
	activity_name(loop, capture, &named);
	activity_claim_names(loop, &named, NAME_CLAIM_OF_IO);
	for (size_t i = 0; i < named.stack.cnt && !site->hands_on; i++)
		keep_frame(site, named.stack.frames[i]);
	for (size_t i = 0; i < named.async_frames.cnt && !site->hands_on; i++)
		keep_frame(site, named.async_frames.frames[i]);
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
